// `device:{id}:latest`: a device's last poll, as the database has it, for as long as its stream_buffer_ttl_sec.
import type { LatestValues } from '../api/latest.ts';
import type { CacheParts } from './drift.ts';
import { look, type Replacement, replace, type Seen } from './keys.ts';

type Row = Omit<LatestValues, 'event_time' | 'received_time'> & { event_time: Date; received_time: Date; ttl_sec: number | null };

/** What `latestValues` gives, for many devices at once: planning that query costs far more than running it. */
const LATEST_OF_DEVICES = `
  select device_id, gateway_id, epoch, seq, event_time, received_time, clock, every_ms,
    json_object_agg(variable, json_build_object(
      'value', value, 'raw_value', raw_value, 'unit', unit, 'quality', quality, 'counter', counter) order by position) as values,
    (select stream_buffer_ttl_sec from holdfast.devices d where d.id = device_id and d.removed_at is null) as ttl_sec
  from latest_readings where device_id = any($1::text[]) group by 1, 2, 3, 4, 5, 6, 7, 8`;

function replacementOf(seen: Seen, row: Row | undefined): Replacement {
  if (!row?.ttl_sec) return { seen, body: null };
  const { ttl_sec: _, ...latest } = row;
  // Counted from the poll's arrival, so that writing it again does not prolong its life.
  const ttlMs = latest.received_time.getTime() + row.ttl_sec * 1000 - Date.now();
  return { seen, body: ttlMs > 0 ? JSON.stringify(latest) : null, ttlMs };
}

/** Returns the ids that another writer got to first. That writer may have read earlier, so they need another turn. */
export async function writeLatest({ db, redis }: CacheParts, ids: string[]): Promise<string[]> {
  const keys = await look(redis, 'latest', ids);
  if (!keys) return [];
  const rows = new Map((await db.query<Row>(LATEST_OF_DEVICES, [ids])).map((row) => [row.device_id, row]));
  const written = await replace(
    redis,
    'latest',
    keys.map((seen) => replacementOf(seen, rows.get(seen.id))),
  );
  return ids.filter((_, index) => written?.[index] === false);
}
