-- Tables live in their own schema. The views that users query are on the default search path.

create table holdfast.gateways (
  key integer generated always as identity primary key,
  id text not null unique,
  token_hash bytea not null,
  created_at timestamptz not null default now(),
  revoked_at timestamptz,
  -- Names the newest MQTT connection, so that the farewell of an older one is ignored.
  connection bigint,
  connected_at timestamptz,
  disconnected_at timestamptz,
  last_seen_at timestamptz,
  health jsonb,
  applied_settings_version bigint not null default 0,
  clone_seen_at timestamptz
);

-- The ledger. Epochs are announced oldest first, so (key, seq) is stream order, even across a wiped store.
create table holdfast.epochs (
  key integer generated always as identity primary key,
  gateway_key integer not null references holdfast.gateways,
  id text not null,
  number integer not null,
  boot_id text not null,
  -- Every seq that was stored or parked. It never shrinks, so a resend of what retention removed is still a duplicate.
  stored int8multirange not null default '{}',
  -- Declared lost. Where this overlaps `stored`, stored wins.
  lost int8multirange not null default '{}',
  -- The part of `stored` whose rows retention has removed.
  expired int8multirange not null default '{}',
  -- The highest seq known to have been accepted.
  accepted_seq bigint not null default 0,
  -- The last seq, by the gateway's word. It is void once accepted_seq is higher.
  end_seq bigint,
  -- Null while the epoch runs. Afterwards: the gateway can supply nothing above this.
  held_through bigint,
  ended_at timestamptz,
  true_offset_ms bigint,
  -- When it was certainly running, on the cloud's clock. Overlapping epochs are clones.
  first_alive_at timestamptz,
  last_alive_at timestamptz,
  last_mono_ms bigint,
  received_at timestamptz,
  unique (gateway_key, id)
) with (fillfactor = 50);

create table holdfast.declared_losses (
  epoch_key integer not null references holdfast.epochs,
  reason text not null,
  seqs int8multirange not null,
  primary key (epoch_key, reason)
);

-- A layout that is not valid has only its body, and the readings that name it are parked.
create table holdfast.layouts (
  key integer generated always as identity primary key,
  hash bytea not null unique,
  body bytea not null,
  device_id text,
  name text,
  profile text,
  every_ms integer,
  ct_ratio double precision,
  vt_ratio double precision,
  width integer,
  -- Each point's type and scale; null when all are unscaled float32, which is stored as it came.
  scaling jsonb
);
create index on holdfast.layouts (device_id);

create table holdfast.layout_points (
  layout_key integer not null references holdfast.layouts,
  position integer not null,
  variable text not null,
  unit text not null,
  ct boolean not null,
  vt boolean not null,
  counter boolean not null,
  primary key (layout_key, position)
);

create table holdfast.epoch_layouts (
  epoch_key integer not null references holdfast.epochs,
  number integer not null,
  layout_key integer not null references holdfast.layouts,
  primary key (epoch_key, number)
);

create table holdfast.devices (
  key integer generated always as identity primary key,
  id text not null unique,
  gateway_key integer not null references holdfast.gateways,
  -- Its newest layout, and that layout's place in the stream: (epoch key, layout number).
  layout_key integer references holdfast.layouts,
  layout_place integer[] not null default '{0,0}',
  status text not null default 'active' check (status in ('active', 'inactive')),
  created_at timestamptz not null default now(),
  -- A removed device keeps its row, or its next record would register it again.
  removed_at timestamptz
);
create index on holdfast.devices (gateway_key);

-- Ratios set in the cloud. From `valid_from` on, they win over the ratio in a layout.
create table holdfast.ratios (
  device_key integer not null references holdfast.devices,
  kind text not null check (kind in ('ct', 'vt')),
  valid_from timestamptz not null,
  ratio double precision not null check (ratio between 1e-6 and 1e9),
  primary key (device_key, kind, valid_from)
);

-- One row per poll. No foreign keys: they would more than halve the speed of COPY.
create table holdfast.polls (
  seq bigint not null,
  event_time timestamptz not null,
  received_time timestamptz not null,
  digest bigint not null,
  gateway_key integer not null,
  epoch_key integer not null,
  device_key integer not null,
  layout_key integer not null,
  -- Exactly one of these holds the scaled values, with null where there is none.
  singles real[],
  doubles double precision[],
  -- One quality code a value; null when all are good.
  qualities bytea,
  -- Null when the gateway's clock was synced. Otherwise what that clock showed, and whether event_time has been corrected.
  original_time timestamptz,
  mono_ms bigint,
  corrected boolean,
  primary key (gateway_key, epoch_key, seq)
);
create index polls_by_device_time on holdfast.polls (device_key, event_time);

create table holdfast.events (
  gateway_key integer not null,
  epoch_key integer not null,
  seq bigint not null,
  kind text not null,
  event_time timestamptz not null,
  received_time timestamptz not null,
  digest bigint not null,
  body jsonb not null,
  original_time timestamptz,
  mono_ms bigint,
  corrected boolean,
  primary key (gateway_key, epoch_key, seq)
);
create index events_refused on holdfast.events (gateway_key) where kind = 'refused';

-- One row for each epoch whose stored polls had their times corrected, for whatever is derived from those times.
create table holdfast.time_corrections (
  key bigint generated always as identity primary key,
  epoch_key integer not null,
  old_times tstzrange not null,
  new_times tstzrange not null
);

create table holdfast.parked_records (
  gateway_key integer not null,
  epoch_key integer not null,
  seq bigint not null,
  kind text not null,
  device_id text,
  reason text not null,
  received_time timestamptz not null,
  digest bigint not null,
  -- The record itself, as a block of one.
  block bytea not null,
  primary key (gateway_key, epoch_key, seq)
);

create table holdfast.conflicting_records (
  gateway_key integer not null,
  epoch_key integer not null,
  seq bigint not null,
  digest bigint not null,
  received_time timestamptz not null,
  block bytea not null,
  primary key (gateway_key, epoch_key, seq, digest)
);

create table holdfast.api_tokens (
  name text primary key,
  role text not null check (role in ('viewer', 'operator', 'admin')),
  token_hash bytea not null unique,
  created_at timestamptz not null default now()
);
