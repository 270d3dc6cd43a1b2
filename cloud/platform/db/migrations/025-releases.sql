-- Signed releases of the gateway. They are kept here so that any replica can serve them.
create table holdfast.releases (
  key integer generated always as identity primary key,
  version text not null,
  architecture text not null,
  -- Exactly as it was signed.
  manifest text not null,
  signature text not null,
  -- Null until all of it has arrived.
  bytes integer,
  added_by text not null,
  added_at timestamptz not null default holdfast.now()
);
create unique index on holdfast.releases (version, architecture) where bytes is not null;

create table holdfast.release_pieces (
  release_key integer not null references holdfast.releases on delete cascade,
  part text not null,
  start integer not null,
  data bytea not null,
  primary key (release_key, part, start)
);
-- They are compressed already, and a slice can then be read without the rest.
alter table holdfast.release_pieces alter column data set storage external;

-- One try of one release at one gateway.
create table holdfast.release_attempts (
  key integer generated always as identity primary key,
  id text not null unique,
  gateway_key integer not null references holdfast.gateways,
  release_key integer references holdfast.releases on delete set null,
  version text not null,
  manifest text not null,
  signature text not null,
  state text not null default 'offered',
  detail text,
  changed_at timestamptz not null default holdfast.now()
);
create index on holdfast.release_attempts (gateway_key, key);
