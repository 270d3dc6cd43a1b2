create function holdfast.to_ms(at timestamptz) returns bigint language sql stable strict parallel safe
return (date_part('epoch', at) * 1000)::bigint;

create function holdfast.from_ms(ms bigint) returns timestamptz language sql immutable strict parallel safe
return to_timestamp(ms / 1000.0);

create function holdfast.hour_of(at timestamptz) returns timestamptz language sql immutable strict parallel safe
return date_bin('1 hour', at, timestamptz '1970-01-01 00:00+00');

-- The longest wait between two polls that is not a gap.
create function holdfast.reach_ms(every_ms integer) returns bigint language sql immutable strict parallel safe
return every_ms::bigint * 3 / 2 + 400;

-- The width of a layout's fine rollups. Each holds at least 30 polls, so a slow device has none.
create function holdfast.fine_ms(every_ms integer) returns integer language sql immutable parallel safe
return case when every_ms <= 2000 then 60000 when every_ms <= 10000 then 300000 when every_ms <= 30000 then 900000 end;

-- Raw values, without ratios, since a ratio can be mended afterwards. Arrays follow the points of the layout.
create table holdfast.rollups (
  start timestamptz not null,
  first_time timestamptz,
  last_time timestamptz,
  device_key integer not null,
  layout_key integer not null,
  -- An hour, or else the layout's fine width.
  hourly boolean not null,
  -- Its polls have expired, so it is never made again. Polls that arrive later get a row beside it.
  sealed boolean not null,
  counts integer[],
  lows double precision[],
  highs double precision[],
  sums double precision[],
  -- The rest is in hourly rows only. First, when the device was polled and how that went.
  polls integer,
  measured tstzmultirange,
  filled_in tstzmultirange,
  not_answering tstzmultirange,
  time_uncertain tstzmultirange,
  -- Those readings of counters from which consumption can be worked out, by position and then time.
  mark_positions smallint[],
  mark_offsets_ms integer[],
  mark_values double precision[],
  mark_direct boolean[]
);
create index rollups_by_device on holdfast.rollups (device_key, hourly, start);
create index rollups_unsealed on holdfast.rollups (start) where hourly and not sealed;

-- Hours that have polls which their rollups may lack. Readers take these hours from the polls.
create table holdfast.stale_hours (
  device_key integer not null,
  start timestamptz not null,
  primary key (device_key, start)
);
create index on holdfast.stale_hours (start);

-- The part of `epochs.stored` whose hours have been marked stale. It stands apart, so that no ledger row is locked for it.
create table holdfast.noticed (
  epoch_key integer primary key,
  seqs int8multirange not null,
  caught_up_at timestamptz
) with (fillfactor = 50);

create index on holdfast.epoch_layouts (layout_key);

-- One step through the index for each hour found, however wide the span.
create function holdfast.hours_with_polls(device integer, span tstzrange) returns setof timestamptz language sql stable
begin atomic
  with recursive hours (start) as (
    select holdfast.hour_of(min(event_time)) from holdfast.polls
    where device_key = device and event_time >= coalesce(lower(span), '-infinity') and not isempty(span)
    union all
    select (select holdfast.hour_of(min(event_time)) from holdfast.polls where device_key = device and event_time >= start + interval '1 hour')
    from hours where start <= coalesce(upper(span), 'infinity')
  )
  select start from hours where start <= coalesce(upper(span), 'infinity');
end;

-- The time of the poll that lies `steps` polls after `start`, or before it if negative. Null if `bound` comes first.
-- Sorting is off because a device that the statistics have not seen passes for a few rows, and all of them would be sorted.
create function holdfast.time_of_poll(device integer, layouts integer[], start timestamptz, bound timestamptz, steps integer)
returns timestamptz language sql stable set enable_sort = off
return case when steps > 0 then (
  select event_time from holdfast.polls where device_key = device and layout_key = any(layouts) and event_time > start and event_time < bound
  order by event_time offset steps - 1 limit 1
) else (
  select event_time from holdfast.polls where device_key = device and layout_key = any(layouts) and event_time < start and event_time > bound
  order by event_time desc offset -steps - 1 limit 1
) end;

-- Hours that a correction of times, or a replay of parked records, has touched.
create view holdfast.corrected_hours as
select c.key as correction_key, d.key as device_key, hours.start
from holdfast.time_corrections c
join holdfast.devices d on d.id in (
  select l.device_id from holdfast.epoch_layouts el join holdfast.layouts l on l.key = el.layout_key where el.epoch_key = c.epoch_key
)
cross join lateral (
  select holdfast.hours_with_polls(d.key, c.new_times)
  union
  select r.start from holdfast.rollups r
  where r.device_key = d.key and r.hourly and r.start between holdfast.hour_of(lower(c.old_times)) and upper(c.old_times)
) hours (start);

-- With no row, nothing expires.
create table holdfast.retention (
  only_row boolean primary key default true check (only_row),
  keep_days integer not null check (keep_days > 0)
);

-- The ratio of an hour is null where it is not known, and where it changed within the hour.
create view hourly_readings as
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
cross join lateral (
  select case when coalesce(bool_and(valid_from <= r.first_time), true) then
    case when lp.ct then coalesce((array_agg(ratio order by valid_from desc) filter (where kind = 'ct'))[1], l.ct_ratio)::numeric else 1 end
    * case when lp.vt then coalesce((array_agg(ratio order by valid_from desc) filter (where kind = 'vt'))[1], l.vt_ratio)::numeric else 1 end
  end as ratio
  from holdfast.ratios where device_key = r.device_key and valid_from <= r.last_time and (kind = 'ct' and lp.ct or kind = 'vt' and lp.vt)
) k
where r.hourly and r.counts[lp.position] > 0
group by g.id, d.id, lp.variable, r.start, lp.unit;

-- What may go into an aggregate. Beyond this size, avg() would overflow and fail the query.
create view trusted_readings as
select * from readings where quality in ('good', 'rounded') and clock <> 'unsynced' and abs(value) < 1e140;

create view variables as
select g.id as gateway_id, d.id as device_id, lp.variable, lp.unit, lp.counter, l.every_ms
from holdfast.devices d
join holdfast.gateways g on g.key = d.gateway_key
join holdfast.layouts l on l.key = d.layout_key
join holdfast.layout_points lp on lp.layout_key = d.layout_key;

create view gateway_health as
select
  id as gateway_id, last_seen_at, disconnected_at, revoked_at,
  (health #>> '{outbox,pending}')::numeric as pending, (health #>> '{link,drain_seconds}')::numeric as drain_seconds,
  (health #>> '{outbox,hours_left}')::numeric as hours_left, health #>> '{clock,state}' as clock,
  (health ->> 'active_alarms')::numeric as active_alarms
from holdfast.gateways;

-- Each device's last poll in stream order, which no index gives. A device that is polled is near the end of its gateway's
-- stream. One that no longer is has its last poll at its latest time, or at its latest believable one.
create view latest_readings as
select
  g.id as gateway_id, e.id as epoch, v.seq, d.id as device_id, v.variable, v.event_time, v.received_time,
  v.value, v.raw_value, v.unit, v.quality, v.clock, v.counter, v.position, l.every_ms
from holdfast.devices d
cross join lateral (
  (select gateway_key, epoch_key, seq from (
     select gateway_key, epoch_key, seq, device_key from holdfast.polls
     where gateway_key = d.gateway_key and epoch_key <= d.layout_place[1] order by epoch_key desc, seq desc limit 5000
   ) tail where device_key = d.key limit 1)
  union all
  (select * from (
     (select gateway_key, epoch_key, seq from holdfast.polls where device_key = d.key order by event_time desc limit 1)
     union all
     (select gateway_key, epoch_key, seq from holdfast.polls
      where device_key = d.key and corrected is not false and event_time <= received_time + interval '1 minute' order by event_time desc limit 1)
   ) by_time order by epoch_key desc, seq desc limit 1)
  limit 1
) last
cross join lateral (
  select * from holdfast.poll_values v where (v.gateway_key, v.epoch_key, v.seq) = (last.gateway_key, last.epoch_key, last.seq) offset 0
) v
join holdfast.layouts l on l.key = v.layout_key
join holdfast.gateways g on g.key = v.gateway_key
join holdfast.epochs e on e.key = v.epoch_key;
