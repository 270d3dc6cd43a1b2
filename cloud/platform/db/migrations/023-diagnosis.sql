-- What an operator asked a gateway to look at, and how far that got.
create table holdfast.diagnoses (
  gateway_key integer not null references holdfast.gateways,
  id integer generated always as identity,
  -- What the gateway knows it by. A restored database gives out an id a second time, and never a ticket.
  ticket bigint not null default floor(random() * 2 ^ 52) + 1,
  -- The caller's own, which makes asking twice harmless.
  request_key text,
  operation text not null,
  arguments jsonb not null,
  requested_by text not null,
  requested_at timestamptz not null default holdfast.now(),
  expires_at timestamptz not null,
  -- Time and restarts change it without a write. Read it through STATE in cloud/remote/diagnosis/requests.ts.
  state text not null default 'waiting',
  -- The run of the daemon that took it. No other is given it.
  epoch_key integer,
  heard_at timestamptz,
  has_reported boolean not null default false,
  cancelled_by text,
  knows_of_cancel boolean not null default false,
  progress jsonb,
  parts integer not null default 0,
  characters integer not null default 0,
  exit_status smallint,
  -- What a scan proposes for the configuration.
  additions jsonb,
  primary key (gateway_key, id),
  unique (gateway_key, request_key)
);

-- What it printed, in the pieces in which that came.
create table holdfast.diagnosis_parts (
  gateway_key integer not null,
  id integer not null,
  number integer not null,
  stream text not null,
  text text not null,
  primary key (gateway_key, id, number),
  foreign key (gateway_key, id) references holdfast.diagnoses on delete cascade
);
