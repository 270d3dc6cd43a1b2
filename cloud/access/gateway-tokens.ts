// Admits gateways to the embedded broker, and ends a connection as soon as the token it came with no longer holds.

import { messageOf } from '../../shared/errors.ts';
import { hashToken } from '../../shared/secrets.ts';
import type { Database } from '../platform/db/database.ts';
import type { GatewayLink } from '../platform/feature.ts';
import { onNotice } from '../platform/notices.ts';
import { startQueueWorker } from '../platform/workers/queue.ts';
import type { Workers } from '../platform/workers/workers.ts';
import { noteFirstUse, noteRefusal } from './token-use.ts';

export type Authenticate = (gateway: string, token: string) => Promise<boolean>;

const GATEWAYS_PER_STEP = 1000;

export function watchTokens(db: Database, gateways: GatewayLink, workers: Workers): Authenticate {
  /** By gateway, the hashes of the tokens that its connections were admitted with. */
  const admitted = new Map<string, Set<string>>();
  let notices = 0;

  async function validHashes(ids: string[]): Promise<Map<string, string>> {
    const rows = await db.query<{ id: string; hash: string }>(
      `select id, encode(token_hash, 'hex') as hash from holdfast.gateways where id = any($1::text[]) and revoked_at is null`,
      [ids],
    );
    return new Map(rows.map(({ id, hash }) => [id, hash]));
  }

  async function endOutdated(ids: string[]): Promise<void> {
    const valid = await validHashes(ids);
    for (const id of ids) {
      if ([...(admitted.get(id) ?? [])].every((hash) => hash === valid.get(id))) continue;
      if (gateways.reaches(id)) workers.log.info(`Disconnecting ${id}: its token was revoked or replaced`);
      gateways.disconnect(id);
      admitted.delete(id);
    }
  }

  const checks = startQueueWorker({ what: 'check tokens', workers, idsPerStep: GATEWAYS_PER_STEP, work: endOutdated });
  onNotice(db, 'tokenChanged', (gateway) => {
    notices++;
    for (const id of gateway === null ? admitted.keys() : [gateway]) if (admitted.has(id)) checks.add(id);
  });

  function cannotNote(error: unknown): void {
    workers.log.warn(`Cannot note the use of a token: ${messageOf(error)}`, { kind: 'note token' });
  }

  async function holds(gateway: string, hash: Buffer): Promise<boolean> {
    const [row] = await db.query<{ isNext: boolean; isUsed: boolean }>(
      `select token_hash <> $2 as "isNext", token_used_at is not null as "isUsed" from holdfast.gateways
       where id = $1 and revoked_at is null and $2 in (token_hash, next_token_hash)`,
      [gateway, hash],
    );
    if (!row) return false;
    if (!row.isNext) {
      // A database that takes no writes must not keep the gateway out.
      if (!row.isUsed) await noteFirstUse(db, gateway, hash, false).catch(cannotNote);
      return true;
    }
    if (!(await noteFirstUse(db, gateway, hash, false))) return false;
    // Now, or the notice of this renewal would end the new connection together with the old.
    gateways.disconnect(gateway);
    admitted.delete(gateway);
    return true;
  }

  return async (gateway, token) => {
    const [noticesBefore, hash] = [notices, hashToken(token)];
    if (!(await holds(gateway, hash))) {
      await noteRefusal(db, gateway, hash).catch(cannotNote);
      return false;
    }
    admitted.set(gateway, (admitted.get(gateway) ?? new Set<string>()).add(hash.toString('hex')));
    // A revocation may have overtaken that answer.
    if (notices !== noticesBefore) checks.add(gateway);
    return true;
  };
}
