// Hello, heartbeat and bye: which epochs a gateway has, which of them is running, and whether it is connected.
import { MAX_EPOCHS_PER_MESSAGE, type MessageOf } from '../../shared/wire/messages.ts';
import type { Sql, Transaction } from '../db/database.ts';
import { parseMultirange } from '../db/multirange.ts';
import { ledgerOf, lockEpoch } from './ledger.ts';
import { OutOfStep } from './records.ts';
import { bootTimesOf, learnTrueTime } from './true-time.ts';

type Welcome = Pick<MessageOf<'welcome'>, 'knowsAfter' | 'ledgers'>;

/** Allows for a hello that was held up on its way. */
const CLONE_OVERLAP = '10 seconds';

const LISTED = `rows from (jsonb_to_recordset($2::text::jsonb) as (id text, number integer, "bootId" text, "lastSeq" bigint, "endKnown" boolean))
  with ordinality as listed (id, number, boot_id, last_seq, end_known, position)`;

/**
 * Notes that an epoch was running. A delayed message proves life only at the time it was sent, which the gateway's
 * monotonic clock gives; so a dead daemon's last words never pass for a clone, nor reopen its epoch.
 */
async function noteAlive(
  tx: Transaction,
  gatewayKey: number,
  message: MessageOf<'hello' | 'heartbeat'>,
  now: Date,
): Promise<void> {
  await tx.query(
    `with alive as (
       select key, least($4, last_alive_at + ($3 - last_mono_ms) * 1.001 * interval '1 millisecond') as at
       from holdfast.epochs where gateway_key = $1 and id = $2 and coalesce(last_mono_ms < $3, true)
     )
     update holdfast.epochs e set
       first_alive_at = coalesce(first_alive_at, alive.at), last_alive_at = alive.at, last_mono_ms = $3,
       (held_through, end_seq, ended_at) = (
         select e.held_through, e.end_seq, e.ended_at where alive.at <= e.ended_at + interval '1 second' or e.last_mono_ms is null
       )
     from alive where e.key = alive.key`,
    [gatewayKey, message.epoch, message.monoMs, now],
  );
}

async function announceEpochs(tx: Transaction, gatewayKey: number, hello: MessageOf<'hello'>, now: Date): Promise<void> {
  const listed = JSON.stringify(hello.epochs);
  await tx.query(
    `insert into holdfast.epochs (gateway_key, id, number, boot_id)
     select $1, id, number, boot_id from ${LISTED}
     where not exists (select from holdfast.epochs e where e.gateway_key = $1 and e.id = listed.id)
     order by position on conflict do nothing`,
    [gatewayKey, listed],
  );
  // A card restored from an image believes that an epoch ended where the image was taken. The cloud may know better.
  await tx.query(
    `update holdfast.epochs e set
       accepted_seq = greatest(accepted_seq, last_seq),
       end_seq = case when end_known and last_seq >= accepted_seq then last_seq when end_seq >= last_seq then end_seq end,
       held_through = case when e.id = $3 then held_through else last_seq end,
       ended_at = case when e.id = $3 then ended_at else coalesce(ended_at, $4) end
     from ${LISTED} where e.gateway_key = $1 and e.id = listed.id`,
    [gatewayKey, listed, hello.epoch, now],
  );
  await learnTrueTime(tx, gatewayKey, bootTimesOf(hello.epochs, hello.timelines));
}

/** Null for a gateway that is unknown or revoked. */
export async function receiveHello(
  tx: Transaction,
  gateway: string,
  hello: MessageOf<'hello'>,
  now: Date,
): Promise<Welcome | null> {
  const [row] = await tx.query<{ key: number; knowsAfter: boolean }>(
    `update holdfast.gateways g set
       connected_at = case when connection = $2 then connected_at else $3 end, connection = $2, disconnected_at = null,
       last_seen_at = $3, applied_settings_version = $4
     where id = $1 and revoked_at is null
     returning key, $5::text is null or exists (select from holdfast.epochs e where e.gateway_key = g.key and e.id = $5) as "knowsAfter"`,
    [gateway, hello.connection, now, hello.settingsVersion, hello.after],
  );
  if (!row) return null;
  if (!row.knowsAfter) return { knowsAfter: false, ledgers: [] };
  await announceEpochs(tx, row.key, hello, now);
  await noteAlive(tx, row.key, hello, now);
  // Beside the listed epochs, those still awaited: the gateway either has them after all, or will disown them.
  const epochs = await tx.query<{ id: string; settled: string }>(
    `select id, (stored + lost)::text as settled from holdfast.epochs
     where gateway_key = $1 and (id = any($2::text[]) or held_through is null or not stored + lost @> int8range(1, held_through + 1))
     order by id = any($2::text[]) desc, key limit $3`,
    [row.key, hello.epochs.map(({ id }) => id), hello.epochs.length + MAX_EPOCHS_PER_MESSAGE],
  );
  return { knowsAfter: true, ledgers: epochs.map(({ id, settled }) => ledgerOf(id, parseMultirange(settled))) };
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
    `update holdfast.gateways set last_seen_at = $2, health = $3::text::jsonb, applied_settings_version = $4,
       disconnected_at = case when connection = $5 then disconnected_at end, connection = $5
     where id = $1`,
    [gateway, now, JSON.stringify(beat.health), beat.settingsVersion, beat.connection],
  );
  const epoch = await lockEpoch(tx, gateway, beat.epoch);
  if (!epoch) throw new OutOfStep('the epoch is not known');
  const bootTime = beat.timeline ?? (epoch.confirmations.length === 0 ? beat.trueOffsetMs : null);
  if (bootTime !== null) await learnTrueTime(tx, epoch.gatewayKey, new Map([[epoch.bootId, bootTime]]));
  await noteAlive(tx, epoch.gatewayKey, beat, now);
  if (beat.disowned.length > 0) {
    await tx.query(
      `update holdfast.epochs set held_through = 0, ended_at = coalesce(ended_at, $3)
       where gateway_key = $1 and id = any($2::text[]) and key < $4`,
      [epoch.gatewayKey, beat.disowned, now, epoch.key],
    );
  }
  const clones = await tx.query(
    `with mine as (
       update holdfast.epochs set accepted_seq = greatest(accepted_seq, $3) where key = $2 returning first_alive_at, last_alive_at
     )
     update holdfast.gateways set clone_seen_at = $4 where key = $1 and exists (
       select from mine, holdfast.epochs other
       where other.gateway_key = $1 and other.key <> $2 and other.last_alive_at > $4::timestamptz - interval '1 hour'
         and least(mine.last_alive_at, other.last_alive_at) - greatest(mine.first_alive_at, other.first_alive_at) > interval '${CLONE_OVERLAP}'
     ) returning key`,
    [epoch.gatewayKey, epoch.key, beat.health.outbox.accepted_seq, now],
  );
  return clones.length > 0;
}

export async function receiveBye(sql: Sql, gateway: string, bye: MessageOf<'bye'>, now: Date): Promise<void> {
  await sql.query('update holdfast.gateways set disconnected_at = $3 where id = $1 and connection = $2', [
    gateway,
    bye.connection,
    now,
  ]);
}
