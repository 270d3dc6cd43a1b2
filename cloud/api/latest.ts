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

type Row = LatestValue &
  Omit<LatestValues, 'values' | 'event_time' | 'received_time'> & { variable: string; event_time: Date; received_time: Date };

/** The device's last poll in stream order, which neither a backlog nor a wrong clock can displace. Null if it has none. */
export async function latestValues(sql: Sql, deviceId: string): Promise<LatestValues | null> {
  const rows = await sql.query<Row>('select * from latest_readings where device_id = $1 order by position', [deviceId]);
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
