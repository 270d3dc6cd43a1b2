// Compares detail keys with the database, and repairs those that differ.

import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../platform/clock/clock.ts';
import type { Sql } from '../platform/db/database.ts';
import type { GuardedRedis } from '../platform/redis.ts';
import { type Detail, detailSchema, readDetails } from '../registry/detail.ts';
import { type KeySnapshot, type Replacement, readKeys, replace } from './keys.ts';
import type { CacheMetrics } from './metrics.ts';

export interface CacheParts {
  db: Sql;
  redis: GuardedRedis;
  metrics: CacheMetrics;
  clock: Clock;
}

export const DETAIL_TTL_MS = 86_400_000;
/** A key may lag a commit by this long without anything being wrong: its invalidation is on its way. */
const INVALIDATION_GRACE_MS = 1000;

/** Null for an absent key, and for one that is not this device's detail. */
export function parseDetail({ id, body }: KeySnapshot): Detail | null {
  try {
    const detail = detailSchema.parse(JSON.parse(String(body)));
    return detail.device_id === id ? detail : null;
  } catch {
    return null;
  }
}

/** Without the fields that move while the device stays the same. */
function withoutTimes(detail: Detail): object {
  return { ...detail, last_data_at: null, cache_meta: { ...detail.cache_meta, rebuilt_at: null } };
}

function repairOf(
  seen: KeySnapshot & { ttlMs: number },
  stored: Detail | undefined,
  { metrics, clock }: CacheParts,
): (Replacement & { count(): void }) | null {
  const cached = parseDetail(seen);
  if (!stored) return { seen, body: null, count: () => metrics.invalidations.inc() };
  const body = JSON.stringify(stored);
  if (cached && seen.ttlMs > 0 && isDeepStrictEqual(withoutTimes(cached), withoutTimes(stored))) {
    return cached.last_data_at === stored.last_data_at ? null : { seen, body, count(): void {} };
  }
  // A ratio that has just started shows in updated_at a moment before the version follows.
  const isOlder =
    cached !== null && (cached.cache_meta.version < stored.cache_meta.version || cached.updated_at < stored.updated_at);
  function count(): void {
    metrics.rebuilds.inc();
    if (isOlder && Math.abs(clock.nowMs() - Date.parse(stored?.updated_at ?? '')) < INVALIDATION_GRACE_MS) return;
    metrics.drifts.inc();
    if (isOlder) metrics.staleAfterUpdate.inc();
  }
  return { seen, body, ttlMs: DETAIL_TTL_MS, count };
}

/** Leaves absent keys absent, and brings `last_data_at` up to date in the rest. Returns false when Redis is away. */
export async function repairDetails(parts: CacheParts, ids: string[]): Promise<boolean> {
  const { db, redis, clock } = parts;
  const present = (await readKeys(redis, 'detail', ids))?.filter(({ body }) => body !== null);
  if (!present?.length) return present !== undefined;
  const details = await readDetails(
    db,
    present.map(({ id }) => id),
    clock.now(),
  );
  const repairs = present.flatMap((seen) => repairOf(seen, details.get(seen.id), parts) ?? []);
  const written = await replace(redis, 'detail', repairs);
  for (const [index, { count }] of repairs.entries()) if (written?.[index]) count();
  return written !== undefined;
}
