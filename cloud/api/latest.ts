import * as z from 'zod';
import type { Sql } from '../db/database.ts';

const latestValueSchema = z.object({
  value: z.number().nullable(),
  raw_value: z.number().nullable(),
  unit: z.string(),
  quality: z.string(),
  counter: z.boolean(),
});

export const latestValuesSchema = z.object({
  device_id: z.string(),
  gateway_id: z.string(),
  epoch: z.string(),
  seq: z.number(),
  event_time: z.string(),
  received_time: z.string(),
  clock: z.enum(['synced', 'corrected', 'unsynced']),
  every_ms: z.number(),
  values: z.record(z.string(), latestValueSchema).describe("By variable, in the order of the device's points"),
});

export type LatestValue = z.infer<typeof latestValueSchema>;
export type LatestValues = z.infer<typeof latestValuesSchema>;

/** How far back from the end of a gateway's stream a device's last poll is looked for. */
const STREAM_TAIL_POLLS = 5000;

/**
 * SQL: the last poll, in stream order, of the device `d`. No index gives it, so it is the furthest of a few quick finds:
 * a device that is polled is near the end of its stream, and one that no longer is has its last poll at its latest time.
 */
export const LAST_POLL_SQL = `select * from (
    (select * from (
       select gateway_key, epoch_key, seq, device_key, event_time from holdfast.polls
       where gateway_key = d.gateway_key and epoch_key <= d.layout_place[1] order by epoch_key desc, seq desc limit ${STREAM_TAIL_POLLS}
     ) tail where device_key = d.key limit 1)
    union all
    (select gateway_key, epoch_key, seq, device_key, event_time from holdfast.polls where device_key = d.key order by event_time desc limit 1)
    union all
    (select gateway_key, epoch_key, seq, device_key, event_time from holdfast.polls
     where device_key = d.key and corrected is not false and event_time <= received_time + interval '1 minute' order by event_time desc limit 1)
  ) found order by epoch_key desc, seq desc limit 1`;

type Row = LatestValue &
  Omit<LatestValues, 'values' | 'event_time' | 'received_time'> & { variable: string; event_time: Date; received_time: Date };

/** The device's last poll in stream order, which neither a backlog nor a wrong clock can displace. Null if it has none. */
export async function latestValues(sql: Sql, deviceId: string): Promise<LatestValues | null> {
  const rows = await sql.query<Row>(
    `select d.id as device_id, g.id as gateway_id, e.id as epoch, v.seq, v.event_time, v.received_time, v.clock, l.every_ms,
       v.variable, v.value, v.raw_value, v.unit, v.quality, v.counter
     from holdfast.devices d
     cross join lateral (${LAST_POLL_SQL}) last
     cross join lateral (
       select * from holdfast.poll_values v where (v.gateway_key, v.epoch_key, v.seq) = (last.gateway_key, last.epoch_key, last.seq) offset 0
     ) v
     join holdfast.layouts l on l.key = v.layout_key
     join holdfast.gateways g on g.key = v.gateway_key
     join holdfast.epochs e on e.key = v.epoch_key
     where d.id = $1 order by v.position`,
    [deviceId],
  );
  if (!rows[0]) return null;
  const { device_id, gateway_id, epoch, seq, event_time, received_time, clock, every_ms } = rows[0];
  return {
    device_id,
    gateway_id,
    epoch,
    seq,
    event_time: event_time.toISOString(),
    received_time: received_time.toISOString(),
    clock,
    every_ms,
    values: Object.fromEntries(
      rows.map(({ variable, value, raw_value, unit, quality, counter }) => [
        variable,
        { value, raw_value, unit, quality, counter },
      ]),
    ),
  };
}
