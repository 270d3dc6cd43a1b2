// Which hours have polls that their rollups lack. Ingest writes nothing for this: it follows from the ledger.
import { type Range, type RangeSet, union } from '../../../shared/ranges.ts';
import type { Sql } from '../../platform/db/database.ts';
import { parseMultirange } from '../../platform/db/multirange.ts';
import { idsFrom, type Step } from './step.ts';
import { HOUR_MS } from './summarise.ts';

const SEQS_PER_STEP = 200_000;
const EPOCHS_PER_STEP = 500;
const UNNOTICED = `e.stored - coalesce(n.seqs, '{}')`;
const OF_GATEWAY = 'join holdfast.gateways g on g.key = e.gateway_key';
/** An hour that was being rolled up in parts starts again. */
export const MARK_STALE =
  'on conflict (device_key, start) do update set next_position = null where stale_hours.next_position is not null';

/** Marks the hours of newly stored polls, leaving alone an epoch that was looked at within `restMs`. */
export function noticeStored(now: Date, restMs: number): Step {
  // A time in the future is from a wrong clock.
  const due = (
    gateways: string,
  ): string => `from holdfast.epochs e ${OF_GATEWAY} left join holdfast.noticed n on n.epoch_key = e.key
    where ${gateways} and coalesce(abs(holdfast.to_ms(n.caught_up_at) - $2::bigint) >= $3, true) and not coalesce(n.seqs, '{}') @> e.stored
    order by n.caught_up_at nulls first limit ${EPOCHS_PER_STEP}`;
  const times = [now.getTime(), restMs];
  return {
    name: 'the new polls of',
    find: (sql, skipped) => idsFrom(sql, `select g.id ${due('g.id <> all($1::text[])')}`, [skipped, ...times]),
    async run(tx, ids) {
      const text = `select e.key as epoch, e.gateway_key as gateway, (${UNNOTICED})::text as fresh ${due('g.id = any($1::text[])')}`;
      await markHours(tx, await tx.query(text, [ids, ...times]), now);
    },
  };
}

async function markHours(tx: Sql, epochs: { epoch: number; gateway: number; fresh: string }[], now: Date): Promise<void> {
  let room = SEQS_PER_STEP;
  const pieces: object[] = [];
  for (const { epoch, gateway, fresh } of epochs) {
    for (const [first, end] of parseMultirange(fresh)) {
      if (room <= 0) break;
      const last = Math.min(end, first + room - 1);
      room -= last - first + 1;
      pieces.push({ epoch, gateway, first, last, whole: room > 0 });
    }
  }
  await tx.query(
    `with pieces as (
       select * from jsonb_to_recordset($1::text::jsonb) as given (epoch integer, gateway integer, first bigint, last bigint, whole boolean)
     ), marked as (
       insert into holdfast.stale_hours (device_key, start)
       select distinct hours.* from pieces cross join lateral (
         select distinct device_key, holdfast.hour_of(event_time) from holdfast.polls
         where gateway_key = gateway and epoch_key = epoch and seq between first and last
       ) hours ${MARK_STALE}
     )
     insert into holdfast.noticed as n (epoch_key, seqs, caught_up_at)
     select epoch, range_agg(int8range(first, last + 1)), case when bool_and(whole) then $2::timestamptz end from pieces group by epoch
     on conflict (epoch_key) do update set seqs = n.seqs + excluded.seqs, caught_up_at = coalesce(excluded.caught_up_at, n.caught_up_at)`,
    [JSON.stringify(pieces), now],
  );
}

/** Marks the hours of one correction of times. */
export function noticeCorrection(): Step {
  const oldest = (gateways: string): string =>
    `from holdfast.time_corrections c join holdfast.epochs e on e.key = c.epoch_key ${OF_GATEWAY} where ${gateways} order by c.key limit 1`;
  return {
    name: 'the corrected times of',
    find: (sql, skipped) => idsFrom(sql, `select g.id ${oldest('g.id <> all($1::text[])')}`, [skipped]),
    async run(tx, ids) {
      const [correction] = await tx.query<{ key: number }>(`select c.key ${oldest('g.id = any($1::text[])')}`, [ids]);
      if (!correction) return;
      await tx.query(
        `with marked as (
           insert into holdfast.stale_hours (device_key, start)
           select distinct device_key, start from holdfast.corrected_hours where correction_key = $1 ${MARK_STALE}
         )
         delete from holdfast.time_corrections where key = $1`,
        [correction.key],
      );
    },
  };
}

/** Whole hours as ranges of hours since 1970. */
export type Hours = RangeSet;

export function hourAt(ms: number): Range {
  return [Math.floor(ms / HOUR_MS), Math.floor(ms / HOUR_MS)];
}

/** The hours of a device that must be read from its polls, however far behind the rollups are. */
export async function staleHours(sql: Sql, deviceKey: number): Promise<Hours> {
  const rows = await sql.query<{ ms: number }>(
    `select holdfast.to_ms(start) as ms from (
       select start from holdfast.stale_hours where device_key = $1
       union select start from holdfast.corrected_hours where device_key = $1
       union select hours.start
       from holdfast.epochs e left join holdfast.noticed n on n.epoch_key = e.key
       cross join lateral unnest(${UNNOTICED}) as unnoticed (seqs)
       cross join lateral (
         select distinct holdfast.hour_of(event_time) as start from (
           select device_key, event_time from holdfast.polls
           where gateway_key = e.gateway_key and epoch_key = e.key and seq >= lower(unnoticed.seqs) and seq < upper(unnoticed.seqs) offset 0
         ) p where device_key = $1
       ) hours
       where e.key in (
         select el.epoch_key from holdfast.devices d
         join holdfast.layouts l on l.device_id = d.id join holdfast.epoch_layouts el on el.layout_key = l.key where d.key = $1
       )
     ) stale`,
    [deviceKey],
  );
  return union(
    rows.map(({ ms }) => hourAt(ms)),
    [],
  );
}

/** Those hours as the text of a tstzmultirange, cut to the time from `fromMs` until `toMs`. */
export function formatHours(hours: Hours, fromMs: number, toMs: number): string {
  const spans = hours
    .map(([first, last]) => [Math.max(first * HOUR_MS, fromMs), Math.min((last + 1) * HOUR_MS, toMs)] as const)
    .filter(([from, to]) => from < to);
  return `{${spans.map((span) => `[${span.map((ms) => new Date(ms).toISOString()).join(',')})`).join(',')}}`;
}
