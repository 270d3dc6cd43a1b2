// Redis keys of devices, and the one way they are written: read the key, then read the database, then write only if nothing moved.
// What was read is then at least as new as what it replaces, however slow the reader and whatever a restore did to versions.
import { randomUUID } from 'node:crypto';
import type { ChainableCommander } from 'ioredis';
import { deviceIdSchema } from '../../shared/ids.ts';
import type { GuardedRedis } from '../platform/redis.ts';

export type KeyKind = 'detail' | 'latest';

/** A key as it was before the database was read. */
export interface KeySnapshot {
  id: string;
  body: Buffer | null;
  fence: Buffer | null;
}

export interface Replacement {
  seen: KeySnapshot;
  /** Null deletes the key. */
  body: string | null;
  /** Without it, the key expires when it would have. */
  ttlMs?: number;
}

/** Far longer than any query is allowed to take. */
const FENCE_TTL_MS = 300_000;
const KEYS_PER_SCAN = 500;

const REPLACE_IF_UNMOVED = `
local held = redis.call('MGET', KEYS[1], KEYS[2])
if (held[1] or '') ~= ARGV[1] or (held[2] or '') ~= ARGV[2] then return 0 end
if ARGV[3] == '' then redis.call('DEL', KEYS[1])
elseif ARGV[4] == '' then redis.call('SET', KEYS[1], ARGV[3], 'KEEPTTL')
else redis.call('SET', KEYS[1], ARGV[3], 'PX', ARGV[4]) end
return 1`;

export const keyOf = (kind: KeyKind, id: string): string => `device:${id}:${kind}`;
/** Changes with each invalidation, so that a reader can tell "still absent" from "deleted since I looked". */
const fenceOf = (id: string): string => `holdfast:fence:${id}`;

export async function resultsOf(pipeline: ChainableCommander): Promise<unknown[]> {
  return ((await pipeline.exec()) ?? []).map(([error, result]) => {
    if (error) throw error;
    return result;
  });
}

/** Undefined when Redis is away. A key of another type looks absent. */
export function readKeys(
  redis: GuardedRedis,
  kind: KeyKind,
  ids: string[],
): Promise<(KeySnapshot & { ttlMs: number })[] | undefined> {
  return redis.run(async (client) => {
    const pipeline = client.pipeline();
    for (const id of ids) pipeline.mgetBuffer(keyOf(kind, id), fenceOf(id)).pttl(keyOf(kind, id));
    const results = await resultsOf(pipeline);
    return ids.map((id, index) => {
      const [body, fence] = results[2 * index] as [Buffer | null, Buffer | null];
      return { id, body, fence, ttlMs: results[2 * index + 1] as number };
    });
  });
}

/** Says for each whether it was written. Undefined when Redis is away. */
export async function replace(redis: GuardedRedis, kind: KeyKind, replacements: Replacement[]): Promise<boolean[] | undefined> {
  if (replacements.length === 0) return [];
  return redis.run(async (client) => {
    const pipeline = client.pipeline();
    for (const { seen, body, ttlMs } of replacements) {
      pipeline.eval(
        REPLACE_IF_UNMOVED,
        2,
        keyOf(kind, seen.id),
        fenceOf(seen.id),
        seen.body ?? '',
        seen.fence ?? '',
        body ?? '',
        ttlMs ?? '',
      );
    }
    return (await resultsOf(pipeline)).map(Boolean);
  });
}

/** After a commit: deletes the detail keys, and voids every write that is under way. Returns whether Redis took it. */
export async function invalidate(redis: GuardedRedis, ids: string[]): Promise<boolean> {
  const results = await redis.run((client) => {
    const pipeline = client.pipeline();
    for (const id of ids) pipeline.set(fenceOf(id), randomUUID(), 'PX', FENCE_TTL_MS).del(keyOf('detail', id));
    return resultsOf(pipeline);
  });
  return results !== undefined;
}

/** Visits the ids that have a key of this kind, for as long as `visit` gives true. Returns whether it reached the end. */
export async function scan(
  redis: GuardedRedis,
  kind: KeyKind,
  visit: (ids: string[]) => boolean | Promise<boolean>,
): Promise<boolean> {
  let cursor = '0';
  do {
    const page = await redis.run((client) => client.scan(cursor, 'MATCH', keyOf(kind, '*'), 'COUNT', KEYS_PER_SCAN));
    if (!page) return false;
    const ids = page[1]
      .map((key) => key.slice('device:'.length, -kind.length - 1))
      .filter((id) => deviceIdSchema.safeParse(id).success);
    if (ids.length > 0 && !(await visit(ids))) return false;
    cursor = page[0];
  } while (cursor !== '0');
  return true;
}
