// `device:{id}:latest`: a device's last poll, as the database has it, for as long as its stream_buffer_ttl_sec.
import { LAST_POLL_SQL, type LatestValues } from '../api/latest.ts';
import type { CacheParts } from './drift.ts';
import { look, type Replacement, replace, type Seen } from './keys.ts';

type Row = Omit<LatestValues, 'event_time' | 'received_time'> & { event_time: Date; received_time: Date; ttl_sec: number };

/** What `latestValues` gives, for many devices at once: planning that query costs far more than running it. */
const LATEST_OF_DEVICES = `
  select d.id as device_id, g.id as gateway_id, e.id as epoch, last.seq, poll.event_time, poll.received_time, poll.clock, l.every_ms,
    poll.values, d.stream_buffer_ttl_sec as ttl_sec
  from holdfast.devices d
  cross join lateral (${LAST_POLL_SQL}) last
  cross join lateral (
    select event_time, received_time, clock, layout_key, json_object_agg(variable, json_build_object(
      'value', value, 'raw_value', raw_value, 'unit', unit, 'quality', quality, 'counter', counter) order by position) as values
    from holdfast.poll_values v where (v.gateway_key, v.epoch_key, v.seq) = (last.gateway_key, last.epoch_key, last.seq) group by 1, 2, 3, 4
  ) poll
  join holdfast.layouts l on l.key = poll.layout_key
  join holdfast.gateways g on g.key = last.gateway_key
  join holdfast.epochs e on e.key = last.epoch_key
  where d.id = any($1::text[]) and d.removed_at is null`;

function replacementOf(seen: Seen, row: Row | undefined): Replacement {
  if (!row) return { seen, body: null };
  const { ttl_sec, ...latest } = row;
  // Counted from the poll's arrival, so that writing it again does not prolong its life.
  const ttlMs = latest.received_time.getTime() + ttl_sec * 1000 - Date.now();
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
