-- Every site configuration that a gateway has reported or been given.
create table holdfast.config_versions (
  gateway_key integer not null references holdfast.gateways (key),
  version integer not null,
  -- What the gateway knows it by. A restored database gives out a number again, but never this.
  uid text not null default replace(gen_random_uuid()::text, '-', ''),
  text text not null,
  profiles jsonb not null,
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
  -- The gateway's hash of what it ran, when that was last known to be among the versions.
  known_hash text,
  -- Why what it runs is neither its own file nor the cloud's version.
  conflict text,
  upload_hash text,
  upload bytea not null default ''
);
