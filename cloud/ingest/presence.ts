// Hello, heartbeat and bye: which epochs a gateway has, which of them is running, and whether it is connected.
import type { MessageOf } from '../../shared/wire/messages.ts';
import type { Sql, Transaction } from '../platform/db/database.ts';
import { type Comparison, compareEpochs } from './announce.ts';
import { endClones, outlivesEndSql, reopenEpoch } from './clones.ts';
import { lockEpoch } from './ledger.ts';
import { learnTrueTime } from './true-time.ts';

type Welcome = Comparison & Pick<MessageOf<'welcome'>, 'installation' | 'hasSettings'>;

/** `holdfast.gateways.last_heartbeat`. The offsets are each clock's time less the gateway's monotonic time. */
export interface LastHeartbeat extends Pick<MessageOf<'heartbeat'>, 'epoch' | 'id' | 'connection' | 'cadence'> {
  offsets: { system: number | null; firm: number | null; cloud: number };
}

function lastHeartbeatOf({ epoch, id, connection, monoMs, clocks, cadence }: MessageOf<'heartbeat'>, now: Date): LastHeartbeat {
  const offsetOf = (shownMs?: number | null): number | null => (typeof shownMs === 'number' ? shownMs - monoMs : null);
  const offsets = { system: offsetOf(clocks?.systemMs), firm: offsetOf(clocks?.firmMs), cloud: now.getTime() - monoMs };
  return { epoch, id, connection, cadence, offsets };
}

/** Allows for a hello that was held up on its way. */
const CLONE_OVERLAP = '10 seconds';

/** A sign of life that seems older than this was not held up: the one before it was stamped by a wrong clock. */
const MAX_DELAY = '10 minutes';

/**
 * SQL: the settings version of gateway `g`, once it has said that it holds version `$4`. A gateway takes only a higher one.
 * Newer settings are left to it after a restore, but not those of another identity, nor over a change that it has yet to get.
 * With other capabilities (`$5`) than before, it is sent its settings again in the form that it takes now.
 */
const SETTINGS_VERSION = `case when $4::bigint = 0 or $4 < settings_version then settings_version
  when last_seen_at is null then $4 + 1
  when $4 = settings_version then settings_version + (capabilities <> $5::text::jsonb)::integer
  when settings_version > applied_settings_version or exists (select from holdfast.gateways o where o.settings_version = $4) then $4 + 1
  else settings_version end`;

/**
 * Notes that an epoch was running. A delayed message proves life only at the time it was sent, which the gateway's
 * monotonic clock gives; so a dead daemon's last words never pass for a clone, nor reopen its epoch.
 */
export async function noteAlive(
  tx: Transaction,
  gatewayKey: number,
  message: { epoch: string; monoMs: number },
  now: Date,
): Promise<void> {
  const [epoch] = await tx.query<{ key: number; outlivesEnd: boolean }>(
    `with alive as (
       select key, last_mono_ms is not null as was_heard, case when is_misdated then $4 else least($4, sent_at) end as at, is_misdated
       from holdfast.epochs,
         lateral (select last_alive_at + ($3 - last_mono_ms) * 1.001 * interval '1 millisecond' as sent_at) sent,
         lateral (select sent_at < $4::timestamptz - interval '${MAX_DELAY}' or first_alive_at > $4 as is_misdated) judged
       where gateway_key = $1 and id = $2 and coalesce(last_mono_ms < $3, true)
     )
     update holdfast.epochs e set
       first_alive_at = case when is_misdated then alive.at else coalesce(first_alive_at, alive.at) end,
       last_alive_at = alive.at, last_mono_ms = $3
     from alive where e.key = alive.key returning e.key, was_heard and ${outlivesEndSql('alive.at')} as "outlivesEnd"`,
    [gatewayKey, message.epoch, message.monoMs, now],
  );
  if (epoch?.outlivesEnd) await reopenEpoch(tx, epoch.key);
}

/** Null for a gateway that is unknown or revoked. */
export async function receiveHello(
  tx: Transaction,
  gateway: string,
  hello: MessageOf<'hello'>,
  now: Date,
): Promise<Welcome | null> {
  // The share group is a secret, and the one random value that every backup since 0.1.0 holds.
  const [row] = await tx.query<{ key: number; installation: string; hasSettings: boolean }>(
    `update holdfast.gateways g set
       connected_at = case when connection = $2 then connected_at else $3 end, connection = $2, disconnected_at = null,
       last_seen_at = $3, applied_settings_version = $4, settings_version = ${SETTINGS_VERSION},
       capabilities = $5::text::jsonb, section_answers = $6::text::jsonb
     where id = $1 and revoked_at is null
     returning key, settings_version > 0 as "hasSettings",
       (select left(encode(sha256(convert_to(share_group, 'UTF8')), 'hex'), 16) from holdfast.installation) as installation`,
    [
      gateway,
      hello.connection,
      now,
      hello.settingsVersion,
      JSON.stringify(hello.capabilities ?? []),
      JSON.stringify(hello.sections ?? null),
    ],
  );
  if (!row) return null;
  const comparison = await compareEpochs(tx, row.key, hello, now);
  if (comparison.knowsAfter) await noteAlive(tx, row.key, hello, now);
  if (hello.epochs.some(({ id }) => id !== hello.epoch)) await endClones(tx, row.key, hello.epoch, now);
  return { ...comparison, installation: row.installation, hasSettings: row.hasSettings };
}

/** Returns whether another daemon has been running under this identity at the same time. */
export async function receiveHeartbeat(
  tx: Transaction,
  gateway: string,
  beat: MessageOf<'heartbeat'>,
  now: Date,
): Promise<boolean> {
  // The gateway's row first, in the same order as a hello takes its locks.
  await tx.query(
    `update holdfast.gateways set last_seen_at = $2, health = $3::text::jsonb, health_at = $2, applied_settings_version = $4,
       disconnected_at = case when connection = $5 then disconnected_at end, connection = $5,
       section_answers = coalesce($6::text::jsonb, section_answers), last_heartbeat = $7::text::jsonb
     where id = $1`,
    [
      gateway,
      now,
      JSON.stringify(beat.health),
      beat.settingsVersion,
      beat.connection,
      JSON.stringify(beat.sections) ?? null,
      JSON.stringify(lastHeartbeatOf(beat, now)),
    ],
  );
  const epoch = await lockEpoch(tx, gateway, beat.epoch);
  const bootTime = beat.timeline ?? (epoch.confirmations.length === 0 ? beat.trueOffsetMs : null);
  if (bootTime !== null) await learnTrueTime(tx, epoch.gatewayKey, new Map([[epoch.bootId, bootTime]]));
  await noteAlive(tx, epoch.gatewayKey, beat, now);
  if (beat.disowned.length > 0) {
    await tx.query(
      `update holdfast.epochs set held_through = 0, ended_at = coalesce(ended_at, $3)
       where gateway_key = $1 and id = any($2::text[]) and key < $4`,
      [epoch.gatewayKey, beat.disowned, now, epoch.key],
    );
    await endClones(tx, epoch.gatewayKey, epoch.id, now);
  }
  const clones = await tx.query(
    `with mine as (
       update holdfast.epochs set accepted_seq = greatest(accepted_seq, $3), promised_send_every_ms = $5, promised_alive_every_ms = $6,
         longest_hold_ms = greatest(longest_hold_ms, $5)
       where key = $2 returning first_alive_at, last_alive_at
     ), clone as (
       select max(least(mine.last_alive_at, holdfast.alive_until(other))) as seen_at from mine, holdfast.epochs other
       where other.gateway_key = $1 and other.key <> $2
         and other.last_alive_at between $4::timestamptz - interval '1 hour' and $4::timestamptz + interval '1 minute'
         and least(mine.last_alive_at, other.last_alive_at) - greatest(mine.first_alive_at, other.first_alive_at) > interval '${CLONE_OVERLAP}'
     )
     update holdfast.gateways set clone_seen_at = seen_at from clone where key = $1 and seen_at is not null returning key`,
    [
      epoch.gatewayKey,
      epoch.key,
      beat.health.outbox.accepted_seq,
      now,
      beat.cadence?.sendEveryMs ?? null,
      beat.cadence?.aliveEveryMs ?? null,
    ],
  );
  return clones.length > 0;
}

/** The gateway is not gone while a clone of the epoch that leaves is still sending. */
export async function receiveBye(sql: Sql, gateway: string, bye: MessageOf<'bye'>, now: Date): Promise<void> {
  await sql.query(
    `update holdfast.gateways g set disconnected_at = $3 where id = $1 and connection = $2 and not exists (
       select from holdfast.epochs gone join holdfast.epochs other on other.gateway_key = g.key and other.is_recent and other.key <> gone.key
       where gone.gateway_key = g.key and gone.id = $4 and other.held_through is null
         and (gone.was_reopened or other.was_reopened) and holdfast.is_expected(other)
     )`,
    [gateway, bye.connection, now, bye.epoch],
  );
}
