-- What a gateway last said of itself for remote management, and the epoch and revision that order its reports.
alter table holdfast.gateways
  add column remote_state jsonb not null default '{}',
  add column remote_epoch_key integer not null default 0,
  add column remote_revision integer not null default 0;
