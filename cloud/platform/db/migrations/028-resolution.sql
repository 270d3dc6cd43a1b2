-- Values that were rounded to a resolution, and devices that are recorded less often than they are polled.

-- `every_ms` is how often a layout is recorded. Extra polls lie between the regular ones, as around an alarm.
alter table holdfast.layouts add column poll_every_ms integer, add column extra boolean not null default false;
-- Before any ratio.
alter table holdfast.layout_points add column resolution double precision;

-- As before, for the new columns.
create or replace view holdfast.device_layouts as
select d.key as device_key, l.* from holdfast.devices d join holdfast.layouts l on l.device_id = d.id
where l.key = d.layout_key or exists (
  select from holdfast.epoch_layouts el join holdfast.epochs e on e.key = el.epoch_key
  where el.layout_key = l.key and e.gateway_key = any(d.former_gateway_keys || d.gateway_key) offset 0
);

-- An older cloud stored what newer gateways sent, without understanding it.
create temporary table thinned_layouts on commit drop as
select key, convert_from(body, 'UTF8')::jsonb as layout from holdfast.layouts
where device_id is not null and encode(body, 'escape') ~ '"(pollEveryMs|resolution)":' and strpos(encode(body, 'escape'), '\u') = 0;
update holdfast.layouts l set extra = layout ? 'extra', every_ms = recorded_ms,
  poll_every_ms = case when slow then l.every_ms else substring(layout ->> 'pollEveryMs' from '^[1-9]\d{0,8}$')::integer end
from thinned_layouts t, lateral (select (layout -> 'everyMs')::numeric as recorded_ms) given
where t.key = l.key and layout ? 'pollEveryMs' and (not slow or recorded_ms / 2 >= l.every_ms);
update holdfast.layout_points p set resolution = (point -> 'scale')::double precision
from thinned_layouts t, jsonb_array_elements(layout -> 'points') with ordinality as points (point, place)
where (t.key, place) = (p.layout_key, p.position) and point ? 'resolution';

update holdfast.devices d set layout_key = own.layout_key
from holdfast.layouts x, lateral (
  select el.layout_key from holdfast.layouts l join holdfast.epoch_layouts el on el.layout_key = l.key
  where l.device_id = x.device_id and not l.slow and not l.extra order by el.epoch_key desc, el.number desc limit 1
) own
where x.key = d.layout_key and x.extra;

create function holdfast.is_extra(gateway integer, epoch integer, record bigint) returns boolean language sql stable parallel safe
return exists (select from holdfast.polls join holdfast.layouts l on l.key = layout_key
  where (gateway_key, epoch_key, seq) = (gateway, epoch, record) and l.extra);

-- As before. But the polls before an alarm are recorded well after they were read, so they do not say when a hole before them ended.
-- At most 30 of them come ahead of a poll that was recorded at once.
create or replace function holdfast.time_after(gateway integer, epoch integer, missing bigint) returns timestamptz
language sql stable parallel safe security definer set search_path = pg_catalog, pg_temp
return coalesce(
  (select event_time from (
     select * from holdfast.stream_times where gateway_key = gateway and epoch_key = epoch and seq > missing order by seq limit 1
   ) next where not holdfast.is_extra(gateway, epoch, seq)),
  (select max(event_time) from (
     select * from holdfast.stream_times where gateway_key = gateway and epoch_key = epoch and seq > missing order by seq limit 32
   ) next),
  (select event_time from holdfast.stream_times where gateway_key = gateway and epoch_key > coalesce((
     select max(clone.key) from holdfast.epochs e join holdfast.epochs clone on clone.gateway_key = gateway
     where e.key = epoch and holdfast.ran_beside(e, clone)), epoch)
   order by epoch_key, seq limit 1));

-- What each poll says about its moment. Under `record_every` a device's failure and its return are recorded when they happen. So
-- a failed or extra poll stands only for the time until the next, which comes by the end of its period.
create function holdfast.poll_spans(device integer, layout integer, every_ms integer, spans tstzmultirange)
returns table (span tstzrange, state text) language sql stable
begin atomic
  select case when span is null or not l.is_thinned or not l.extra and state in ('measured', 'filled_in') then span
    else tstzrange(lower(span), upper(span) - lower(span) - period + least(
      case when l.extra then date_bin(period, lower(span), 'epoch') else lower(span) end + period,
      (select event_time from holdfast.polls where device_key = device and event_time > lower(span) and event_time < upper(span)
         and not (select slow from holdfast.layouts where key = layout_key) order by event_time limit 1)))
    end, state
  from (
    select poll_every_ms is not null as is_thinned, extra, poll_spans.every_ms * interval '1 millisecond' as period
    from holdfast.layouts where key = layout offset 0
  ) l, holdfast.poll_states(device, layout, poll_spans.every_ms, spans) offset 0;
end;

-- The layout of the extra polls that go with these regular ones, or the other way round.
create function holdfast.twin_of(layout integer) returns integer language sql stable parallel safe
return (select twin.key from holdfast.layouts l join holdfast.layouts twin on twin.device_id = l.device_id and twin.extra <> l.extra
  where l.key = layout and l.poll_every_ms is not null
    and replace(encode(twin.body, 'escape'), ',"extra":true', '') = replace(encode(l.body, 'escape'), ',"extra":true', '') limit 1);

-- As before, with regular and extra polls as one series: alone, an extra poll would seem to have come in one leap.
create or replace function holdfast.counter_samples(device integer, layout integer, positions integer[], spans tstzmultirange, cuts timestamptz[])
returns table (start timestamptz, "position" integer, offset_ms integer, epoch_key integer, seq bigint, value double precision, direct boolean)
language sql stable
begin atomic
  with counter_values as (
    select layout_key, position, event_time, epoch_key, seq, coalesce(doubles[position], singles[position]) as value,
      coalesce(get_byte(qualities, position - 1), 0) as quality
    from (
      select *, unnest(positions) as position from holdfast.unpacked_polls(device, spans)
      where layout_key in (layout, (select holdfast.twin_of(layout)))
    ) p offset 0
  ), counted as (
    select layout_key, position, event_time, epoch_key, seq, value,
      date_bin('15 minutes', event_time, 'epoch') as quarter, width_bucket(event_time, cuts) as piece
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
  where layout_key = layout
    and (step is null or next_step is null or fell and (step <> 0 or next_step <> 0) or greatest(step, next_step) * 2 > rise);
end;

create or replace view holdfast.poll_values as
select
  gateway_key, epoch_key, seq, device_key, layout_key, event_time, received_time, position, variable, unit, counter, raw_value,
  case when ct or vt then holdfast.times_ratio(raw_value, ct_ratio * vt_ratio) else raw_value end as value,
  case when quality_code < 16 and ct and ct_ratio is null then 'uncalibrated' else holdfast.quality_name(quality_code) end as quality,
  holdfast.clock_name(corrected) as clock,
  coalesce(original_time, event_time) as original_time,
  case when states is not null then
    (select name from holdfast.state_names n where (n.gateway_key, n.hash, n.code) = (v.gateway_key, v.states, v.raw_value))
  end as state,
  holdfast.times_ratio(resolution, ct_ratio * vt_ratio) as resolution, extra
from (
  select
    p.gateway_key, p.epoch_key, p.seq, p.device_key, p.layout_key, p.event_time, p.received_time, p.original_time, p.corrected,
    lp.position, lp.variable, lp.unit, lp.counter, lp.ct, lp.vt, lp.states, lp.resolution, l.extra,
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

create or replace view readings as
select
  g.id as gateway_id, e.id as epoch, v.seq, d.id as device_id, v.variable, v.event_time, v.received_time,
  v.value, v.raw_value, v.unit, v.quality, v.clock, v.original_time, v.state, v.resolution, v.extra
from holdfast.poll_values v
join holdfast.gateways g on g.key = v.gateway_key
join holdfast.epochs e on e.key = v.epoch_key
join holdfast.devices d on d.key = v.device_key;

-- Extra polls crowd around alarms, and would pull an average towards them.
create or replace view trusted_readings as
select * from readings where quality in ('good', 'rounded') and clock <> 'unsynced' and abs(value) < 1e140 and not extra;

create or replace view variables as
select g.id as gateway_id, d.id as device_id, lp.variable, lp.unit, lp.counter, l.every_ms, l.poll_every_ms,
  holdfast.times_ratio(lp.resolution,
    case when lp.ct then coalesce(set_now.ct, l.ct_ratio)::numeric else 1 end
    * case when lp.vt then coalesce(set_now.vt, l.vt_ratio)::numeric else 1 end) as resolution
from holdfast.devices d
join holdfast.gateways g on g.key = d.gateway_key
join holdfast.current_layouts c on c.device_key = d.key
join holdfast.layouts l on l.key = c.layout_key
join holdfast.layout_points lp on lp.layout_key = c.layout_key
cross join lateral (
  select max(ratio) filter (where kind = 'ct') as ct, max(ratio) filter (where kind = 'vt') as vt
  from holdfast.ratio_periods where lp.resolution is not null and device_key = d.key and during @> now()
) set_now;

-- As before, with three more columns.
create or replace view latest_readings as
select
  g.id as gateway_id, e.id as epoch, v.seq, d.id as device_id, v.variable, v.event_time, v.received_time,
  v.value, v.raw_value, v.unit, v.quality, v.clock, v.counter, v.position, l.every_ms, v.state, l.slow,
  v.resolution, v.extra, l.poll_every_ms
from holdfast.devices d
cross join lateral (
  (select gateway_key, epoch_key, seq, layout_key from (
     select gateway_key, epoch_key, seq, layout_key, device_key from holdfast.polls
     where gateway_key = d.gateway_key and epoch_key = (
       select e.key from holdfast.gateways g join holdfast.epochs e on e.gateway_key = g.key
       where g.key = d.gateway_key and g.clone_seen_at is not null and is_recent and holdfast.is_running(e)
       order by received_at desc nulls last limit 1)
     order by seq desc limit 5000
   ) tail where device_key = d.key and not (select slow from holdfast.layouts where key = layout_key) limit 1)
  union all
  (select gateway_key, epoch_key, seq, layout_key from (
     select gateway_key, epoch_key, seq, layout_key, device_key from holdfast.polls
     where gateway_key = d.gateway_key and epoch_key <= d.layout_place[1] order by epoch_key desc, seq desc limit 5000
   ) tail where device_key = d.key and not (select slow from holdfast.layouts where key = layout_key) limit 1)
  union all
  (select * from (
     (select gateway_key, epoch_key, seq, layout_key from holdfast.polls
      where device_key = d.key and not (select slow from holdfast.layouts where key = layout_key) order by event_time desc limit 1)
     union all
     (select gateway_key, epoch_key, seq, layout_key from holdfast.polls
      where device_key = d.key and not (select slow from holdfast.layouts where key = layout_key)
        and corrected is not false and event_time <= received_time + interval '1 minute' order by event_time desc limit 1)
   ) by_time order by epoch_key desc, seq desc limit 1)
  limit 1
) last
cross join lateral (
  select last.epoch_key, last.seq
  union all
  select epoch_key, seq from holdfast.slow_polls_of(last.gateway_key, d.key, last.layout_key)
  where (select slow_periods_ms from holdfast.layouts where key = last.layout_key) is not null
) poll
cross join lateral (
  select * from holdfast.poll_values v where (v.gateway_key, v.epoch_key, v.seq) = (last.gateway_key, poll.epoch_key, poll.seq) offset 0
) v
join holdfast.layouts l on l.key = v.layout_key
join holdfast.gateways g on g.key = v.gateway_key
join holdfast.epochs e on e.key = v.epoch_key;

-- Extra polls count for the least and the greatest. They make the mean only of an hour that has no others.
create or replace view hourly_readings as
select
  g.id as gateway_id, d.id as device_id, lp.variable, r.start as hour, lp.unit,
  coalesce(sum(r.counts[lp.position]) filter (where not l.extra), sum(r.counts[lp.position])) as samples,
  min(holdfast.times_ratio(v.low, k.ratio)) as min, max(holdfast.times_ratio(v.high, k.ratio)) as max,
  case when bool_and(l.extra)
    then sum(holdfast.times_ratio(r.sums[lp.position], k.ratio)) / sum(r.counts[lp.position]) filter (where k.ratio is not null)
    else sum(holdfast.times_ratio(r.sums[lp.position], k.ratio)) filter (where not l.extra)
      / sum(r.counts[lp.position]) filter (where k.ratio is not null and not l.extra)
  end as mean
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
