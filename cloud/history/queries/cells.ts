// A device's history in buckets of time: from rollups where they are fresh and fine enough, and otherwise from polls.
import { countOf, type Range, union } from '../../../shared/ranges.ts';
import type { RatioHistory } from '../../../shared/records/values.ts';
import type { Sql } from '../../platform/db/database.ts';
import { parseMultirange } from '../../platform/db/multirange.ts';
import { formatHours, formatSpans, type Hours, hourAt, staleHours } from '../rollups/stale.ts';
import { HOUR_MS, POINTS_PER_ROW } from '../rollups/summarise.ts';
import {
  calibrated,
  type DeviceMetadata,
  formatCuts,
  formatWanted,
  type Point,
  ratioChangesOf,
  rawValue,
  wantedIn,
} from './metadata.ts';

export interface CellQuery {
  fromMs: number;
  toMs: number;
  /** About the most buckets wanted. */
  points: number;
  /** Whether the first and last bucket also hold their values from outside the range. */
  wholeBuckets?: boolean;
}

/** The values of one point in one bucket, under one ratio. */
export interface Cell {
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
  polls: number;
  hours: Hours;
}

const DAY_MS = 24 * HOUR_MS;
const STEPS_MS = [
  ...[1, 10, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * 1000, count * 60_000]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR_MS),
].sort((a, b) => a - b);
/** Buckets are widened until an answer needs about this many values read, or fewer. */
const VALUES_READ = 120_000;

async function rolledLayouts(sql: Sql, deviceKey: number, { fromMs, toMs }: CellQuery): Promise<Rolled[]> {
  const rows = await sql.query<Omit<Rolled, 'hours'> & { hours: string }>(
    `select layout_key as layout, sealed, (select width from holdfast.layouts where key = layout_key) as width,
       coalesce(sum(polls), 0) as polls,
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
  query: CellQuery,
): Promise<{ stepMs: number; coarse: Range[] }> {
  const { fromMs, toMs } = query;
  const leastMs = (toMs - fromMs) / query.points;
  const steps = [...STEPS_MS.filter((stepMs) => stepMs >= leastMs), Math.ceil(leastMs / DAY_MS) * DAY_MS];
  const rolled = (steps[0] as number) < HOUR_MS ? await rolledLayouts(sql, deviceKey, query) : [];
  const needs = (stepMs: number): { values: number; coarse: Range[] } => {
    const need = { values: 0, coarse: [] as Range[] };
    for (const { layout, width, sealed, polls, hours } of rolled) {
      const wanted = points.filter((point) => point.layout === layout);
      if (!wanted[0]) continue;
      const { fineMs, everyMs, extra } = wanted[0];
      const fits = fineMs !== null && stepMs % fineMs === 0;
      const spanMs = hours.reduce(
        (sum, [first, last]) => sum + Math.min((last + 1) * HOUR_MS, toMs) - Math.max(first * HOUR_MS, fromMs),
        0,
      );
      // The other points of a wide layout have to be read past.
      const perRow = wanted.length + Math.floor(width / POINTS_PER_ROW);
      const rows = fits ? spanMs / fineMs : extra ? polls * Math.min(1, spanMs / (countOf(hours) * HOUR_MS)) : spanMs / everyMs;
      need.values += sealed && !fits ? Number.POSITIVE_INFINITY : rows * perRow;
      if (!fits) need.coarse = need.coarse.concat(hours);
    }
    return need;
  };
  const stepMs = steps.find((step) => step >= HOUR_MS || needs(step).values <= VALUES_READ) as number;
  return { stepMs, coarse: stepMs >= HOUR_MS ? [] : needs(stepMs).coarse };
}

// $5 and $8 are the time that is read from polls. A sealed rollup that a ratio starts within is kept apart from its neighbours, by the
// ratios at both its ends.
const CELLS = `
  with wanted as not materialized (
    select * from ${wantedIn('$6')}
  ), polled as (
    select *, date_bin($2::bigint * interval '1 millisecond', event_time, 'epoch') as bucket, width_bucket(event_time, $7::text::timestamptz[]) as piece
    from holdfast.unpacked_polls($1, $5::text::tstzmultirange + $8::text::tstzmultirange) offset 0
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
    where device_key = $1 and hourly = ($2 >= ${HOUR_MS}) and start >= holdfast.hour_of(holdfast.from_ms($3)) and start < holdfast.from_ms($4)
      and counts[position] is not null and case
        when sealed then first_time >= holdfast.from_ms($3) and last_time < holdfast.from_ms($4)
        else start >= holdfast.from_ms($9) and start < holdfast.from_ms($10) and not $5::text::tstzmultirange @> start end
    group by 1, 2, width_bucket(first_time, $7::text::timestamptz[]), width_bucket(last_time, $7::text::timestamptz[])
  )
  select holdfast.to_ms(bucket) as "bucketMs", index, holdfast.to_ms(first_time) as "firstMs", holdfast.to_ms(last_time) as "lastMs",
    count, low, high, sum
  from cells order by bucket`;

export function widened({ fromMs, toMs }: Pick<CellQuery, 'fromMs' | 'toMs'>, stepMs: number): { fromMs: number; toMs: number } {
  return { fromMs: Math.floor(fromMs / stepMs) * stepMs, toMs: Math.ceil(toMs / stepMs) * stepMs };
}

export async function cellsOf(sql: Sql, metadata: DeviceMetadata, query: CellQuery): Promise<{ stepMs: number; cells: Cell[] }> {
  const { deviceKey, points, ratios } = metadata;
  // In this order, so that an hour which is rolled up meanwhile is seen by one or the other.
  const stale = await staleHours(sql, deviceKey);
  const { stepMs, coarse } = await chooseStep(sql, metadata, query);
  const { fromMs, toMs } = query.wholeBuckets ? widened(query, stepMs) : query;
  // No rollup is wider than this, so those between two of its multiples lie within the range. The ends are read from polls.
  const edgeMs = Math.min(stepMs, HOUR_MS);
  const innerFromMs = Math.min(toMs, Math.ceil(fromMs / edgeMs) * edgeMs);
  const innerToMs = Math.max(innerFromMs, Math.floor(toMs / edgeMs) * edgeMs);
  const ends = formatSpans([
    [fromMs, innerFromMs],
    [innerToMs, toMs],
  ]);
  const ratioHours = points.flatMap((point) => ratioChangesOf(point, ratios).filter((ms) => ms % HOUR_MS !== 0)).map(hourAt);
  const polled = formatHours(union(stale, [...coarse, ...ratioHours]), fromMs, toMs);
  const values = [
    deviceKey,
    stepMs,
    fromMs,
    toMs,
    polled,
    formatWanted(points),
    formatCuts(ratios),
    ends,
    innerFromMs,
    innerToMs,
  ];
  return { stepMs, cells: await sql.query<Cell>(CELLS, values) };
}

/** Null where the cell has no value to show. */
export function calibratedCell(
  cell: Cell,
  point: Point,
  ratios: RatioHistory,
): { low: number; high: number; mean: number } | null {
  // Its polls have expired, so there is no telling which values came before the new ratio.
  const isMixed = ratioChangesOf(point, ratios).some((ms) => ms > cell.firstMs && ms <= cell.lastMs);
  if (cell.count === 0 || isMixed) return null;
  const [low, high, mean] = [cell.low, cell.high, cell.sum / cell.count].map((stored) =>
    calibrated(rawValue(stored, point), point, ratios, cell.firstMs),
  );
  return low == null || high == null || mean == null ? null : { low, high, mean };
}

/** Whether an end of the range cuts through a rollup whose polls have expired, which `cellsOf` must then leave out. */
export async function cutsExpired(sql: Sql, deviceKey: number, { fromMs, toMs }: CellQuery, stepMs: number): Promise<boolean> {
  const cut = await sql.query(
    `select from unnest(array[holdfast.from_ms($2), holdfast.from_ms($3)]) as edge, holdfast.rollups
     where device_key = $1 and hourly = $4 and start between holdfast.hour_of(edge) and edge and sealed and first_time < edge and last_time >= edge limit 1`,
    [deviceKey, fromMs, toMs, stepMs >= HOUR_MS],
  );
  return cut.length > 0;
}
