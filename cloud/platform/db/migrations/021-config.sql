-- Every site configuration that a gateway has reported or been given.
create table holdfast.config_versions (
  gateway_key integer not null references holdfast.gateways (key),
  version integer not null,
  -- What the gateway knows it by. A restored database gives out a number again, but never this.
  uid text not null,
  text text not null,
  profiles jsonb not null,
  -- Of its meaning, so a gateway need not send a text that is here already.
  hash text not null,
  -- found: what a gateway first reported. edit: a later change that was not made in this database.
  origin text not null check (origin in ('cloud', 'found', 'edit')),
  author text,
  note text,
  based_on integer,
  is_forced boolean not null default false,
  state text not null check (state in ('waiting', 'trying', 'running', 'refused', 'went_back', 'conflict', 'superseded')),
  reason text,
  created_at timestamptz not null default now(),
  changed_at timestamptz not null default now(),
  ran_at timestamptz,
  primary key (gateway_key, version)
);
create index on holdfast.config_versions (gateway_key) where state in ('waiting', 'trying');
create unique index on holdfast.config_versions (gateway_key) where state = 'running';

-- A gateway's row is locked for every change of its versions. Ingest never waits for it.
create table holdfast.config_sites (
  gateway_key integer primary key references holdfast.gateways (key),
  -- The gateway's last report, and its place among the reports.
  digest text,
  epoch_key integer not null default 0,
  seq integer not null default 0,
  lacks text,
  -- An edit of its file that is not in force.
  edit_hash text,
  edit_version integer,
  -- Why what it runs is not among the versions.
  problem text,
  -- A document that is arriving.
  upload_hash text,
  upload_bytes integer,
  upload bytea not null default ''
);
