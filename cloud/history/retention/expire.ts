// Removes old polls, and seals their rollups. The ledger's `stored` is untouched, so an old resend stays a duplicate.
import type { Clock } from '../../platform/clock/clock.ts';
import type { Sql } from '../../platform/db/database.ts';
import { ROLLUPS_FOLLOWER } from '../rollups/stale.ts';
import { idsFrom, type Step } from '../rollups/step.ts';
import { UNSEALED_IN_HOUR } from '../rollups/summarise.ts';
import { getRetention } from './retention.ts';

/** Enough for a whole hour of most gateways, whose seqs then expire as one range. */
const VALUES_PER_STEP = 2_000_000;
const HOURS_PER_STEP = 1000;
const DAY_MS = 86_400_000;

interface Removed {
  /** By the count that the rollups were checked against. */
  expected: number;
  polls: number;
  first: Date;
  last: Date;
  epochs: { gateway: number; epoch: number; seqs: string }[] | null;
}

/** With a plain `=`, the planner could hash the whole table. */
const POLL_IN_HOUR = `p.device_key = any(array[h.device_key]) and p.event_time >= h.start and p.event_time < h.start + interval '1 hour'`;
const ITS_GATEWAYS = 'any(d.former_gateway_keys || d.gateway_key)';
const ITS_HOUR = `tstzrange(h.start, h.start + interval '1 hour')`;

// A device's last hour stays, so that one which has fallen silent still has its latest values.
// So does an hour whose rollups are behind, or whose polls may turn out to be younger than they look.
const DUE = `holdfast.rollups h join holdfast.devices d on d.key = h.device_key
  where h.hourly and not h.sealed and h.polls is not null and h.start < $2::timestamptz - interval '1 hour'
    and coalesce(h.provisional_received <= $2, true)
    and (select true from holdfast.polls p
      where p.device_key = h.device_key and p.event_time >= h.start + interval '1 hour' and p.corrected is not false order by p.event_time limit 1)
    and not exists (select from holdfast.stale_hours s where (s.device_key, s.start) = (h.device_key, h.start) offset 0)
    and not exists (select from holdfast.follower_queue c
      where c.follower = '${ROLLUPS_FOLLOWER}' and c.gateway_key = ${ITS_GATEWAYS} and c.kind = 'time_correction'
        and (c.old_times && ${ITS_HOUR} or c.new_times && ${ITS_HOUR}) offset 0)
    and not exists (select from holdfast.pending_corrections c where c.gateway_key = ${ITS_GATEWAYS}
      and exists (select from holdfast.polls p where ${POLL_IN_HOUR} and p.epoch_key = c.epoch_key offset 0) offset 0)`;

const FIND = `select d.id from ${DUE} and d.id <> all($1::text[])
  and d.gateway_key = (select d.gateway_key from ${DUE} and d.id <> all($1::text[]) order by h.start limit 1)
  order by h.start limit ${HOURS_PER_STEP}`;

// One statement, so one snapshot. An hour with a poll that its rollups lack is rolled up again first. One with a provisional
// time that arrived after the cutoff is noted and passed over, since the gateway may still take that time back.
const EXPIRE = `
  with due as (
    select distinct device_key, start from (
      select *, sum(size) over (order by start, device_key rows unbounded preceding) - size as size_before from (
        select h.device_key, h.start, h.polls::bigint * (select width from holdfast.layouts where key = h.layout_key) as size
        from ${DUE} and d.id = any($1::text[]) order by h.start limit ${HOURS_PER_STEP}
      ) candidates
    ) sized where size_before < ${VALUES_PER_STEP}
  ), checked as materialized (
    select h.*, found.dated, found.provisional_received, found.polls = (
      select sum(polls) from holdfast.rollups r where (r.device_key, r.start) = (h.device_key, h.start) and hourly and not sealed) as is_rolled
    from due h cross join lateral (
      select count(*) as polls, count(*) filter (where corrected is not false) as dated,
        max(received_time) filter (where corrected is not false and mono_ms is not null and received_time > $2) as provisional_received
      from holdfast.polls p where ${POLL_IN_HOUR}
    ) found
  ), behind as (
    insert into holdfast.stale_hours (device_key, start) select device_key, start from checked where not is_rolled
  ), passed_over as (
    update holdfast.rollups r set provisional_received = h.provisional_received
    from checked h where h.provisional_received is not null and ${UNSEALED_IN_HOUR} and r.hourly
  ), hours as (
    select * from checked where is_rolled and provisional_received is null
  ), sealed as (
    update holdfast.rollups r set sealed = true, time_uncertain = null from hours h where ${UNSEALED_IN_HOUR} and r.first_time is not null
  ), undated as (
    delete from holdfast.rollups r using hours h where ${UNSEALED_IN_HOUR} and r.first_time is null
  ), gone as (
    delete from holdfast.polls p using hours h where ${POLL_IN_HOUR} and p.corrected is not false
    returning gateway_key, epoch_key, seq, event_time
  ), edges as (
    insert into holdfast.expired_edges (gateway_key, epoch_key, seq, event_time)
    select gateway_key, epoch_key, seq, event_time from gone where (epoch_key, seq) in (
      select e.key, edge from holdfast.epochs e, unnest(e.stored) as stretch, unnest(array[lower(stretch), upper(stretch) - 1]) as edge
      where e.key in (select epoch_key from gone)
    )
  )
  select (select coalesce(sum(dated), 0) from hours) as expected, count(*) as polls, min(event_time) as first, max(event_time) as last,
    (select jsonb_agg(e) from (
      select gateway_key as gateway, epoch_key as epoch, range_agg(int8range(seq, seq + 1))::text as seqs from gone group by 1, 2
    ) e) as epochs
  from gone`;

// Ingest needs the ledger's row, so it is locked last and never waited for.
const NOTE_EXPIRED = `
  with noted as (
    update holdfast.epochs set expired = expired + $3::text::int8multirange where key = (
      select key from holdfast.epochs where key = $2 and holdfast.fits_ledger(expired + $3::text::int8multirange) for no key update skip locked)
    returning key
  )
  select holdfast.add_expired_blocks($1, $2, $3::text::int8multirange) where not exists (select from noted)`;

/** Polls from before this may go. Null when retention is off, or the time is in doubt. */
async function cutoffOf(sql: Sql, clock: Clock): Promise<Date | null> {
  const { keep_days } = await getRetention(sql);
  const earliestMs = clock.earliestMs();
  return keep_days === null || earliestMs === null ? null : new Date(earliestMs - keep_days * DAY_MS);
}

/** Expires the oldest hours of one gateway's devices. */
export function expireOldHours(clock: Clock): Step {
  return {
    name: 'the retention of',
    async find(sql, skipped) {
      const cutoff = await cutoffOf(sql, clock);
      return cutoff ? idsFrom(sql, FIND, [skipped, cutoff]) : [];
    },
    async run(tx, ids) {
      const cutoff = await cutoffOf(tx, clock);
      if (!cutoff) return null;
      const [{ expected, polls, first, last, epochs }] = (await tx.query(EXPIRE, [ids, cutoff])) as [Removed];
      if (polls !== expected) throw new Error('some polls changed while they were being removed');
      if (!epochs) return null;
      for (const { gateway, epoch, seqs } of epochs) await tx.query(NOTE_EXPIRED, [gateway, epoch, seqs]);
      const [owner] = await tx.query<{ id: string }>('select id from holdfast.gateways where key = $1', [epochs[0]?.gateway]);
      const [from, to, before] = [first, last, cutoff].map((time) => time.toISOString());
      return `Retention removed ${polls} polls of ${owner?.id}, from ${from} to ${to}. It keeps those after ${before}`;
    },
  };
}
