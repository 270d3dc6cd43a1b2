-- Tables that ingest writes are written by no slow job and have no foreign keys, so an ack never waits for one.
-- A `place` is {epoch key, seq}: a record's position in its gateway's stream.

create table holdfast.fleet_rules (
  key integer generated always as identity primary key,
  name text not null unique,
  hash text not null,
  definition jsonb not null,
  -- How long a gateway must be silent for that alone to make the group true. Null when it never does.
  silence_after_ms bigint,
  created_at timestamptz not null default now(),
  updated_at timestamptz not null default now()
);

create table holdfast.rule_assignments (
  rule_key integer not null references holdfast.fleet_rules on delete cascade,
  device_key integer not null references holdfast.devices on delete cascade,
  created_at timestamptz not null default now(),
  primary key (rule_key, device_key)
);
create index on holdfast.rule_assignments (device_key);

-- The newest whole list of each kind that a gateway has sent. The next three tables hold their items,
-- by device id, since a list may arrive before the device's first reading.
create table holdfast.gateway_lists (
  gateway_key integer not null,
  what text not null,
  place bigint[] not null,
  primary key (gateway_key, what)
);

create table holdfast.file_groups (
  gateway_key integer not null,
  device_id text not null,
  name text not null,
  hash text not null,
  -- Null when it is in a syntax newer than this cloud's.
  definition jsonb,
  silence_after_ms bigint,
  created_at timestamptz not null default now(),
  updated_at timestamptz not null default now(),
  primary key (gateway_key, device_id, name)
);

create table holdfast.assignment_answers (
  gateway_key integer not null,
  device_id text not null,
  name text not null,
  hash text not null,
  refusal text,
  primary key (gateway_key, device_id, name)
);

create table holdfast.declared_commands (
  gateway_key integer not null,
  device_id text not null,
  name text not null,
  idempotent boolean not null,
  primary key (gateway_key, device_id, name)
);

-- Each rule's result, from heartbeats. `results` and `numbers` follow the order of the definition with this hash.
create table holdfast.group_reports (
  gateway_key integer not null,
  device_id text not null,
  origin text not null,
  name text not null,
  hash text not null,
  definition jsonb,
  -- {epoch key, monotonic time} of the heartbeat.
  beat bigint[] not null,
  evaluated_at timestamptz not null,
  results text not null,
  numbers jsonb not null,
  primary key (gateway_key, device_id, origin, name)
) with (fillfactor = 70);

create view holdfast.device_groups as
select
  d.key as device_key, d.id as device_id, d.gateway_key, 'cloud' as origin, r.name, r.hash, r.definition, r.silence_after_ms,
  a.created_at, greatest(a.created_at, r.updated_at) as updated_at,
  case when answer.hash is distinct from r.hash then 'pending' when answer.refusal is null then 'applied' else 'refused' end as status,
  case when answer.hash = r.hash then answer.refusal end as refusal
from holdfast.rule_assignments a
join holdfast.fleet_rules r on r.key = a.rule_key
join holdfast.devices d on d.key = a.device_key and d.removed_at is null
left join holdfast.assignment_answers answer on (answer.gateway_key, answer.device_id, answer.name) = (d.gateway_key, d.id, r.name)
union all
select d.key, d.id, d.gateway_key, 'file', f.name, f.hash, f.definition, f.silence_after_ms, f.created_at, f.updated_at, 'applied', null
from holdfast.file_groups f
join holdfast.devices d on d.id = f.device_id and d.gateway_key = f.gateway_key and d.removed_at is null;

-- The history. Rows are only added; the one change ever made is the correction of a gateway's clock.
create table holdfast.transitions (
  key bigint generated always as identity primary key,
  gateway_key integer not null,
  device_key integer not null,
  origin text not null,
  name text not null,
  -- Null for a transition that the cloud judged.
  place bigint[],
  transition text not null,
  repeat boolean not null,
  reason text not null,
  causes jsonb not null,
  inbox boolean not null,
  template text,
  event_time timestamptz not null,
  clock text not null,
  received_time timestamptz not null,
  historical boolean not null
);
create unique index on holdfast.transitions (place);
create index on holdfast.transitions (device_key, origin, name, place);
create index on holdfast.transitions (device_key, event_time, key);
create index on holdfast.transitions (event_time, key);
create index transitions_inbox on holdfast.transitions (event_time, key) where inbox;

create table holdfast.acknowledgements (
  transition_key bigint primary key references holdfast.transitions on delete cascade,
  acknowledged_at timestamptz not null default now(),
  acknowledged_by text not null,
  note text not null
);

-- What the newest record of each group says. A device that moves to another gateway starts afresh there.
create table holdfast.group_states (
  gateway_key integer not null,
  device_key integer not null,
  origin text not null,
  name text not null,
  place bigint[] not null,
  triggered boolean not null,
  trigger_count integer not null,
  -- The gateway dropped the group's state here, so earlier transitions belong to an earlier life.
  cleared_place bigint[] not null default '{0,0}',
  primary key (device_key, origin, name, gateway_key)
);
create index group_states_triggered on holdfast.group_states (device_key) where triggered;

-- Groups that the cloud has triggered because their gateway is silent.
create table holdfast.silences (
  device_key integer not null,
  origin text not null,
  name text not null,
  first_transition_key bigint not null,
  -- The latest: a multi_trigger group fires again.
  transition_key bigint not null,
  heard_at timestamptz not null,
  primary key (device_key, origin, name)
);

-- When a replica last found the cloud able to hear gateways, and the times when none did.
create table holdfast.cloud_watch (checked_at timestamptz not null);
insert into holdfast.cloud_watch values (now());
create table holdfast.cloud_outages (began_at timestamptz not null, ended_at timestamptz not null);

-- Nothing could end an alarm of any other device: its records are parked or refused.
create view holdfast.watched_devices as
select d.key, d.gateway_key from holdfast.devices d join holdfast.gateways g on g.key = d.gateway_key
where d.removed_at is null and d.status = 'active' and g.revoked_at is null;

-- For each alarm that is active now, the latest transition that fired it.
create view holdfast.active_alarms as
select t.key, t.gateway_key, t.device_key, t.origin, t.name
from holdfast.group_states s
join holdfast.watched_devices d on (d.key, d.gateway_key) = (s.device_key, s.gateway_key)
join holdfast.transitions t on t.place = s.place
where s.triggered
union all
select t.key, t.gateway_key, t.device_key, t.origin, t.name
from holdfast.silences s join holdfast.transitions t on t.key = s.transition_key;

-- Every trigger, first or repeated, that no reset has followed.
create view holdfast.active_triggers as
select t.key
from holdfast.group_states s
join holdfast.watched_devices d on (d.key, d.gateway_key) = (s.device_key, s.gateway_key)
cross join lateral (
  select key from holdfast.transitions t
  where (t.device_key, t.origin, t.name, t.gateway_key) = (s.device_key, s.origin, s.name, s.gateway_key) and t.transition = 'trigger'
    and t.place >= greatest(s.cleared_place, (
      select place from holdfast.transitions l
      where (l.device_key, l.origin, l.name, l.gateway_key) = (s.device_key, s.origin, s.name, s.gateway_key) and l.place is not null and not l.repeat
      order by place desc limit 1))
  offset 0
) t
where s.triggered
union all
select t.key
from holdfast.silences s join holdfast.transitions t using (device_key, origin, name)
where t.place is null and t.key >= s.first_transition_key and t.transition = 'trigger';

create view alarms as
select
  g.id as gateway_id, d.id as device_id, t.name, t.transition, t.event_time, t.received_time, t.historical,
  t.key as id, t.origin, case when t.place is null then 'cloud' else 'gateway' end as judged_by, t.repeat, t.reason, t.causes, t.clock,
  e.id as epoch, t.place[2] as seq, t.inbox, a.acknowledged_at, a.acknowledged_by
from holdfast.transitions t
join holdfast.gateways g on g.key = t.gateway_key
join holdfast.devices d on d.key = t.device_key
left join holdfast.epochs e on e.key = t.place[1]
left join holdfast.acknowledgements a on a.transition_key = t.key;

-- The lasting integers by which the rule buffer in Redis names groups, rules, actions, variables, templates and commands.
create table holdfast.buffer_ids (
  id integer generated always as identity primary key,
  kind text not null,
  name text not null,
  unique (kind, name)
);
create view rule_buffer_ids as select id, kind, name from holdfast.buffer_ids;

create table holdfast.templates (
  name text primary key,
  title text not null,
  body text not null,
  updated_at timestamptz not null default now()
);

create table holdfast.contacts (
  key integer generated always as identity primary key,
  name text not null,
  roles text[] not null,
  -- Null for the whole fleet.
  gateways text[],
  channel text not null check (channel in ('webhook', 'email', 'ntfy')),
  address text not null,
  secret text,
  updated_at timestamptz not null default now(),
  -- A removed contact keeps its name for the deliveries that it had, and neither address nor secret.
  removed_at timestamptz
);
create unique index on holdfast.contacts (name) where removed_at is null;

create table holdfast.deliveries (
  key bigint generated always as identity primary key,
  idempotency_key uuid not null default gen_random_uuid(),
  contact_key integer not null,
  kind text not null check (kind in ('alarm', 'summary', 'test')),
  gateway_key integer,
  transition_keys bigint[] not null,
  status text not null default 'pending' check (status in ('pending', 'sent', 'failed', 'held')),
  attempts integer not null default 0,
  -- While an attempt runs, this is the end of its lease.
  next_attempt_at timestamptz not null default now(),
  failures jsonb not null default '[]',
  created_at timestamptz not null default now(),
  sent_at timestamptz
);
create index deliveries_due on holdfast.deliveries (contact_key, next_attempt_at, key) where status = 'pending';
create index deliveries_failed on holdfast.deliveries (contact_key) where status = 'failed';
create index on holdfast.deliveries using gin (transition_keys) with (fastupdate = off);
create index on holdfast.deliveries (created_at);

-- Historical alarms that wait for the rest of their gateway's backlog.
create table holdfast.summary_items (
  gateway_key integer not null,
  contact_key integer not null,
  transition_key bigint not null,
  created_at timestamptz not null default now(),
  primary key (gateway_key, contact_key, transition_key)
);

-- Commands that the cloud asked for, and the results of all commands, whoever ran them.
create table holdfast.commands (
  key bigint generated always as identity primary key,
  gateway_key integer not null,
  device_key integer not null,
  source text not null,
  id text not null,
  name text not null,
  requested_by text,
  requested_at timestamptz,
  expires_at timestamptz,
  timeout_ms integer,
  max_retry integer,
  -- Committed before the request is first sent, with the epoch that was then running.
  handed_at timestamptz,
  handed_epoch_key integer,
  place bigint[],
  outcome text,
  verified boolean,
  attempts integer,
  detail text,
  alarm_name text,
  finished_at timestamptz,
  unique (device_key, id, source)
);
create index commands_open on holdfast.commands (gateway_key) where outcome is null;
create index on holdfast.commands (device_key, key);
create index on holdfast.commands (place);

create function holdfast.follow_corrected_time() returns trigger language plpgsql as $$
begin
  update holdfast.transitions set event_time = new.event_time, clock = holdfast.clock_name(new.corrected)
  where place = array[new.epoch_key, new.seq];
  -- The rule buffer holds these times too.
  perform pg_notify('holdfast_rules', 'gateway ' || new.gateway_key) where new.kind = 'alarm';
  update holdfast.commands set finished_at = new.event_time where place = array[new.epoch_key, new.seq];
  return null;
end $$;

create trigger follow_corrected_time after update of event_time on holdfast.events
for each row when (new.kind in ('alarm', 'command')) execute function holdfast.follow_corrected_time();
