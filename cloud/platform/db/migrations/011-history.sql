-- Summaries of polls. Rollups, and answers taken straight from the polls, both use these functions, so they agree.
-- PostgreSQL inlines them. `offset 0` keeps a subquery apart, so that it has its own index scan or is worked out once.

alter table holdfast.rollups rename mark_positions to sample_positions;
alter table holdfast.rollups rename mark_offsets_ms to sample_offsets_ms;
alter table holdfast.rollups rename mark_values to sample_values;
alter table holdfast.rollups rename mark_direct to sample_direct;

create function holdfast.hour_from(start timestamptz) returns tstzmultirange language sql stable parallel safe
return tstzmultirange(tstzrange(start, start + interval '1 hour'));

-- Whether a value may enter an aggregate: good or rounded, and not so large that a sum could overflow.
create function holdfast.is_usable(value double precision, qualities bytea, point integer) returns boolean
language sql immutable parallel safe
return abs(value) < 1e200 and (qualities is null or get_byte(qualities, point - 1) <= 1);

-- A device's polls, by one index scan for each span.
create function holdfast.polls_within(device integer, spans tstzmultirange)
returns table (
  layout_key integer, epoch_key integer, seq bigint, event_time timestamptz, received_time timestamptz, corrected boolean,
  singles real[], doubles double precision[], qualities bytea
) language sql stable
begin atomic
  select p.* from unnest(spans) as span cross join lateral (
    select layout_key, epoch_key, seq, event_time, received_time, corrected, singles, doubles, qualities
    from holdfast.polls where device_key = device and event_time >= lower(span) and event_time < upper(span) offset 0
  ) p;
end;

-- Those that have a true time, for reading point by point. Appending nothing unpacks a wide poll's arrays, which would otherwise
-- be fetched from their TOAST table again for each point.
create function holdfast.unpacked_polls(device integer, spans tstzmultirange)
returns table (layout_key integer, epoch_key integer, seq bigint, event_time timestamptz, singles real[], doubles double precision[], qualities bytea)
language sql stable
begin atomic
  select layout_key, epoch_key, seq, event_time, singles || '{}'::real[], doubles || '{}'::double precision[], qualities || ''::bytea
  from holdfast.polls_within(device, spans) where corrected is not false offset 0;
end;

-- The layouts of a device's polls, and how many each has.
create function holdfast.layouts_within(device integer, spans tstzmultirange)
returns table (layout_key integer, polls bigint, width integer, every_ms integer) language sql stable
begin atomic
  select used.layout_key, used.polls, l.width, l.every_ms
  from (select layout_key, count(*) as polls from holdfast.polls_within(device, spans) group by layout_key) used
  cross join lateral (select width, every_ms from holdfast.layouts where key = used.layout_key offset 0) l;
end;

-- What each poll says about its moment. It stands for the time until the next is overdue.
create function holdfast.poll_states(device integer, layout integer, every_ms integer, spans tstzmultirange)
returns table (span tstzrange, state text) language sql stable
begin atomic
  select tstzrange(event_time, event_time + holdfast.reach_ms(every_ms) * interval '1 millisecond'),
    case when not corrected then 'time_uncertain'
      when qualities is not null and coalesce(array_remove(doubles, null) = '{}', array_remove(singles, null) = '{}') then 'not_answering'
      when received_time - event_time > interval '2 minutes' then 'filled_in'
      else 'measured' end
  from holdfast.polls_within(device, spans) where layout_key = layout offset 0;
end;

-- The few readings of the counters at `positions` that consumption depends on. Time zones differ by quarter hours, so each
-- quarter keeps its first and last reading, the ends of a step that makes most of its rise, and every change if the counter fell.
-- `cuts` are further times to keep the readings around. `direct` says that the counter came from the sample before in one step.
create function holdfast.counter_samples(device integer, layout integer, positions integer[], spans tstzmultirange, cuts timestamptz[])
returns table (start timestamptz, "position" integer, offset_ms integer, epoch_key integer, seq bigint, value double precision, direct boolean)
language sql stable
begin atomic
  with counter_values as (
    select position, event_time, epoch_key, seq, coalesce(doubles[position], singles[position]) as value,
      coalesce(get_byte(qualities, position - 1), 0) as quality
    from (select *, unnest(positions) as position from holdfast.unpacked_polls(device, spans) where layout_key = layout) p offset 0
  ), counted as (
    select position, event_time, epoch_key, seq, value, date_bin('15 minutes', event_time, 'epoch') as quarter, width_bucket(event_time, cuts) as piece
    -- Good, rounded, and also jumped: only later readings show whether a jump was use.
    from counter_values where abs(value) < 1e200 and quality in (0, 1, 4)
  ), steps as (
    select *, value - lag(value) over in_order as step, lead(value) over in_order - value as next_step
    from counted window in_order as (partition by quarter, position, piece order by event_time, epoch_key, seq)
  ), judged as (
    select *, bool_or(step < 0) over whole as fell, max(value) over whole - min(value) over whole as rise
    from steps window whole as (partition by quarter, position, piece)
  )
  select holdfast.hour_of(event_time), position, (holdfast.to_ms(event_time) - holdfast.to_ms(holdfast.hour_of(event_time)))::integer,
    epoch_key, seq, value, step is null or fell or step * 2 > rise
  from judged
  where step is null or next_step is null or fell and (step <> 0 or next_step <> 0) or greatest(step, next_step) * 2 > rise;
end;

-- The same items, with subscripts that start at `first`.
create function holdfast.numbered_from(first integer, items anyarray) returns anyarray language sql immutable parallel safe
as $$ select case when first = 1 then items else array_fill(items[1], '{1}', array[first]) || items[2:] end $$;

-- When each ratio that was set in the cloud is in force: until the next of its kind starts. Before the first, the layout's holds.
-- Newest first, so that a lookup for a recent time stops at its first row.
create view holdfast.ratio_periods as
select device_key, kind, ratio, tstzrange(valid_from, lag(valid_from) over (partition by device_key, kind order by valid_from desc)) as during
from holdfast.ratios;

create or replace view holdfast.poll_values as
select
  gateway_key, epoch_key, seq, device_key, layout_key, event_time, received_time, position, variable, unit, counter, raw_value,
  case when ct or vt then holdfast.times_ratio(raw_value, ct_ratio * vt_ratio) else raw_value end as value,
  case when quality_code < 16 and ct and ct_ratio is null then 'uncalibrated' else holdfast.quality_name(quality_code) end as quality,
  holdfast.clock_name(corrected) as clock,
  coalesce(original_time, event_time) as original_time
from (
  select
    p.gateway_key, p.epoch_key, p.seq, p.device_key, p.layout_key, p.event_time, p.received_time, p.original_time, p.corrected,
    lp.position, lp.variable, lp.unit, lp.counter, lp.ct, lp.vt,
    coalesce(p.doubles[lp.position], holdfast.widen(p.singles[lp.position])) as raw_value,
    coalesce(get_byte(p.qualities, lp.position - 1), 0) as quality_code,
    case when lp.ct then coalesce(
      (select ratio from holdfast.ratio_periods where device_key = p.device_key and kind = 'ct' and during @> p.event_time limit 1),
      l.ct_ratio)::numeric else 1 end as ct_ratio,
    case when lp.vt then coalesce(
      (select ratio from holdfast.ratio_periods where device_key = p.device_key and kind = 'vt' and during @> p.event_time limit 1),
      l.vt_ratio)::numeric else 1 end as vt_ratio
  from holdfast.polls p
  join holdfast.layouts l on l.key = p.layout_key
  join holdfast.layout_points lp on lp.layout_key = p.layout_key
) v;

create or replace view hourly_readings as
select
  g.id as gateway_id, d.id as device_id, lp.variable, r.start as hour, lp.unit, sum(r.counts[lp.position]) as samples,
  min(holdfast.times_ratio(v.low, k.ratio)) as min, max(holdfast.times_ratio(v.high, k.ratio)) as max,
  sum(holdfast.times_ratio(r.sums[lp.position], k.ratio)) / sum(r.counts[lp.position]) filter (where k.ratio is not null) as mean
from holdfast.rollups r
join holdfast.devices d on d.key = r.device_key
join holdfast.gateways g on g.key = d.gateway_key
join holdfast.layouts l on l.key = r.layout_key
join holdfast.layout_points lp on lp.layout_key = r.layout_key
cross join lateral (
  select case when l.scaling is null then holdfast.widen(r.lows[lp.position]::real) else r.lows[lp.position] end as low,
    case when l.scaling is null then holdfast.widen(r.highs[lp.position]::real) else r.highs[lp.position] end as high
) v
left join lateral (
  select * from holdfast.ratio_periods where lp.ct and device_key = r.device_key and kind = 'ct' and during @> r.last_time limit 1
) ct on true
left join lateral (
  select * from holdfast.ratio_periods where lp.vt and device_key = r.device_key and kind = 'vt' and during @> r.last_time limit 1
) vt on true
cross join lateral (
  select case when coalesce(ct.during @> r.first_time, true) and coalesce(vt.during @> r.first_time, true) then
    case when lp.ct then coalesce(ct.ratio, l.ct_ratio)::numeric else 1 end
    * case when lp.vt then coalesce(vt.ratio, l.vt_ratio)::numeric else 1 end
  end as ratio offset 0
) k
where r.hourly and r.counts[lp.position] > 0
group by g.id, d.id, lp.variable, r.start, lp.unit;

-- The seqs that are neither stored nor lost, and that the gateway can still supply. An epoch with none is complete so far.
create function holdfast.awaited_seqs(epoch holdfast.epochs) returns int8multirange language sql immutable parallel safe
as $$ select int8multirange(int8range(1, coalesce(epoch.held_through, epoch.accepted_seq) + 1)) - epoch.stored - epoch.lost $$;

-- Noted by retention in hourly rows: when the hour's last poll with a time that may still be taken back arrived.
alter table holdfast.rollups add column provisional_received timestamptz;

-- Followers of the stream. What one has not handled is the ledger's `stored` less its own ranges, and its queue.
create table holdfast.followers (name text primary key);

-- Apart from the ledger, so that no follower locks a row that ingest needs.
create table holdfast.follower_positions (
  follower text not null references holdfast.followers on delete cascade,
  gateway_key integer not null,
  epoch_key integer not null,
  handled int8multirange not null,
  caught_up_at timestamptz,
  primary key (follower, gateway_key, epoch_key)
) with (fillfactor = 50);

-- What the ledger cannot show, since it changes no seq: a replay of parked records, or a correction. A row goes once it is handled.
create table holdfast.follower_queue (
  follower text not null references holdfast.followers on delete cascade,
  gateway_key integer not null,
  id uuid not null default gen_random_uuid(),
  kind text not null check (kind in ('records', 'time_correction', 'ratio_correction')),
  epoch_key integer,
  seqs int8multirange not null,
  device_key integer,
  old_times tstzrange,
  new_times tstzrange,
  primary key (follower, gateway_key, id)
);

-- Call it in the transaction that makes the change.
create function holdfast.queue_change(
  gateway integer, kind text, epoch integer default null, seqs int8multirange default '{}',
  old_times tstzrange default null, new_times tstzrange default null, device integer default null
) returns void language sql
begin atomic
  insert into holdfast.follower_queue (follower, gateway_key, kind, epoch_key, seqs, device_key, old_times, new_times)
  select name, gateway, kind, epoch, seqs, device, old_times, new_times from holdfast.followers;
end;

create function holdfast.queue_ratio_correction() returns trigger language plpgsql as $$
begin
  perform holdfast.queue_change(d.gateway_key, 'ratio_correction', device => d.key, old_times => times, new_times => times)
  from (select old.device_key, old.kind, old.valid_from union select new.device_key, new.kind, new.valid_from) changed
  join holdfast.devices d on d.key = changed.device_key,
    tstzrange(changed.valid_from, (
      select min(r.valid_from) from holdfast.ratios r where (r.device_key, r.kind) = (d.key, changed.kind) and r.valid_from > changed.valid_from
    )) as times;
  return null;
end $$;
create trigger queue_correction after insert or delete or update of device_key, kind, valid_from, ratio on holdfast.ratios
for each row execute function holdfast.queue_ratio_correction();

-- Rollups take over what 0.1.0 had noted for them.
insert into holdfast.followers values ('rollups');
insert into holdfast.follower_positions
select 'rollups', e.gateway_key, e.key, n.seqs, n.caught_up_at from holdfast.noticed n join holdfast.epochs e on e.key = n.epoch_key;
insert into holdfast.stale_hours (device_key, start) select distinct device_key, start from holdfast.corrected_hours
on conflict (device_key, start) do update set next_position = null;
drop view holdfast.corrected_hours;
drop function holdfast.hours_with_polls;
drop table holdfast.noticed, holdfast.time_corrections;

-- Followers look only at the epochs in this index, and not at every start that a gateway ever made. An epoch leaves it once it is
-- quiet and all have caught up, and any record that is stored later brings it back. A batch in between changes no indexed value.
alter table holdfast.epochs add column handled_by_all int8multirange not null default '{}';
update holdfast.epochs e set handled_by_all = p.handled from holdfast.follower_positions p where p.epoch_key = e.key;
alter table holdfast.epochs add column is_followed boolean generated always as (not handled_by_all @> stored) stored;
create index on holdfast.epochs (gateway_key) where is_followed;

-- `id` is null for what the ledger shows.
create function holdfast.unhandled_changes(follower_name text)
returns table (
  gateway_key integer, id uuid, kind text, epoch_key integer, seqs int8multirange, device_key integer,
  old_times tstzrange, new_times tstzrange, caught_up_at timestamptz
) language sql stable
begin atomic
  select e.gateway_key, null::uuid, 'records'::text, e.key, e.stored - coalesce(p.handled, '{}'), null::integer,
    null::tstzrange, null::tstzrange, p.caught_up_at
  from holdfast.epochs e
  left join lateral (
    select handled, caught_up_at from holdfast.follower_positions
    where (follower, gateway_key, epoch_key) = (follower_name, e.gateway_key, e.key) offset 0
  ) p on true
  where e.is_followed and not coalesce(p.handled, '{}') @> e.stored
  union all
  select gateway_key, id, kind, epoch_key, seqs, device_key, old_times, new_times, null from holdfast.follower_queue where follower = follower_name;
end;

-- The hours whose rollups a change outdates: those that its polls are in, and those that they may have left.
create function holdfast.hours_changed(gateway integer, epoch integer, seqs int8multirange, old_times tstzrange)
returns table (device_key integer, start timestamptz) language sql stable
begin atomic
  select hours.* from unnest(seqs) as piece cross join lateral (
    select distinct device_key, holdfast.hour_of(event_time) from (
      select device_key, event_time from holdfast.polls
      where gateway_key = gateway and epoch_key = epoch and seq >= lower(piece) and seq < upper(piece) offset 0
    ) p
  ) hours
  union all
  select d.key, r.start from holdfast.devices d cross join lateral (
    select start from holdfast.rollups
    where device_key = d.key and hourly and start between holdfast.hour_of(lower(old_times)) and upper(old_times) offset 0
  ) r
  where old_times is not null and d.id = any(array(
    select (select device_id from holdfast.layouts where key = layout_key) from holdfast.epoch_layouts where epoch_key = epoch));
end;
