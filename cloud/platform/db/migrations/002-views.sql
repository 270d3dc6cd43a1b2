create function holdfast.clock_name(corrected boolean) returns text language sql immutable parallel safe
return case corrected when true then 'corrected' when false then 'unsynced' else 'synced' end;

create function holdfast.quality_name(code integer) returns text language sql immutable parallel safe
return case code
  when 0 then 'good' when 1 then 'rounded' when 2 then 'stepped_back' when 3 then 'implausible'
  when 16 then 'timeout' when 17 then 'exception' when 18 then 'not_available' when 19 then 'bad_reply'
  when 20 then 'disconnected' when 21 then 'backed_off' else 'unknown' end;

create function holdfast.widen_in_any_session(single real) returns double precision
language sql immutable strict parallel safe set extra_float_digits = 1
return single::text::double precision;

-- 230.1, where a plain cast gives 230.10000610351562. A session that prints floats rounded takes the slower way.
create function holdfast.widen(single real) returns double precision language sql stable parallel safe
return case when current_setting('extra_float_digits')::integer > 0
  then single::text::double precision else holdfast.widen_in_any_session(single) end;

-- In decimal arithmetic, so that 0.1 times 3 is 0.3. A float that would overflow must not fail a whole query.
create function holdfast.times_ratio(raw double precision, ratio numeric) returns double precision
language sql immutable strict parallel safe
return case when ratio = 1 then raw when abs(raw) > 1e280 then null when abs(raw) < 1e-280 then 0
  else (raw::numeric * ratio)::double precision end;

-- Every value with its keys. The ratio is that of its own time, and null where a CT ratio is needed and not known.
create view holdfast.poll_values as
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
      (select r.ratio from holdfast.ratios r where r.device_key = p.device_key and r.kind = 'ct' and r.valid_from <= p.event_time
       order by r.valid_from desc limit 1), l.ct_ratio)::numeric else 1 end as ct_ratio,
    case when lp.vt then coalesce(
      (select r.ratio from holdfast.ratios r where r.device_key = p.device_key and r.kind = 'vt' and r.valid_from <= p.event_time
       order by r.valid_from desc limit 1), l.vt_ratio)::numeric else 1 end as vt_ratio
  from holdfast.polls p
  join holdfast.layouts l on l.key = p.layout_key
  join holdfast.layout_points lp on lp.layout_key = p.layout_key
) v;

create view readings as
select
  g.id as gateway_id, e.id as epoch, v.seq, d.id as device_id, v.variable, v.event_time, v.received_time,
  v.value, v.raw_value, v.unit, v.quality, v.clock, v.original_time
from holdfast.poll_values v
join holdfast.gateways g on g.key = v.gateway_key
join holdfast.epochs e on e.key = v.epoch_key
join holdfast.devices d on d.key = v.device_key;

create view records as
select
  g.id as gateway_id, e.id as epoch, r.seq, r.kind, r.event_time, r.received_time,
  holdfast.clock_name(r.corrected) as clock, coalesce(r.original_time, r.event_time) as original_time, r.digest, r.body
from (
  select gateway_key, epoch_key, seq, 'reading'::text as kind, event_time, received_time, corrected, original_time, digest, null::jsonb as body
  from holdfast.polls
  union all
  select gateway_key, epoch_key, seq, kind, event_time, received_time, corrected, original_time, digest, body from holdfast.events
) r
join holdfast.gateways g on g.key = r.gateway_key
join holdfast.epochs e on e.key = r.epoch_key and e.gateway_key = g.key;

create view conflicts as
select g.id as gateway_id, e.id as epoch, c.seq, c.received_time, c.digest
from holdfast.conflicting_records c
join holdfast.gateways g on g.key = c.gateway_key
join holdfast.epochs e on e.key = c.epoch_key;

create view parked as
select g.id as gateway_id, e.id as epoch, p.seq, p.kind, p.device_id, p.reason, p.received_time, p.digest
from holdfast.parked_records p
join holdfast.gateways g on g.key = p.gateway_key
join holdfast.epochs e on e.key = p.epoch_key;

-- What was declared lost, and what lies beyond the part of an ended epoch that its gateway still holds.
create view holdfast.lost_ranges as
select e.gateway_key, e.key as epoch_key, unnest(d.seqs - e.stored) as seqs, d.reason
from holdfast.epochs e join holdfast.declared_losses d on d.epoch_key = e.key
union all
select e.gateway_key, e.key,
  unnest(int8multirange(int8range(e.held_through + 1, case when e.end_seq >= e.accepted_seq then e.end_seq + 1 end)) - e.stored - e.lost),
  'store_lost'
from holdfast.epochs e
where e.held_through is not null;

-- The times of polls that bordered on a hole in the stream, kept when retention removed the polls themselves.
create table holdfast.expired_edges (
  gateway_key integer not null,
  epoch_key integer not null,
  seq bigint not null,
  event_time timestamptz not null,
  primary key (gateway_key, epoch_key, seq)
);

create view holdfast.stream_times as
select gateway_key, epoch_key, seq, event_time from holdfast.polls
union all select gateway_key, epoch_key, seq, event_time from holdfast.events
union all select gateway_key, epoch_key, seq, event_time from holdfast.expired_edges;

-- A record that is missing has no time of its own, so it is placed by the records on either side of it.
-- These run as their owner, so that a role which may read only the views can read `losses`.
create function holdfast.time_before(gateway integer, epoch integer, missing bigint) returns timestamptz
language sql stable parallel safe security definer
return (select event_time from holdfast.stream_times where gateway_key = gateway and (epoch_key, seq) < (epoch, missing)
  order by epoch_key desc, seq desc limit 1);

create function holdfast.time_after(gateway integer, epoch integer, missing bigint) returns timestamptz
language sql stable parallel safe security definer
return (select event_time from holdfast.stream_times where gateway_key = gateway and (epoch_key, seq) > (epoch, missing)
  order by epoch_key, seq limit 1);

create view losses as
select
  g.id as gateway_id, e.id as epoch, lower(l.seqs) as first_seq, upper(l.seqs) - 1 as last_seq, l.reason,
  greatest(coalesce(upper(l.seqs), e.accepted_seq + 1) - lower(l.seqs), 0) as records,
  holdfast.time_before(g.key, e.key, lower(l.seqs)) as from_time, holdfast.time_after(g.key, e.key, lower(l.seqs)) as to_time
from holdfast.lost_ranges l
join holdfast.gateways g on g.key = l.gateway_key
join holdfast.epochs e on e.key = l.epoch_key
union all
select
  g.id, e.id, null, null, v.body ->> 'reason', (v.body ->> 'polls')::bigint,
  v.event_time - (v.body ->> 'firstAgoMs')::bigint * interval '1 millisecond',
  v.event_time - (v.body ->> 'lastAgoMs')::bigint * interval '1 millisecond'
from holdfast.events v
join holdfast.gateways g on g.key = v.gateway_key
join holdfast.epochs e on e.key = v.epoch_key
where v.kind = 'refused';
