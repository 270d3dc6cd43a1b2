// Admits gateways to the embedded broker, and ends a connection as soon as the token it came with no longer holds.

import { hashToken } from '../../shared/secrets.ts';
import type { Database } from '../platform/db/database.ts';
import type { GatewayLink } from '../platform/feature.ts';
import { onNotice } from '../platform/notices.ts';
import { startQueueWorker } from '../platform/workers/queue.ts';
import type { Workers } from '../platform/workers/workers.ts';

type Authenticate = (gateway: string, token: string) => Promise<boolean>;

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
      if (gateways.reaches(id)) workers.log.info(`Disconnecting ${id}: its token was revoked or rotated`);
      gateways.disconnect(id);
      admitted.delete(id);
    }
  }

  const checks = startQueueWorker({ what: 'check tokens', workers, idsPerStep: GATEWAYS_PER_STEP, work: endOutdated });
  onNotice(db, 'tokenChanged', (gateway) => {
    notices++;
    for (const id of gateway === null ? admitted.keys() : [gateway]) if (admitted.has(id)) checks.add(id);
  });

  return async (gateway, token) => {
    const [noticesBefore, hash] = [notices, hashToken(token).toString('hex')];
    if ((await validHashes([gateway])).get(gateway) !== hash) return false;
    admitted.set(gateway, (admitted.get(gateway) ?? new Set<string>()).add(hash));
    // A revocation may have overtaken that answer.
    if (notices !== noticesBefore) checks.add(gateway);
    return true;
  };
}
