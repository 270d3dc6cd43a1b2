// Readings a page at a time, by keyset: no page holds a transaction open, and a late one costs no more than the first.

import { setImmediate } from 'node:timers/promises';
import * as z from 'zod';
import { qualityName } from '../../../shared/records/quality.ts';
import type { Sql } from '../../platform/db/database.ts';
import { NotFound } from '../../platform/errors.ts';
import { gatewayKeyOf } from '../../platform/lookup.ts';
import type { Page, Paged } from '../../platform/paging.ts';
import { calibrated, type DeviceMetadata, metadataOf, type Point, resolutionAt, stateNamesOf } from './metadata.ts';

export const readingSchema = z.object({
  gateway_id: z.string(),
  device_id: z.string(),
  variable: z.string(),
  event_time: z.string(),
  value: z.number().nullable(),
  unit: z.string(),
  quality: z.string(),
  raw_value: z.number().nullable(),
  clock: z.string(),
  received_time: z.string(),
  epoch: z.string(),
  seq: z.number(),
  state: z.string().optional().describe("The name of the value's code, if its point lists it"),
  resolution: z.number().optional().describe('The step to which the value was rounded'),
  extra: z
    .boolean()
    .optional()
    .describe('True if it was kept between the regular readings, as around an alarm. Leave it out of averages'),
});
export type Reading = z.infer<typeof readingSchema>;

/** What pages are ordered by. */
type Cursor = [eventMs: number, epochKey: number, seq: number, position: number];

export const cursorSchema = z
  .string()
  .regex(/^-?1?\d{1,14}_\d{1,9}_\d{1,15}_\d{1,4}$/, 'must be the "next" of an earlier answer')
  .transform((text) => text.split('_').map(Number) as Cursor);

export interface ReadingsQuery extends Page<Cursor> {
  fromMs?: number;
  toMs?: number;
  order: 'asc' | 'desc';
}

export interface ExportQuery extends Pick<ReadingsQuery, 'fromMs' | 'toMs'> {
  gateway?: string;
  device?: string;
  variables?: string[];
}

export interface Export {
  columns: string[];
  pages: AsyncIterable<Reading[]>;
  /** The last time in the range whose readings retention has removed, if it has removed any. */
  expiredUntil: Date | null;
}

interface PollRow extends Pick<Reading, 'gateway_id' | 'device_id' | 'epoch' | 'seq' | 'clock'> {
  eventMs: number;
  receivedMs: number;
  epochKey: number;
  layout: number;
  values: (number | null)[];
  qualities: Uint8Array | null;
}

/** Small enough that writing a page holds up nothing else in the process. */
const EXPORT_PAGE_ROWS = 2000;
/** Beyond any time that ingest stores. */
const ANY_TIME_MS = 2e14;

/** Bounded in time on both sides, so that no plan reads more than a page. */
function pollsSql(order: 'asc' | 'desc'): string {
  const [from, beyond, until] = order === 'asc' ? ['>=', '>', '<='] : ['<=', '<', '>='];
  const [bound, steps] = order === 'asc' ? ['holdfast.from_ms($3)', '$6::integer'] : ['holdfast.from_ms($2)', '-$6::integer'];
  // A cursor from another query may lie outside the range.
  const start = 'holdfast.from_ms(least(greatest($5::bigint, $2), $3))';
  return `select g.id as gateway_id, d.id as device_id, e.id as epoch, p.epoch_key as "epochKey", p.seq, holdfast.clock_name(p.corrected) as clock,
      holdfast.to_ms(p.event_time) as "eventMs", holdfast.to_ms(p.received_time) as "receivedMs",
      p.layout_key as layout, coalesce(to_json(p.doubles), to_json(p.singles)) as values, p.qualities
    from (
      select * from holdfast.polls
      where device_key = $1 and event_time >= holdfast.from_ms($2) and event_time < holdfast.from_ms($3) and layout_key = any($4::integer[])
        and event_time ${from} holdfast.from_ms($5) and (event_time ${beyond} holdfast.from_ms($5) or (epoch_key, seq) ${from} ($7, $8))
        and event_time ${until} (select coalesce(holdfast.time_of_poll($1, $4, ${start}, ${bound}, ${steps}), ${bound}))
      order by event_time ${order}, epoch_key ${order}, seq ${order} limit $6
    ) p
    join holdfast.gateways g on g.key = p.gateway_key join holdfast.epochs e on e.key = p.epoch_key join holdfast.devices d on d.key = p.device_key
    order by p.event_time ${order}, p.epoch_key ${order}, p.seq ${order}`;
}

/** Ordered by event time, then stream order. The values of one poll keep the order of its points. */
export async function pageOfReadings(sql: Sql, metadata: DeviceMetadata, query: ReadingsQuery): Promise<Paged<Reading, Cursor>> {
  const { deviceKey, points, ratios } = metadata;
  const stateNames = await stateNamesOf(sql, metadata);
  const { fromMs = -ANY_TIME_MS, toMs = ANY_TIME_MS, limit, order } = query;
  const byLayout = new Map<number, Point[]>(points.map(({ layout }) => [layout, []]));
  for (const point of points) byLayout.get(point.layout)?.push(point);
  const narrowest = Math.min(limit, ...Array.from(byLayout.values(), ({ length }) => length));
  const [afterMs, afterEpoch, afterSeq, afterPosition] = query.cursor ?? [order === 'asc' ? fromMs : toMs, 0, 0, 0];
  // Two more polls than fill the page: the one that the cursor is in, and one to show that there is a next page.
  const pollCount = Math.ceil(limit / narrowest) + 2;
  const values = [deviceKey, fromMs, toMs, [...byLayout.keys()], afterMs, pollCount, afterEpoch, afterSeq];
  const readings: Reading[] = [];
  let last: Cursor | null = null;
  for (const poll of await sql.query<PollRow>(pollsSql(order), values)) {
    const { gateway_id, device_id, epoch, seq, clock, eventMs, epochKey } = poll;
    const [event_time, received_time] = [new Date(eventMs).toISOString(), new Date(poll.receivedMs).toISOString()];
    for (const point of byLayout.get(poll.layout) ?? []) {
      const { variable, unit, position } = point;
      if (epochKey === afterEpoch && seq === afterSeq && position <= afterPosition) continue;
      if (readings.length === limit) return { items: readings, next: last };
      const raw_value = poll.values[position - 1] ?? null;
      const value = raw_value === null ? null : calibrated(raw_value, point, ratios, eventMs);
      const quality = value === null && raw_value !== null ? 'uncalibrated' : qualityName(poll.qualities?.[position - 1] ?? 0);
      const state = point.states && value !== null ? stateNames.get(point.states)?.[value] : undefined;
      const resolution = resolutionAt(point, ratios, eventMs);
      readings.push({
        gateway_id,
        device_id,
        variable,
        event_time,
        value: Number.isFinite(value) ? value : null,
        unit,
        quality,
        raw_value,
        clock,
        received_time,
        epoch,
        seq,
        ...(state && { state }),
        ...(resolution && { resolution }),
        ...(point.extra && { extra: true }),
      });
      last = [eventMs, epochKey, seq, position];
    }
  }
  return { items: readings, next: null };
}

async function* pagesOf(sql: Sql, devices: string[], { fromMs, toMs, variables }: ExportQuery): AsyncIterable<Reading[]> {
  for (const device of devices) {
    const all = await metadataOf(sql, device);
    const metadata = { ...all, points: all.points.filter(({ variable }) => variables?.includes(variable) ?? true) };
    if (metadata.points.length === 0) continue;
    const pageAfter = (cursor?: Cursor): ReturnType<typeof pageOfReadings> =>
      pageOfReadings(sql, metadata, { fromMs, toMs, limit: EXPORT_PAGE_ROWS, order: 'asc', cursor });
    let page = await pageAfter();
    while (page.next) {
      // The database reads the next page while this one is written. Its failure is met below, unless the reader has left.
      const coming = pageAfter(page.next);
      coming.catch(() => {});
      await setImmediate();
      yield page.items;
      page = await coming;
    }
    yield page.items;
  }
}

/** Device by device. A name that is not known is refused here, before anything has been written. */
export async function readingsToExport(sql: Sql, query: ExportQuery): Promise<Export> {
  const gatewayKey = query.gateway === undefined ? null : await gatewayKeyOf(sql, query.gateway);
  if (query.device !== undefined) await metadataOf(sql, query.device, query.variables);
  const chosen = '($1::integer is null or d.gateway_key = $1) and ($2::text is null or d.id = $2)';
  const filter = [gatewayKey, query.device ?? null];
  const points = `select lp.states, lp.resolution, l.poll_every_ms from holdfast.devices d join holdfast.device_layouts l on l.device_key = d.key
    join holdfast.layout_points lp on lp.layout_key = l.key where ${chosen}`;
  const [unknown] = await sql.query<{ name: string }>(
    `select name from unnest($3::text[]) as given (name) where not exists (${points} and lp.variable = given.name)`,
    [...filter, query.variables ?? []],
  );
  if (unknown) throw new NotFound(`None of those devices has a variable ${unknown.name}.`);
  const devices = await sql.query<{ id: string }>(`select id from holdfast.devices d where ${chosen} order by id`, filter);
  const [used] = await sql.query<Record<string, boolean>>(
    `select count(states) > 0 as state, count(resolution) > 0 as resolution, count(poll_every_ms) > 0 as extra
     from (${points} and ($3::text[] is null or lp.variable = any($3))) points`,
    [...filter, query.variables ?? null],
  );
  const [expired] = await sql.query<{ until: Date | null }>(
    `select max(least(last_time, holdfast.from_ms($4))) as until from holdfast.devices d cross join lateral (
       select last_time from holdfast.rollups
       where device_key = d.key and hourly and sealed and start >= holdfast.hour_of(holdfast.from_ms($3)) and start < holdfast.from_ms($4)
         and last_time >= holdfast.from_ms($3) and first_time < holdfast.from_ms($4)
       order by start desc limit 1
     ) newest where ${chosen}`,
    [...filter, query.fromMs ?? 0, query.toMs ?? ANY_TIME_MS],
  );
  const ids = devices.map(({ id }) => id);
  // An export of plain measurements has no empty columns.
  return {
    columns: readingSchema.keyof().options.filter((name) => used?.[name] ?? true),
    pages: pagesOf(sql, ids, query),
    expiredUntil: expired?.until ?? null,
  };
}
