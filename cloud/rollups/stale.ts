// Which hours have polls that their rollups lack. Ingest writes nothing for this: it follows from the ledger.
import { type Range, type RangeSet, union } from '../../shared/ranges.ts';
import type { Sql } from '../db/database.ts';
import { parseMultirange } from '../db/multirange.ts';
import { HOUR_MS } from './summarise.ts';

const SEQS_PER_STEP = 200_000;
const EPOCHS_PER_STEP = 500;
const UNNOTICED = `e.stored - coalesce(n.seqs, '{}')`;

/** Marks the hours of newly stored polls, leaving alone an epoch that was looked at within `restMs`. Returns whether it found any. */
export async function noticeStored(tx: Sql, restMs: number): Promise<boolean> {
  const epochs = await tx.query<{ epoch: number; gateway: number; fresh: string }>(
    `select e.key as epoch, e.gateway_key as gateway, (${UNNOTICED})::text as fresh
     from holdfast.epochs e left join holdfast.noticed n on n.epoch_key = e.key
     where coalesce(n.caught_up_at <= now() - $1 * interval '1 millisecond', true) and not coalesce(n.seqs, '{}') @> e.stored
     order by n.caught_up_at nulls first limit ${EPOCHS_PER_STEP}`,
    [restMs],
  );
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
  if (pieces.length === 0) return false;
  await tx.query(
    `with pieces as (
       select * from jsonb_to_recordset($1::text::jsonb) as given (epoch integer, gateway integer, first bigint, last bigint, whole boolean)
     ), marked as (
       insert into holdfast.stale_hours (device_key, start)
       select hours.* from pieces cross join lateral (
         select distinct device_key, holdfast.hour_of(event_time) from holdfast.polls
         where gateway_key = gateway and epoch_key = epoch and seq between first and last
       ) hours on conflict do nothing
     )
     insert into holdfast.noticed as n (epoch_key, seqs, caught_up_at)
     select epoch, range_agg(int8range(first, last + 1)), case when bool_and(whole) then now() end from pieces group by epoch
     on conflict (epoch_key) do update set seqs = n.seqs + excluded.seqs, caught_up_at = coalesce(excluded.caught_up_at, n.caught_up_at)`,
    [JSON.stringify(pieces)],
  );
  return true;
}

/** Marks the hours of one correction of times. Returns whether there was one. */
export async function noticeCorrection(tx: Sql): Promise<boolean> {
  const done = await tx.query(
    `with marked as (
       insert into holdfast.stale_hours (device_key, start)
       select device_key, start from holdfast.corrected_hours where correction_key = (select min(key) from holdfast.time_corrections)
       on conflict do nothing
     )
     delete from holdfast.time_corrections where key = (select min(key) from holdfast.time_corrections) returning key`,
  );
  return done.length > 0;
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

/** SQL: whether the rollup `r` counts, when the hours in the tstzmultirange `polled` are read from the polls instead. */
export function countsBeside(polled: string): string {
  return `(r.sealed or not ${polled} @> r.start)`;
}
