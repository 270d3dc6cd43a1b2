// `device:{id}:latest`: a device's last poll, as the database has it, for as long as its stream_buffer_ttl_sec.
import { latestValues } from '../api/latest.ts';
import type { CacheParts } from './drift.ts';
import { look, type Replacement, replace } from './keys.ts';

/** Returns the ids that another writer got to first. That writer may have read earlier, so they need another turn. */
export async function writeLatest({ db, redis }: CacheParts, ids: string[]): Promise<string[]> {
  const keys = await look(redis, 'latest', ids);
  if (!keys) return [];
  const policies = await db.query<{ id: string; ttlSec: number }>(
    'select id, stream_buffer_ttl_sec as "ttlSec" from holdfast.devices where id = any($1::text[]) and removed_at is null',
    [ids],
  );
  const ttlSecOf = new Map(policies.map(({ id, ttlSec }) => [id, ttlSec]));
  const replacements: Replacement[] = [];
  for (const seen of keys) {
    const ttlSec = ttlSecOf.get(seen.id) ?? 0;
    const latest = ttlSec > 0 ? await latestValues(db, seen.id) : null;
    // Counted from the poll's arrival, so that writing it again does not prolong its life.
    const ttlMs = latest ? Date.parse(latest.received_time) + ttlSec * 1000 - Date.now() : 0;
    replacements.push(ttlMs > 0 ? { seen, body: JSON.stringify(latest), ttlMs } : { seen, body: null });
  }
  const written = await replace(redis, 'latest', replacements);
  return ids.filter((_, index) => written?.[index] === false);
}
