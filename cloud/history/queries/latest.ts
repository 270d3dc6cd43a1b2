import * as z from 'zod';
import type { Sql } from '../../platform/db/database.ts';
import { textsOfDevices, textsSchema } from './texts.ts';

const clockSchema = z.enum(['synced', 'corrected', 'unsynced']);

const latestValueSchema = z.object({
  value: z.number().nullable(),
  raw_value: z.number().nullable(),
  unit: z.string(),
  quality: z.string(),
  counter: z.boolean(),
  state: z.string().optional().describe("The name of the value's code, if its point lists it"),
  resolution: z.number().optional().describe('The step to which it was rounded'),
  event_time: z.string().optional().describe('Only for a point that is read less often than its device: when it was read'),
  clock: clockSchema.optional().describe('Of that time'),
  every_ms: z.number().optional().describe('How often such a point is recorded'),
});

export const latestValuesSchema = z.object({
  device_id: z.string(),
  gateway_id: z.string(),
  epoch: z.string(),
  seq: z.number(),
  event_time: z.string(),
  received_time: z.string(),
  clock: clockSchema,
  every_ms: z.number().describe('How often the device is recorded'),
  poll_every_ms: z.number().optional().describe('How often it is polled, if that is more often'),
  values: z.record(z.string(), latestValueSchema).describe("By variable, in the order of the device's points, slow ones last"),
  texts: textsSchema.optional(),
});

export type LatestValues = z.infer<typeof latestValuesSchema>;

interface Row extends Omit<LatestValues, 'event_time' | 'received_time'> {
  event_time: Date;
  received_time: Date;
  slow: boolean;
}

/**
 * Each device's last poll in stream order, which neither a backlog nor a wrong clock can displace. Those with none are left out.
 * It takes many at once, since planning the query costs far more than running it.
 */
export async function latestOfDevices(sql: Sql, deviceIds: string[]): Promise<LatestValues[]> {
  const rows = await sql.query<Row>(
    `select device_id, gateway_id, epoch, seq, event_time, received_time, clock, every_ms, slow, poll_every_ms,
       json_object_agg(variable, json_build_object(
         'value', value, 'raw_value', raw_value, 'unit', unit, 'quality', quality, 'counter', counter, 'state', state,
         'resolution', resolution) order by position) as values
     from latest_readings where device_id = any($1::text[]) group by 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 order by slow, every_ms`,
    [deviceIds],
  );
  const texts = await textsOfDevices(sql, deviceIds);
  const latest = new Map<string, LatestValues>();
  for (const { slow, poll_every_ms, ...row } of rows) {
    const { device_id, clock, every_ms } = row;
    const event_time = row.event_time.toISOString();
    const entries = Object.entries(row.values).map(([variable, { state, resolution, ...value }]) => [
      variable,
      { ...value, ...(state && { state }), ...(resolution && { resolution }), ...(slow && { event_time, clock, every_ms }) },
    ]);
    const poll = latest.get(device_id) ?? {
      ...row,
      ...(poll_every_ms && { poll_every_ms }),
      event_time,
      received_time: row.received_time.toISOString(),
      values: {},
    };
    const values = { ...poll.values, ...Object.fromEntries(entries) };
    latest.set(device_id, { ...poll, values, ...(texts.has(device_id) && { texts: texts.get(device_id) }) });
  }
  return [...latest.values()];
}

export async function latestValues(sql: Sql, deviceId: string): Promise<LatestValues | null> {
  return (await latestOfDevices(sql, [deviceId]))[0] ?? null;
}
