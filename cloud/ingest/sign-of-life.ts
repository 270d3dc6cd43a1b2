// A sign of life stands in for a heartbeat that would say nothing new. Where the cloud needs more, it asks for a heartbeat.
import { through, union } from '../../shared/ranges.ts';
import { type SignOfLife, tagOf } from '../../shared/wire/cadence.ts';
import type { Clock } from '../platform/clock/clock.ts';
import { AGREE_WITHIN_MS } from '../platform/clock/judge.ts';
import type { Transaction } from '../platform/db/database.ts';
import { lockEpoch } from './ledger.ts';
import { type LastHeartbeat, noteAlive } from './presence.ts';

/** An `alive` without `life` only asks for an ack. */
export interface Signed {
  epoch: string;
  life?: SignOfLife;
}

export interface SignOutcome {
  through: number;
  wantsHeartbeat: boolean;
}

export async function receiveSignOfLife(
  tx: Transaction,
  clock: Clock,
  gateway: string,
  { epoch: epochId, life }: Signed,
): Promise<SignOutcome> {
  const now = clock.now();
  // The gateway's row first, in the same order as a hello takes its locks.
  const [row] = await tx.query<{ last: LastHeartbeat | null; connection: number | null }>(
    `update holdfast.gateways set last_seen_at = $2 where id = $1
     returning last_heartbeat as last, case when disconnected_at is null then connection end as connection`,
    [gateway, now],
  );
  const epoch = await lockEpoch(tx, gateway, epochId);
  const outcome = { through: through(union(epoch.stored, epoch.lost)), wantsHeartbeat: life !== undefined };
  if (!life) return outcome;
  const { monoMs, heartbeatTag } = life;
  await noteAlive(tx, epoch.gatewayKey, { epoch: epochId, monoMs }, now);
  const last = row?.last;
  // Another heartbeat is a clone's, one that was held up, or the one that a restored database has.
  if (last?.epoch !== epochId || tagOf(last.id) !== heartbeatTag || last.connection !== row?.connection) return outcome;
  // A step of the gateway's clock would have brought a heartbeat, so it still is a witness to the time.
  const { system, firm, cloud } = last.offsets;
  clock.hear(gateway, system === null ? null : monoMs + system, firm === null ? null : monoMs + firm, last.cadence?.aliveEveryMs);
  const hasStepped = Math.abs(now.getTime() - monoMs - cloud) > AGREE_WITHIN_MS;
  return { ...outcome, wantsHeartbeat: hasStepped || clock.assurance === 'none' };
}
