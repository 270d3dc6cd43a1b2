// Removes old polls, and leaves their rollups. The ledger's `stored` is untouched, so an old resend stays a duplicate.
import * as z from 'zod';
import type { Sql } from '../db/database.ts';
import { DELETE_UNSEALED, POLL_IN_HOUR } from './roll.ts';
import { insertRollupsOf } from './summarise.ts';

const DAYS = 'must be a whole number of days, from 1 to 36500';
export const keepDaysSchema = z.number(DAYS).int(DAYS).min(1, DAYS).max(36_500, DAYS);

export const retentionSchema = z.strictObject({
  keep_days: keepDaysSchema.nullable().describe('How long readings are kept. Null keeps them for ever'),
});
export type Retention = z.infer<typeof retentionSchema>;

/** Enough for a whole hour of most gateways, whose seqs then expire as one range. */
const VALUES_PER_STEP = 2_000_000;
const HOURS_PER_STEP = 1000;

export async function getRetention(sql: Sql): Promise<Retention> {
  const [row] = await sql.query<Retention>('select keep_days from holdfast.retention');
  return row ?? { keep_days: null };
}

export async function setRetention(sql: Sql, { keep_days }: Retention): Promise<void> {
  if (keep_days === null) await sql.query('delete from holdfast.retention');
  else
    await sql.query(
      'insert into holdfast.retention (keep_days) values ($1) on conflict (only_row) do update set keep_days = $1',
      [keep_days],
    );
}

// A device's last hour stays, so that one which has fallen silent still has its latest values.
const DUE = `select r.device_key, r.start, r.polls::bigint * coalesce(cardinality(r.counts), 0) as size, d.gateway_key
  from holdfast.rollups r join holdfast.devices d on d.key = r.device_key
  where r.hourly and not r.sealed and r.start < now() - $1::integer * interval '24 hours' - interval '1 hour'
    and (select true from holdfast.polls p
      where p.device_key = r.device_key and p.event_time >= r.start + interval '1 hour' and p.corrected is not false order by p.event_time limit 1)`;

/** Expires the oldest hours of one gateway. Returns whether there were any. The transaction must end straight after. */
export async function expireOldHours(tx: Sql): Promise<boolean> {
  const { keep_days } = await getRetention(tx);
  if (keep_days === null) return false;
  const [due] = await tx.query<{ hours: string | null }>(
    `select jsonb_agg(distinct jsonb_build_object('device_key', device_key, 'start', start))::text as hours from (
       select *, sum(size) over (order by start, device_key rows unbounded preceding) - size as size_before from (
         ${DUE} and d.gateway_key = (select gateway_key from (${DUE} order by r.start limit 1) oldest) order by r.start limit ${HOURS_PER_STEP}
       ) candidates
     ) sized where size_before < ${VALUES_PER_STEP}`,
    [keep_days],
  );
  if (!due?.hours) return false;
  // The sealed rollups are made from the very rows deleted, so a poll that arrived a moment ago is in them too.
  const expired = await tx.query<{ epoch: number; seqs: string }>(
    `with hours as (
       select * from jsonb_to_recordset($1::text::jsonb) as given (device_key integer, start timestamptz)
     ), ${DELETE_UNSEALED}, gone as (
       delete from holdfast.polls where ctid = any(array(
         select p.ctid from hours h cross join lateral (select ctid from holdfast.polls p where ${POLL_IN_HOUR} and p.corrected is not false offset 0) p
       )) returning *
     ), ${insertRollupsOf('gone', true)}, edges as (
       insert into holdfast.expired_edges (gateway_key, epoch_key, seq, event_time)
       select gateway_key, epoch_key, seq, event_time from gone where (epoch_key, seq) in (
         select e.key, edge from holdfast.epochs e, unnest(e.stored) as stretch, unnest(array[lower(stretch), upper(stretch) - 1]) as edge
         where e.key in (select epoch_key from gone)
       )
     )
     select epoch_key as epoch, range_agg(int8range(seq, seq + 1))::text as seqs from gone group by epoch_key order by epoch_key`,
    [due.hours],
  );
  // Ingest waits for these rows, so they are locked last. If ingest holds one for long, this step gives way and is tried again.
  await tx.query(`select set_config('lock_timeout', '500ms', true)`);
  for (const { epoch, seqs } of expired) {
    await tx.query('update holdfast.epochs set expired = expired + $2::text::int8multirange where key = $1', [epoch, seqs]);
  }
  return true;
}
