-- What the cloud last knew of the time. A start compares its clocks with this.
create table holdfast.clock (
  only_row boolean primary key default true check (only_row),
  -- Written every few seconds while the time is trusted.
  known_time timestamptz,
  -- Whether a gateway's clock or the operator had confirmed it.
  confirmed boolean not null default false,
  -- It is at least this late: the last confirmed time, plus the monotonic time that the cloud has run since.
  earliest_time timestamptz,
  operator_confirmations integer not null default 0,
  -- The last verdict of `serve`, for the CLI.
  status jsonb
);
insert into holdfast.clock (known_time, earliest_time)
select max(last_seen_at), max(last_seen_at) from holdfast.gateways where last_seen_at <= now();

alter table holdfast.epochs
  -- How its boot's monotonic times map to true time. Epochs that a 0.1.0 gateway wrote have true_offset_ms instead.
  add column timeline jsonb,
  -- Rises when either changes, so that a batch which was dated meanwhile starts again.
  add column time_version integer not null default 0;
create index on holdfast.epochs (gateway_key, boot_id);

-- Stored records that are still to be dated by their epoch's timeline. Those before from_mono_ms are right as they are.
create table holdfast.pending_corrections (
  gateway_key integer not null,
  epoch_key integer not null,
  seqs int8multirange not null,
  from_mono_ms bigint not null,
  primary key (gateway_key, epoch_key)
);

-- False when every record of the epoch certainly has a true time, which spares counting them.
-- Its body is a string: a parsed one would depend on the table's row type, and stop later migrations from rewriting the table.
create function holdfast.may_have_unsynced(epoch holdfast.epochs) returns boolean language sql stable as $$
  select epoch.true_offset_ms is null and coalesce(epoch.timeline @@ '$.confirmations.size() == 0 || exists($.confirmations[*][2])', true)
    or exists (select from holdfast.pending_corrections c where (c.gateway_key, c.epoch_key) = (epoch.gateway_key, epoch.key))
$$;
