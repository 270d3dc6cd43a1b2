// `device:{id}:latest`: a device's last poll, as the database has it, for as long as its stream_buffer_ttl_sec.
import { type LatestValues, latestOfDevices } from '../history/queries/latest.ts';
import type { CacheParts } from './drift.ts';
import { type KeySnapshot, type Replacement, readKeys, replace } from './keys.ts';

function replacementOf(
  seen: KeySnapshot,
  latest: LatestValues | undefined,
  ttlSec: number | undefined,
  nowMs: number,
): Replacement {
  if (!latest || !ttlSec) return { seen, body: null };
  // Counted from the poll's arrival, so that writing it again does not prolong its life.
  const ttlMs = ttlSec * 1000 - Math.max(0, nowMs - Date.parse(latest.received_time));
  return { seen, body: ttlMs > 0 ? JSON.stringify(latest) : null, ttlMs };
}

/** Returns the ids that another writer got to first. That writer may have read earlier, so they need another turn. */
export async function writeLatest({ db, redis, clock }: CacheParts, ids: string[]): Promise<string[]> {
  const keys = await readKeys(redis, 'latest', ids);
  if (!keys) return [];
  const latest = new Map((await latestOfDevices(db, ids)).map((values) => [values.device_id, values]));
  const devices = await db.query<{ id: string; ttlSec: number }>(
    'select id, stream_buffer_ttl_sec as "ttlSec" from holdfast.devices where id = any($1::text[]) and removed_at is null',
    [ids],
  );
  const ttlsSec = new Map(devices.map(({ id, ttlSec }) => [id, ttlSec]));
  const written = await replace(
    redis,
    'latest',
    keys.map((seen) => replacementOf(seen, latest.get(seen.id), ttlsSec.get(seen.id), clock.nowMs())),
  );
  return ids.filter((_, index) => written?.[index] === false);
}
