-- A gateway says how often it will be heard, and sends a heartbeat only when that has something new.

alter table holdfast.epochs
  -- As its last heartbeat promised: the wait between two sendings of readings, or 0, and the longest that it goes unheard.
  -- Null for a gateway that promises nothing, and sends a heartbeat each minute.
  add column promised_send_every_ms integer,
  add column promised_alive_every_ms integer;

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
