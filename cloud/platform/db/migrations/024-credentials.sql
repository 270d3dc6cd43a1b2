alter table holdfast.gateways
  -- Null for a token from before this migration.
  add column token_issued_at timestamptz,
  -- When the present token was first used.
  add column token_used_at timestamptz,
  -- Once it has signed its frames behind an existing broker, nothing unsigned is taken in its name.
  add column proves_token boolean not null default false,
  add column renewal_asked_at timestamptz,
  -- The token that the gateway has made. It replaces the present one when it is first used.
  add column next_token_hash bytea,
  -- Why the gateway would not renew.
  add column renewal_failure text,
  add column token_refused_at timestamptz,
  add column token_refusal text check (token_refusal in ('renewed', 'rotated', 'unknown', 'unproved'));
alter table holdfast.gateways alter column token_issued_at set default holdfast.now();

-- They admit nobody. They tell a gateway that was left behind from a stranger who knows its id.
create table holdfast.retired_tokens (
  gateway_key integer not null references holdfast.gateways on delete cascade,
  hash bytea not null,
  issued_at timestamptz,
  -- A rotation or a revocation makes every earlier token `rotated`, and so beyond recovery.
  reason text not null check (reason in ('renewed', 'rotated')),
  -- When it was last offered.
  refused_at timestamptz,
  primary key (gateway_key, hash)
);

-- A trigger, so that a rotation by a replica of 0.1.0 cancels a renewal too.
create function holdfast.retire_token() returns trigger language plpgsql as $$
declare
  is_renewal boolean := coalesce(new.token_hash = old.next_token_hash and new.revoked_at is null, false);
begin
  if new.token_hash <> old.token_hash then
    insert into holdfast.retired_tokens values (old.key, old.token_hash, old.token_issued_at, 'renewed') on conflict do nothing;
    new.token_issued_at := holdfast.now();
    new.token_used_at := case when is_renewal then new.token_used_at end;
    new.token_refused_at := null;
    new.token_refusal := null;
  end if;
  if not is_renewal then
    insert into holdfast.retired_tokens select old.key, old.next_token_hash, null, 'rotated' where old.next_token_hash is not null
    on conflict do nothing;
    update holdfast.retired_tokens set reason = 'rotated' where gateway_key = old.key and reason <> 'rotated';
    -- An existing broker keeps the connection open, and its will no longer counts.
    if old.proves_token and old.last_seen_at is not null then
      new.disconnected_at := coalesce(old.disconnected_at, holdfast.now());
    end if;
  end if;
  new.renewal_asked_at := null;
  new.next_token_hash := null;
  new.renewal_failure := null;
  return new;
end $$;
create trigger retire_token before update of token_hash, revoked_at on holdfast.gateways for each row
when (new.token_hash <> old.token_hash or new.revoked_at is not null and old.revoked_at is null)
execute function holdfast.retire_token();

create trigger announce_next_token after update of next_token_hash, proves_token on holdfast.gateways
for each row execute function holdfast.announce_token();

-- The latest replacement of the CA that gateways trust. It stays when it has ended, for those that were offline.
create table holdfast.ca_change (
  is_only boolean primary key default true check (is_only),
  step text not null check (step in ('prepared', 'switched', 'finished', 'cancelled')),
  old_ca text not null,
  new_ca text not null,
  -- When the cloud made the new CA: the key of the one that is not in use, until the change ends.
  spare_key text,
  is_own boolean not null,
  prepared_at timestamptz not null default holdfast.now(),
  -- The certificates that gateways should trust at this step, and their sorted ids.
  wanted_ca text not null,
  wanted_ids jsonb not null
);
