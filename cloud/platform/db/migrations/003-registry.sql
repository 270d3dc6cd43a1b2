alter table holdfast.gateways
  -- Zero until something is set for it in the cloud.
  add column settings_version bigint not null default 0,
  -- The batch limit in that version.
  add column max_payload_bytes integer not null default 65535,
  -- Behind a shared broker: the version that one of the replicas has taken on itself to announce.
  add column announced_settings_version bigint not null default 0;

alter table holdfast.devices
  add column project_id text,
  -- Null stands for the profile in the gateway's file.
  add column device_type text,
  add column firmware text,
  add column iccid text,
  add column imei text,
  add column stream_buffer_ttl_sec integer not null default 172800 check (stream_buffer_ttl_sec > 0),
  add column max_payload_bytes integer not null default 65535 check (max_payload_bytes > 0),
  add column duplicate_window_sec integer not null default 120 check (duplicate_window_sec >= 0),
  add column default_timeout_ms integer not null default 20000 check (default_timeout_ms > 0),
  add column max_retry integer not null default 3 check (max_retry >= 0),
  -- 32 bits. A rule group whose publish_bit is clear here notifies nobody.
  add column publish bigint not null default 4294967295 check (publish between 0 and 4294967295),
  add column former_gateway_keys integer[] not null default '{}',
  add column version integer not null default 1,
  add column updated_at timestamptz not null default now();

create index on holdfast.parked_records (device_id);
create index on holdfast.ratios (valid_from);

-- Any gateway can send a layout that names a device. Only those from a gateway that owns it, or once did, say what points it has.
create view holdfast.device_layouts as
select d.key as device_key, l.* from holdfast.devices d join holdfast.layouts l on l.device_id = d.id
where l.key = d.layout_key or exists (
  select from holdfast.epoch_layouts el join holdfast.epochs e on e.key = el.epoch_key
  where el.layout_key = l.key and e.gateway_key = any(d.former_gateway_keys || d.gateway_key) offset 0
);

-- What all replicas share: the address that gateways are given, and the cloud's own certificate authority.
create table holdfast.installation (
  only_row boolean primary key default true check (only_row),
  public_url text,
  -- What a gateway must trust to reach that address. Null for a publicly trusted certificate, or for none.
  trusted_ca text,
  own_ca_cert text,
  own_ca_key text,
  -- Every host that gateways were ever given, since those enrolled earlier still use theirs.
  certificate_names text[] not null default '{}',
  -- Mosquitto lets any client join a shared subscription whose name it knows, and drops that client's share.
  share_group text not null default 'holdfast-' || gen_random_uuid()
);
insert into holdfast.installation default values;

-- Triggers, so that a change made by ingest or by hand reaches the caches too.
create function holdfast.raise_device_version() returns trigger language plpgsql as $$
begin
  if new.gateway_key <> old.gateway_key then
    new.former_gateway_keys := array_remove(old.former_gateway_keys, old.gateway_key) || old.gateway_key;
  end if;
  -- Every start of a gateway moves layout_place, and that alone is no change.
  if to_jsonb(new) - 'layout_place' <> to_jsonb(old) - 'layout_place' then
    new.version := old.version + 1;
    new.updated_at := clock_timestamp();
    perform pg_notify('holdfast_device', new.id);
  end if;
  return new;
end $$;
create trigger raise_version before update on holdfast.devices for each row execute function holdfast.raise_device_version();

create function holdfast.announce_device() returns trigger language plpgsql as $$
begin
  perform pg_notify('holdfast_device', coalesce(new.id, old.id));
  return null;
end $$;
create trigger announce after insert or delete on holdfast.devices for each row execute function holdfast.announce_device();

create function holdfast.note_ratio_change() returns trigger language plpgsql as $$
begin
  update holdfast.devices set version = version + 1 where key = coalesce(new.device_key, old.device_key);
  return null;
end $$;
create trigger note_change after insert or update or delete on holdfast.ratios for each row execute function holdfast.note_ratio_change();

create function holdfast.announce_token() returns trigger language plpgsql as $$
begin
  perform pg_notify('holdfast_gateway_token', new.id);
  return null;
end $$;
create trigger announce_token after update of token_hash, revoked_at on holdfast.gateways
for each row execute function holdfast.announce_token();
