// A made-up past for a gateway. Its records go through ingest like any others; only their arrival is backdated.
import type { Database } from '../cloud/platform/db/database.ts';
import type { LossReason } from '../shared/records/events.ts';
import type { Layout } from '../shared/records/layout.ts';
import type { StreamRecord } from '../shared/records/record.ts';
import type { AlarmBody } from '../shared/rules/events.ts';
import type { Load } from './loads.ts';
import { SimulatedGateway } from './simulated-gateway.ts';
import { OVERVOLTAGE } from './station.ts';

export interface PastDevice {
  layout: Layout;
  load: Load;
}

/**
 * `silent` and `overvoltage` strike the first device. An `outage` delays records, `queued` ones have not come yet, and a
 * loss reason takes them for good.
 */
export interface Incident {
  what: 'silent' | 'overvoltage' | 'outage' | 'queued' | LossReason;
  agoMs: number;
  forMs: number;
}

export interface Past {
  id: string;
  devices: PastDevice[];
  /** Oldest first. Sparse polls long ago keep the start quick. */
  paces: { agoMs: number; everyMs: number }[];
  incidents: Incident[];
  endMs: number;
}

type Outcome = Exclude<Incident['what'], 'silent' | 'overvoltage' | 'outage'> | 'stored';

function alarmOf(device: string, triggered: boolean, volts: number): AlarmBody {
  const { variable, operator, value } = OVERVOLTAGE;
  return {
    ...{ device, name: 'Overvoltage', origin: 'file', hash: 'past', repeat: false, reason: 'rules', triggerCount: 1 },
    transition: triggered ? 'trigger' : 'reset',
    action: { inbox: true, template: null, notify: [], publishBit: null },
    causes: [{ rule: `${variable} ${operator} ${value}`, result: triggered, variable, value: volts, unit: 'V' }],
    validityUnsynced: false,
  };
}

/** The records in stream order, as runs that share an outcome. */
function recordsOf(
  gateway: SimulatedGateway,
  { devices, paces, incidents, endMs }: Past,
): { outcome: Outcome; records: StreamRecord[] }[] {
  const runs: ReturnType<typeof recordsOf> = [];
  for (const [index, { agoMs, everyMs }] of paces.entries()) {
    const paced = devices.map(({ layout, load }) => ({ layout: { ...layout, everyMs }, load }));
    for (let ago = agoMs; ago > (paces[index + 1]?.agoMs ?? 0); ago -= everyMs) {
      const now = incidents.filter((each) => ago <= each.agoMs && ago > each.agoMs - each.forMs).map(({ what }) => what);
      const outcome = now.find((what) => what !== 'silent' && what !== 'overvoltage' && what !== 'outage') ?? 'stored';
      if (runs.at(-1)?.outcome !== outcome) runs.push({ outcome, records: [] });
      const { records } = runs.at(-1) as (typeof runs)[number];
      for (const [position, { layout, load }] of paced.entries()) {
        const wasHigh = load.conditions.overvoltage;
        load.conditions.overvoltage = position === 0 && now.includes('overvoltage');
        const values = load.at(endMs - ago);
        const poll = gateway.poll(layout, endMs - ago, position === 0 && now.includes('silent') ? null : values);
        records.push(poll);
        if (wasHigh === load.conditions.overvoltage) continue;
        const alarm = alarmOf(layout.device, !wasHigh, Number(values.VRMS_R?.toFixed(1)));
        records.push({ kind: 'alarm', monoMs: poll.monoMs, wallMs: poll.wallMs, synced: true, body: JSON.stringify(alarm) });
      }
    }
  }
  return runs;
}

/** A batch has one time of arrival, and a transaction for each poll would take minutes. So arrivals are set afterwards. */
async function backdateArrivals(db: Database, { id, incidents, endMs }: Past): Promise<void> {
  const outages = incidents
    .filter(({ what }) => what === 'outage')
    .map(({ agoMs, forMs }) => ({ cut: new Date(endMs - agoMs), back: new Date(endMs - agoMs + forMs) }));
  for (const table of ['polls', 'events', 'transitions']) {
    await db.query(
      `update holdfast.${table} set received_time = interval '1 second' + coalesce(
         (select back from jsonb_to_recordset($2::text::jsonb) as o (cut timestamptz, back timestamptz)
          where event_time between cut and back), event_time)
       where gateway_key = (select key from holdfast.gateways where id = $1)`,
      [id, JSON.stringify(outages)],
    );
  }
}

/** The gateway must be registered. It is left connected, with its epoch running. */
export async function backfill(db: Database, past: Past): Promise<SimulatedGateway> {
  const startMs = past.endMs - (past.paces[0]?.agoMs ?? 0);
  const gateway = new SimulatedGateway(db, past.id, startMs);
  await gateway.hello(startMs);
  for (const { outcome, records } of recordsOf(gateway, past)) {
    if (outcome === 'stored') await gateway.send(records, past.endMs);
    else if (outcome === 'queued') gateway.seq += records.length;
    else await gateway.lose(records.length, outcome, past.endMs);
  }
  await backdateArrivals(db, past);
  return gateway;
}
