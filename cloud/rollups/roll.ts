import type { Sql } from '../db/database.ts';
import { HOUR_MS, insertRollupsOf } from './summarise.ts';

/** A step stops taking hours once they hold this many values. */
export const VALUES_PER_STEP = 400_000;
const HOURS_PER_STEP = 500;
/** The hour that is still filling is cheap to read from its polls, and is rolled once, when its stragglers are in. */
const CLOSES_AFTER = '62 minutes';

/** Makes the rollups of some stale hours afresh. Returns whether there were any. */
export async function rollStaleHours(tx: Sql): Promise<boolean> {
  const [taken] = await tx.query<{ hours: string | null }>(
    `with due as (
       select device_key, start, sum(size) over (order by start, device_key) - size as size_before from (
         select s.device_key, s.start, coalesce(l.width::bigint * ${HOUR_MS} / l.every_ms, 0) as size
         from (
           select * from holdfast.stale_hours where start < now() - interval '${CLOSES_AFTER}' or start > now() + interval '1 hour'
           order by start limit ${HOURS_PER_STEP}
         ) s
         left join holdfast.devices d on d.key = s.device_key left join holdfast.layouts l on l.key = d.layout_key
       ) sized
     ), taken as (
       delete from holdfast.stale_hours s using due
       where (s.device_key, s.start) = (due.device_key, due.start) and size_before < ${VALUES_PER_STEP} returning s.*
     )
     select jsonb_agg(taken)::text as hours from taken`,
  );
  if (!taken?.hours) return false;
  await tx.query(
    `with hours as (
       select * from jsonb_to_recordset($1::text::jsonb) as given (device_key integer, start timestamptz)
     ), ${DELETE_UNSEALED}, source as materialized (
       select p.* from hours h cross join lateral (select * from holdfast.polls p where ${POLL_IN_HOUR} offset 0) p
     ), ${insertRollupsOf('source', false)}
     select`,
    [taken.hours],
  );
  return true;
}

export const POLL_IN_HOUR = `p.device_key = h.device_key and p.event_time >= h.start and p.event_time < h.start + interval '1 hour'`;

/** SQL: a common table expression that deletes the unsealed rollups of `hours`. By ctid, so that no plan scans the whole table. */
export const DELETE_UNSEALED = `replaced as (
  delete from holdfast.rollups where ctid = any(array(
    select r.ctid from hours h cross join lateral (
      select ctid from holdfast.rollups
      where device_key = h.device_key and hourly in (false, true) and start >= h.start and start < h.start + interval '1 hour' and not sealed
      offset 0
    ) r
  ))
)`;
