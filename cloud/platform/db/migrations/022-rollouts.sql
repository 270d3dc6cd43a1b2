alter table holdfast.gateways
  add column name text,
  add column tags text[] not null default '{}',
  add column timezone text;

-- One change, taken to many gateways in stages.
create table holdfast.rollouts (
  key integer generated always as identity primary key,
  kind text not null,
  subject text not null,
  -- What its kind needs to begin at a gateway.
  payload jsonb not null,
  tags text[] not null,
  -- How many gateways have it by the end of each stage.
  stages integer[] not null,
  max_failures integer not null,
  created_by text not null,
  created_at timestamptz not null default holdfast.now(),
  halted_at timestamptz,
  halt_reason text
);

create table holdfast.rollout_targets (
  rollout_key integer not null references holdfast.rollouts,
  gateway_key integer not null references holdfast.gateways,
  state text not null,
  detail text,
  -- Its kind's data for this gateway, and what its kind returned on beginning there.
  payload jsonb not null,
  receipt jsonb not null default 'null',
  attempts integer not null default 0,
  changed_at timestamptz not null default holdfast.now(),
  -- A failure that the operator resumed the rollout in spite of.
  is_tolerated boolean not null default false,
  primary key (rollout_key, gateway_key)
);
create index on holdfast.rollout_targets (gateway_key);
create index on holdfast.rollout_targets (rollout_key) where state in ('waiting', 'offered', 'trying', 'unheard');

-- The default alarm for a rollout that failures have halted.
insert into holdfast.default_alarms (kind, after_ms, notify) values ('rollout', 10000, '{technician,admin}');
alter table holdfast.gateway_alarms add column rollout_key integer references holdfast.rollouts;

-- A fleet rule also goes to the devices that these select. Their assignments are kept up to date by a worker.
alter table holdfast.fleet_rules
  add column tags text[] not null default '{}',
  add column profiles text[] not null default '{}';
alter table holdfast.rule_assignments add column is_named boolean not null default true;

-- Every revision of each site template, with each site's values for it.
create table holdfast.site_templates (
  name text not null,
  revision integer not null,
  text text not null,
  profiles jsonb not null,
  site_values jsonb not null,
  -- Where it goes when it is applied without naming gateways.
  tags text[] not null,
  created_by text not null,
  created_at timestamptz not null default holdfast.now(),
  primary key (name, revision)
);

-- The versions of a gateway's configuration that a template made.
create table holdfast.site_template_uses (
  gateway_key integer not null references holdfast.gateways,
  version integer not null,
  name text not null,
  revision integer not null,
  primary key (gateway_key, version),
  foreign key (name, revision) references holdfast.site_templates on delete cascade
);
