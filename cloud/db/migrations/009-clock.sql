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
insert into holdfast.clock (known_time, earliest_time) select max(last_seen_at), max(last_seen_at) from holdfast.gateways;
