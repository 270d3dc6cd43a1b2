-- A gateway that is given a new id brings its epochs along. The rows of one epoch under several ids are twins.
-- The boot id must match too: epoch ids appear in logs and in the API, whereas only the card and this table know that.
alter table holdfast.epochs add column has_twin boolean not null default false;
create index on holdfast.epochs (id);

create view holdfast.twin_epochs as
select
  e.gateway_key, e.key as epoch_key, t.gateway_key as twin_gateway_key, t.key as twin_key, t.key < e.key as twin_is_older,
  t.stored as twin_stored, t.lost as twin_lost
from holdfast.epochs e join holdfast.epochs t on (t.id, t.boot_id, t.number) = (e.id, e.boot_id, e.number) and t.key <> e.key
where e.has_twin;

update holdfast.epochs e set has_twin = true
where exists (select from holdfast.epochs t where (t.id, t.boot_id, t.number) = (e.id, e.boot_id, e.number) and t.key <> e.key);

-- An id that was given up never says what became of the rest of its epoch. That is listed here, and its ledger stays as it is.
create or replace view holdfast.lost_ranges as
select e.gateway_key, e.key as epoch_key, unnest(d.seqs - e.stored) as seqs, d.reason
from holdfast.epochs e join holdfast.declared_losses d on d.epoch_key = e.key
union all
select e.gateway_key, e.key, unnest(part.seqs - e.stored - e.lost), part.reason
from holdfast.epochs e,
  lateral (
    select coalesce(range_agg(twin_stored + twin_lost) filter (where twin_is_older), '{}') as earlier,
      coalesce(range_agg(twin_stored + twin_lost), '{}') as any_other
    from holdfast.twin_epochs where e.has_twin and epoch_key = e.key
  ) twins,
  lateral (values
    ('sent_under_earlier_id', earlier * int8multirange(int8range(1, e.accepted_seq + 1))),
    ('sent_under_later_id', (any_other - earlier) * int8multirange(int8range(1, e.accepted_seq + 1))),
    ('store_lost', case when e.held_through is not null then
      int8multirange(int8range(e.held_through + 1, case when e.end_seq >= e.accepted_seq then e.end_seq + 1 end)) - any_other end)
  ) as part (reason, seqs)
where e.held_through is not null or e.has_twin;

create view holdfast.stored_digests as
select gateway_key, epoch_key, seq, digest from holdfast.polls
union all select gateway_key, epoch_key, seq, digest from holdfast.events;

-- The later copy of each record that is stored under two ids.
create view holdfast.doubled_records as
select distinct on (w.epoch_key, r.seq) w.gateway_key, w.epoch_key, r.seq, w.twin_gateway_key as first_gateway_key
from holdfast.twin_epochs w
join holdfast.epochs e on e.key = w.epoch_key
cross join lateral unnest(e.stored * w.twin_stored) as both_have
cross join lateral (
  select seq, digest from holdfast.stored_digests
  where (gateway_key, epoch_key) = (w.gateway_key, w.epoch_key) and seq >= lower(both_have) and seq < upper(both_have) offset 0
) r
where w.twin_is_older and exists (
  select from holdfast.stored_digests f where (f.gateway_key, f.epoch_key, f.seq, f.digest) = (w.twin_gateway_key, w.twin_key, r.seq, r.digest)
)
order by w.epoch_key, r.seq, w.twin_key;

create view doubles as
select g.id as gateway_id, e.id as epoch, d.seq, earlier.id as first_gateway_id
from holdfast.doubled_records d
join holdfast.gateways g on g.key = d.gateway_key
join holdfast.epochs e on e.key = d.epoch_key
join holdfast.gateways earlier on earlier.key = d.first_gateway_key;

-- A gateway announces its running epoch before those of its backlog. Their keys are drawn first, so that key order stays stream order.
create table holdfast.reserved_epoch_keys (
  gateway_key integer not null references holdfast.gateways,
  number integer not null,
  key integer not null,
  primary key (gateway_key, number)
);

-- When a device last left a gateway. What that gateway measured before then is still stored.
create table holdfast.device_moves (
  gateway_key integer not null references holdfast.gateways,
  device_key integer not null references holdfast.devices on delete cascade,
  moved_at timestamptz not null,
  primary key (gateway_key, device_key)
);

-- 0.1.0 kept no time of a move. It was no earlier than the newest reading that was taken from the former gateway.
insert into holdfast.device_moves
select former, d.key, newest.event_time
from holdfast.devices d, unnest(d.former_gateway_keys) as former, lateral (
  select event_time from holdfast.polls p
  where p.device_key = d.key and p.gateway_key = former and p.corrected is not false order by event_time desc limit 1
) newest
where former <> d.gateway_key;
