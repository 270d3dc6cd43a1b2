// A chart's worth of a device's history: from rollups where they are fresh and fine enough, and otherwise from polls.
import * as z from 'zod';
import { UsageError } from '../../../shared/errors.ts';
import { type Range, union } from '../../../shared/ranges.ts';
import type { Sql } from '../../platform/db/database.ts';
import { parseMultirange } from '../../platform/db/multirange.ts';
import { formatHours, type Hours, hourAt, staleHours } from '../rollups/stale.ts';
import { HOUR_MS, POINTS_PER_ROW } from '../rollups/summarise.ts';
import {
  bySeries,
  calibrated,
  type DeviceMetadata,
  formatCuts,
  formatWanted,
  metadataOf,
  type Point,
  ratioChangesOf,
  rawValue,
  wantedIn,
} from './metadata.ts';

const column = z.array(z.number().nullable());

export const seriesSchema = z.object({
  device_id: z.string(),
  from: z.string().describe('The range asked for, widened to whole buckets'),
  to: z.string(),
  step_ms: z.number().describe('The width of a bucket'),
  times_ms: z.array(z.number()).describe('The start of each bucket that has polls, and one entry for each gap'),
  series: z
    .array(z.object({ variable: z.string(), unit: z.string(), min: column, max: column, mean: column }))
    .describe(
      'Each array follows times_ms. Null is a gap: draw no line across it. A variable whose unit was changed appears once for each',
    ),
});
export type Series = z.infer<typeof seriesSchema>;

export interface SeriesQuery {
  fromMs: number;
  toMs: number;
  variables?: string[];
  points: number;
}

/** The values of one point in one bucket, under one ratio. */
interface Cell {
  bucketMs: number;
  index: number;
  firstMs: number;
  lastMs: number;
  count: number;
  low: number;
  high: number;
  sum: number;
}

/** The hours in which a layout has rollups. */
interface Rolled {
  layout: number;
  width: number;
  sealed: boolean;
  hours: Hours;
}

export const MAX_VARIABLES = 32;
const DAY_MS = 24 * HOUR_MS;
const STEPS_MS = [
  ...[1, 10, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * 1000, count * 60_000]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR_MS),
].sort((a, b) => a - b);
/** Buckets are widened until an answer needs about this many values read, or fewer. */
const VALUES_READ = 120_000;

async function rolledLayouts(sql: Sql, deviceKey: number, { fromMs, toMs }: SeriesQuery): Promise<Rolled[]> {
  const rows = await sql.query<Omit<Rolled, 'hours'> & { hours: string }>(
    `select layout_key as layout, sealed, (select width from holdfast.layouts where key = layout_key) as width,
       range_agg(int8range(holdfast.to_ms(start) / ${HOUR_MS}, holdfast.to_ms(start) / ${HOUR_MS} + 1))::text as hours
     from holdfast.rollups
     where device_key = $1 and hourly and start >= holdfast.hour_of(holdfast.from_ms($2)) and start < holdfast.from_ms($3) group by 1, 2`,
    [deviceKey, fromMs, toMs],
  );
  return rows.map((row) => ({ ...row, hours: parseMultirange(row.hours) }));
}

/** The step, and the hours whose rollups are too coarse for it. */
async function chooseStep(
  sql: Sql,
  { deviceKey, points }: DeviceMetadata,
  query: SeriesQuery,
): Promise<{ stepMs: number; coarse: Range[] }> {
  const { fromMs, toMs } = query;
  const leastMs = (toMs - fromMs) / query.points;
  const steps = [...STEPS_MS.filter((stepMs) => stepMs >= leastMs), Math.ceil(leastMs / DAY_MS) * DAY_MS];
  const rolled = (steps[0] as number) < HOUR_MS ? await rolledLayouts(sql, deviceKey, query) : [];
  const needs = (stepMs: number): { values: number; coarse: Range[] } => {
    const need = { values: 0, coarse: [] as Range[] };
    for (const { layout, width, sealed, hours } of rolled) {
      const wanted = points.filter((point) => point.layout === layout);
      if (!wanted[0]) continue;
      const { fineMs, everyMs } = wanted[0];
      const fits = fineMs !== null && stepMs % fineMs === 0;
      const spanMs = hours.reduce(
        (sum, [first, last]) => sum + Math.min((last + 1) * HOUR_MS, toMs) - Math.max(first * HOUR_MS, fromMs),
        0,
      );
      // The other points of a wide layout have to be read past.
      const perRow = wanted.length + Math.floor(width / POINTS_PER_ROW);
      need.values += sealed && !fits ? Number.POSITIVE_INFINITY : (spanMs / (fits ? fineMs : everyMs)) * perRow;
      if (!fits) need.coarse = need.coarse.concat(hours);
    }
    return need;
  };
  const stepMs = steps.find((step) => step >= HOUR_MS || needs(step).values <= VALUES_READ) as number;
  return { stepMs, coarse: stepMs >= HOUR_MS ? [] : needs(stepMs).coarse };
}

// $5 is the time that is read from polls. A sealed rollup that a ratio starts within is kept apart from its neighbours, by the
// ratios at both its ends.
const CELLS = `
  with wanted as not materialized (
    select * from ${wantedIn('$6')}
  ), polled as (
    select *, date_bin($2::bigint * interval '1 millisecond', event_time, 'epoch') as bucket, width_bucket(event_time, $7::text::timestamptz[]) as piece
    from holdfast.unpacked_polls($1, $5::text::tstzmultirange) offset 0
  ), usable as (
    select bucket, piece, event_time, index, case when holdfast.is_usable(value, qualities, position) then value end as value
    from (select *, coalesce(doubles[position], singles[position]) as value from polled join wanted using (layout_key)) unfolded offset 0
  ), cells as (
    select bucket, index, min(event_time) as first_time, max(event_time) as last_time,
      count(value) as count, min(value) as low, max(value) as high, sum(value) as sum
    from usable group by bucket, index, piece
    union all
    select date_bin($2::bigint * interval '1 millisecond', start, 'epoch'), index, min(first_time), max(last_time), sum(counts[position]),
      min(lows[position]) filter (where counts[position] > 0), max(highs[position]) filter (where counts[position] > 0), sum(sums[position])
    from holdfast.rollups join wanted using (layout_key)
    where device_key = $1 and hourly = ($2 >= ${HOUR_MS}) and start >= holdfast.from_ms($3) and start < holdfast.from_ms($4)
      and counts[position] is not null and (sealed or not $5::text::tstzmultirange @> start)
    group by 1, 2, width_bucket(first_time, $7::text::timestamptz[]), width_bucket(last_time, $7::text::timestamptz[])
  )
  select holdfast.to_ms(bucket) as "bucketMs", index, holdfast.to_ms(first_time) as "firstMs", holdfast.to_ms(last_time) as "lastMs",
    count, low, high, sum
  from cells order by bucket`;

/** Each bucket's index in the arrays. A gap gets an index of its own, where every value stays null. */
function indexBuckets(cells: Cell[], points: Point[], stepMs: number): { times: number[]; indexes: Map<number, number> } {
  const buckets = new Map<number, { firstMs: number; overdueMs: number }>();
  for (const { bucketMs, index, firstMs, lastMs } of cells) {
    const overdueMs = lastMs + Math.max(stepMs, (points[index] as Point).reachMs);
    const known = buckets.get(bucketMs) ?? { firstMs, overdueMs };
    buckets.set(bucketMs, { firstMs: Math.min(known.firstMs, firstMs), overdueMs: Math.max(known.overdueMs, overdueMs) });
  }
  const times: number[] = [];
  const indexes = new Map<number, number>();
  let dueByMs = Number.POSITIVE_INFINITY;
  for (const [bucketMs, { firstMs, overdueMs }] of buckets) {
    if (firstMs > dueByMs) times.push(((times.at(-1) as number) + bucketMs) / 2);
    indexes.set(bucketMs, times.push(bucketMs) - 1);
    dueByMs = overdueMs;
  }
  return { times, indexes };
}

function assemble(cells: Cell[], { points, ratios }: DeviceMetadata, stepMs: number): Pick<Series, 'times_ms' | 'series'> {
  const { times, indexes } = indexBuckets(cells, points, stepMs);
  const empty = (): (number | null)[] => times.map(() => null);
  const lines = bySeries(points).map((group) => ({
    group,
    min: empty(),
    max: empty(),
    mean: empty(),
    counts: times.map(() => 0),
  }));
  const lineOf = points.map((point) => lines.find(({ group }) => group.includes(point)) as (typeof lines)[number]);
  for (const cell of cells) {
    const point = points[cell.index] as Point;
    // Its polls have expired, so there is no telling which values came before the new ratio.
    const isMixed = ratioChangesOf(point, ratios).some((ms) => ms > cell.firstMs && ms <= cell.lastMs);
    if (cell.count === 0 || isMixed) continue;
    const [low, high, mean] = [cell.low, cell.high, cell.sum / cell.count].map((stored) =>
      calibrated(rawValue(stored, point), point, ratios, cell.firstMs),
    );
    if (low == null || high == null || mean == null) continue;
    const line = lineOf[cell.index] as (typeof lines)[number];
    const at = indexes.get(cell.bucketMs) as number;
    const count = (line.counts[at] as number) + cell.count;
    const meanSoFar = line.mean[at] ?? mean;
    const min = Math.min(line.min[at] ?? low, low);
    const max = Math.max(line.max[at] ?? high, high);
    line.counts[at] = count;
    line.min[at] = min;
    line.max[at] = max;
    line.mean[at] = Math.max(min, Math.min(max, Number((meanSoFar + ((mean - meanSoFar) * cell.count) / count).toPrecision(12))));
  }
  const series = lines
    .filter(({ group, counts }) => group[0]?.current || counts.some(Boolean))
    .map(({ group, min, max, mean }) => ({
      variable: (group[0] as Point).variable,
      unit: (group[0] as Point).unit,
      min,
      max,
      mean,
    }));
  return { times_ms: times, series };
}

export async function seriesOf(sql: Sql, deviceId: string, query: SeriesQuery): Promise<Series> {
  const metadata = await metadataOf(sql, deviceId, query.variables);
  const { deviceKey, points, ratios } = metadata;
  if (new Set(points.map(({ variable }) => variable)).size > MAX_VARIABLES) {
    throw new UsageError(`Device ${deviceId} has over ${MAX_VARIABLES} variables. Name those you want in "variable".`);
  }
  // In this order, so that an hour which is rolled up meanwhile is seen by one or the other.
  const stale = await staleHours(sql, deviceKey);
  const { stepMs, coarse } = await chooseStep(sql, metadata, query);
  const [fromMs, toMs] = [Math.floor(query.fromMs / stepMs) * stepMs, Math.ceil(query.toMs / stepMs) * stepMs];
  const ratioHours = points.flatMap((point) => ratioChangesOf(point, ratios).filter((ms) => ms % HOUR_MS !== 0)).map(hourAt);
  const polled = formatHours(union(stale, [...coarse, ...ratioHours]), fromMs, toMs);
  const cells = await sql.query<Cell>(CELLS, [deviceKey, stepMs, fromMs, toMs, polled, formatWanted(points), formatCuts(ratios)]);
  const [from, to] = [new Date(fromMs).toISOString(), new Date(toMs).toISOString()];
  return { device_id: deviceId, from, to, step_ms: stepMs, ...assemble(cells, metadata, stepMs) };
}
