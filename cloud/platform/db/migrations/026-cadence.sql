-- A gateway says how often it will be heard, and sends a heartbeat only when that has something new.

alter table holdfast.epochs
  -- As its last heartbeat promised: the wait between two sendings of readings, or 0, and the longest that it goes unheard.
  -- Null for a gateway that promises nothing, and sends a heartbeat each minute.
  add column promised_send_every_ms integer,
  add column promised_alive_every_ms integer,
  -- The longest such wait that it has promised, so that its earlier readings do not turn late when the wait is shortened.
  add column longest_hold_ms integer not null default 0;

create index on holdfast.epochs (gateway_key) where longest_hold_ms > 0;

alter table holdfast.gateways
  -- When `health` came. `last_seen_at` is when it was last confirmed.
  add column health_at timestamptz,
  -- What a sign of life is checked against: which heartbeat that was, and the clocks' offsets from its monotonic time.
  add column last_heartbeat jsonb,
  -- An operator wants its readings at once until then; and the connection that has been told so.
  add column live_until timestamptz,
  add column live_told_to bigint;

update holdfast.gateways set health_at = last_seen_at where health is not null;

create or replace function holdfast.is_expected(epoch holdfast.epochs) returns boolean
language sql stable parallel safe security definer set search_path = pg_catalog, pg_temp
as $$
  select (epoch.send_every_ms is not null or coalesce(epoch.promised_send_every_ms > 0, false)) and coalesce(
    abs(extract(epoch from holdfast.now() - holdfast.alive_until(epoch))) * 1000
      < 2 * least(greatest(epoch.send_every_ms, epoch.promised_send_every_ms), coalesce(epoch.promised_alive_every_ms, 60000)) + 2000, false)
$$;

-- As before, but a poll that its gateway held for `send_every` is not late. A backlog is mostly ruled out without looking up its epoch.
create or replace function holdfast.poll_states(device integer, layout integer, every_ms integer, spans tstzmultirange)
returns table (span tstzrange, state text) language sql stable
begin atomic
  select case when not l.slow then tstzrange(event_time, event_time + holdfast.reach_ms(every_ms) * interval '1 millisecond') end,
    case when not corrected then 'time_uncertain'
      when qualities is not null and coalesce(array_remove(doubles, null) = '{}', array_remove(singles, null) = '{}') then
        -- not_available, sensor_fault, bad_digits or over_range.
        case when encode(qualities, 'hex') ~ '^(..)*1[2678]' then 'no_value' else 'not_answering' end
      when received_time - event_time <= interval '2 minutes' then 'measured'
      when received_time - event_time > interval '2 minutes' + (
        select coalesce(max(e.longest_hold_ms), 0) * interval '1 millisecond'
        from holdfast.devices d join holdfast.epochs e on e.gateway_key = d.gateway_key and e.longest_hold_ms > 0 where d.key = device
      ) then 'filled_in'
      when received_time - event_time > interval '2 minutes' + (
        select longest_hold_ms * interval '1 millisecond' from holdfast.epochs where key = epoch_key
      ) then 'filled_in'
      else 'measured' end
  from (select (select slow from holdfast.layouts where key = layout) offset 0) l, holdfast.polls_within(device, spans)
  where layout_key = layout offset 0;
end;
