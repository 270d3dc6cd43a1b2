// What heartbeats say about rules. Those of many gateways are stored together, after their pongs have left.

import { type GroupReport, ruleReportSchema } from '../../shared/rules/report.ts';
import { addTransition, cloudJudged, type GroupOfDevice } from '../alarms/transitions.ts';
import type { Database } from '../platform/db/database.ts';
import type { CloudContext } from '../platform/feature.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { noticeSql } from '../platform/notices.ts';
import { startQueueWorker } from '../platform/workers/queue.ts';

interface ReceivedReport {
  gateway: string;
  epoch: string;
  mono_ms: number;
  evaluated_at: Date;
  report: GroupReport;
}

/** A gateway's statement that, as of this record, it has no alarm active and nothing left to send. */
interface AllClear {
  gateway: string;
  epoch: string;
  seq: number;
}

const GATEWAYS_PER_STEP = 200;
const REST_MS = 250;
/** Twice what a gateway can run. */
const MAX_REPORTS_WAITING_PER_GATEWAY = 20_000;
const LATEST_TIME_MS = 2 ** 47;

async function storeReports(db: Database, received: ReceivedReport[]): Promise<void> {
  const rows = received.map(({ report: [device, name, origin, hash, , results, numbers], ...beat }) => ({
    ...beat,
    ...{ device, name, origin, hash: hash.replace(/\W/g, ''), results },
    numbers: numbers.map((number) => (Number.isSafeInteger(number) ? number : null)),
  }));
  // The definition is copied, so that the report can still be read after the group has changed.
  await db.query(
    `with stored as (
       insert into holdfast.group_reports as r (gateway_key, device_id, origin, name, hash, definition, beat, evaluated_at, results, numbers)
       select g.key, h.device, h.origin, h.name, h.hash,
         case h.origin when 'cloud' then (select definition from holdfast.fleet_rules f where f.name = h.name and f.hash = h.hash)
           else (select definition from holdfast.file_groups f where (f.gateway_key, f.device_id, f.name, f.hash) = (g.key, h.device, h.name, h.hash)) end,
         array[e.key, h.mono_ms], h.evaluated_at, h.results, h.numbers
       from jsonb_to_recordset($1::text::jsonb) as h (
         gateway text, epoch text, mono_ms bigint, evaluated_at timestamptz, device text, name text, origin text, hash text, results text, numbers jsonb)
       join holdfast.gateways g on g.id = h.gateway
       join holdfast.epochs e on e.gateway_key = g.key and e.id = h.epoch
       order by 1, 2, 3, 4
       on conflict (gateway_key, device_id, origin, name) do update set
         hash = excluded.hash, definition = coalesce(excluded.definition, case when r.hash = excluded.hash then r.definition end),
         beat = excluded.beat, evaluated_at = excluded.evaluated_at, results = excluded.results, numbers = excluded.numbers
       where r.beat <= excluded.beat
       returning device_id
     )
     select ${noticeSql('deviceGroupsChanged', 'device_id')} from stored group by device_id`,
    [JSON.stringify(rows)],
  );
}

/** A reset never comes if its store was wiped or its record was lost. An all-clear from the gateway ends those alarms. */
async function endOrphanedAlarms(db: Database, allClears: AllClear[], now: Date): Promise<void> {
  await db.transaction(async (tx) => {
    const orphaned = await tx.query<GroupOfDevice>(
      `update holdfast.group_states s set triggered = false
       from jsonb_to_recordset($1::text::jsonb) as clear (gateway text, epoch text, seq bigint), holdfast.gateways g, holdfast.epochs e, holdfast.devices d
       where g.id = clear.gateway and (e.gateway_key, e.id) = (g.key, clear.epoch) and d.gateway_key = g.key and s.device_key = d.key
         and s.gateway_key = g.key and s.triggered
         and (s.place[1] < e.key or (s.place[1] = e.key and (e.lost - e.stored) && int8range(least(s.place[2], clear.seq), clear.seq, '(]')))
       returning g.key as "gatewayKey", d.key as "deviceKey", d.id as device, s.origin, s.name`,
      [JSON.stringify(allClears)],
    );
    for (const group of orphaned) await addTransition(tx, cloudJudged(group, 'reset', 'state_lost', now));
  });
}

export function startHeartbeatReader({ db, log, clock, workers }: CloudContext): IngestHooks {
  // A report lists only what changed, so one that is still waiting is added to, never replaced.
  const waiting = new Map<string, Map<string, ReceivedReport>>();
  const allClears = new Map<string, AllClear>();
  const common = { workers, idsPerStep: GATEWAYS_PER_STEP, restMs: (): number => REST_MS };
  const reporting = startQueueWorker({
    ...common,
    what: 'store rule results',
    async work(gateways) {
      const received = gateways.flatMap((gateway) => [...(waiting.get(gateway) ?? [])]);
      await storeReports(
        db,
        received.map(([, one]) => one),
      );
      for (const [key, one] of received) if (waiting.get(one.gateway)?.get(key) === one) waiting.get(one.gateway)?.delete(key);
    },
  });
  const orphanedAlarms = startQueueWorker({
    ...common,
    what: 'end orphaned alarms',
    work: (gateways) =>
      endOrphanedAlarms(
        db,
        gateways.flatMap((gateway) => allClears.get(gateway) ?? []),
        clock.now(),
      ),
  });

  return {
    onHeartbeat(gateway, heartbeat) {
      if (!heartbeat) return;
      const { epoch, monoMs, health, rules } = heartbeat;
      if (health.active_alarms > 0 || health.outbox.pending > 0) allClears.delete(gateway);
      else if (allClears.get(gateway)?.epoch !== epoch) {
        allClears.set(gateway, { gateway, epoch, seq: health.outbox.accepted_seq });
        orphanedAlarms.add(gateway);
      }
      const reports = rules === undefined ? [] : ruleReportSchema.safeParse(rules).data;
      if (!reports) log.warn(`Ignored a rule report from ${gateway} that this version cannot read`);
      const groups = waiting.get(gateway) ?? new Map<string, ReceivedReport>();
      if (!reports?.length || groups.size > MAX_REPORTS_WAITING_PER_GATEWAY) return;
      for (const report of reports) {
        const trueMs = report[4] - (health.clock.error_ms ?? 0);
        const evaluated_at = new Date(Math.min(Math.max(trueMs, 0), LATEST_TIME_MS));
        groups.set(`${report[0]}/${report[2]}/${report[1]}`, { gateway, epoch, mono_ms: monoMs, evaluated_at, report });
      }
      waiting.set(gateway, groups);
      reporting.add(gateway);
    },
  };
}
