-- The database's clock, less its error at the cloud's last check. For column defaults, triggers and labels, where no clock can be
-- passed in. Whatever is decided takes its time as a parameter. An error that would turn time back has been mended since.
create function holdfast.now() returns timestamptz language plpgsql volatile as $$
begin
  return coalesce((
    select mended from holdfast.clock,
      lateral (select clock_timestamp() - (status ->> 'database_error_ms')::double precision * interval '1 millisecond' as mended) m
    where abs((status ->> 'database_error_ms')::double precision) > 5000 and mended >= known_time - interval '1 minute'
  ), clock_timestamp());
end $$;

alter table holdfast.gateways alter created_at set default holdfast.now();
alter table holdfast.devices alter created_at set default holdfast.now(), alter updated_at set default holdfast.now();
alter table holdfast.api_tokens alter created_at set default holdfast.now();
alter table holdfast.fleet_rules alter created_at set default holdfast.now(), alter updated_at set default holdfast.now();
alter table holdfast.rule_assignments alter created_at set default holdfast.now();
alter table holdfast.file_groups alter created_at set default holdfast.now(), alter updated_at set default holdfast.now();
alter table holdfast.acknowledgements alter acknowledged_at set default holdfast.now();
alter table holdfast.templates alter updated_at set default holdfast.now();
alter table holdfast.contacts alter updated_at set default holdfast.now();
alter table holdfast.deliveries alter created_at set default holdfast.now(), alter next_attempt_at set default holdfast.now();
alter table holdfast.summary_items alter created_at set default holdfast.now();

create or replace function holdfast.raise_device_version() returns trigger language plpgsql as $$
begin
  if new.gateway_key <> old.gateway_key then
    new.former_gateway_keys := array_remove(old.former_gateway_keys, old.gateway_key) || old.gateway_key;
  end if;
  -- Every start of a gateway moves layout_place, and that alone is no change.
  if to_jsonb(new) - 'layout_place' <> to_jsonb(old) - 'layout_place' then
    new.version := old.version + 1;
    new.updated_at := holdfast.now();
    perform pg_notify('holdfast_device', new.id);
  end if;
  return new;
end $$;

-- For silence alarms: a `last_seen_at` that lay in the future and is not believed, and when that was noticed.
alter table holdfast.gateways add column misdated_seen_at timestamptz, add column presumed_seen_at timestamptz;

-- It was asked for at a time that lay in the future. Its true age is not known, so it counts as expired.
alter table holdfast.commands add column misdated boolean not null default false;

-- When the receiver asked for the pause that `next_attempt_at` waits out.
alter table holdfast.deliveries add column paused_at timestamptz;

-- Whether the device's version has been raised for the start of this ratio.
alter table holdfast.ratios add column started boolean not null default true;
update holdfast.ratios r set started = false from holdfast.devices d where d.key = r.device_key and r.valid_from > d.updated_at;
drop index holdfast.ratios_valid_from_idx;
create index on holdfast.ratios (started, valid_from);

-- An hour that is too large for one step is rolled up some points at a time. Those before this one are done.
alter table holdfast.stale_hours add column next_position integer;
create index on holdfast.stale_hours (start, device_key) where next_position is not null;

-- Expired seqs for which `epochs.expired` has no room. Each row that outlives its neighbours splits a range, and ingest rewrites
-- the ledger for every batch, so these are kept apart, in blocks of 65,536 seqs. An epoch's expired seqs are the union of both.
create table holdfast.expired_blocks (
  gateway_key integer not null,
  epoch_key integer not null,
  first_seq bigint not null,
  seqs int8multirange not null,
  primary key (gateway_key, epoch_key, first_seq)
);

create function holdfast.fits_ledger(seqs int8multirange) returns boolean language sql immutable strict
return not exists (select from unnest(seqs) offset 32);

create function holdfast.add_expired_blocks(gateway integer, epoch integer, expired int8multirange) returns void language sql
begin atomic
  insert into holdfast.expired_blocks as b (gateway_key, epoch_key, first_seq, seqs)
  select gateway, epoch, block, range_agg(stretch * int8range(block, block + 65536))
  from unnest(expired) as stretch, generate_series(lower(stretch) / 65536 * 65536, upper(stretch) - 1, 65536) as block group by block
  on conflict (gateway_key, epoch_key, first_seq) do update set seqs = b.seqs + excluded.seqs;
end;

create function holdfast.expired_within(gateway integer, epoch integer, first bigint, last bigint) returns int8multirange language sql stable
return (
  select coalesce(range_agg(seqs), '{}') * int8multirange(int8range(first, last, '[]')) from (
    select expired from holdfast.epochs where gateway_key = gateway and key = epoch
    union all
    select seqs from holdfast.expired_blocks where gateway_key = gateway and epoch_key = epoch and first_seq between first - 65535 and last
  ) parts (seqs)
);

select holdfast.add_expired_blocks(gateway_key, key, expired) from holdfast.epochs where not holdfast.fits_ledger(expired);
update holdfast.epochs set expired = '{}' where not holdfast.fits_ledger(expired);
