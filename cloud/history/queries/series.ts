// A chart's worth of a device's history.
import * as z from 'zod';
import { UsageError } from '../../../shared/errors.ts';
import type { StateTable } from '../../../shared/records/states.ts';
import type { Sql } from '../../platform/db/database.ts';
import { type Cell, type CellQuery, calibratedCell, cellsOf, cutsExpired, widened } from './cells.ts';
import { bySeries, type DeviceMetadata, metadataOf, type Point, resolutionAt, stateNamesOf } from './metadata.ts';

const column = z.array(z.number().nullable());

const states = z.record(z.string(), z.string()).optional().describe('If its values are codes: the names of those in min and max');

const resolution = z.number().optional().describe('If values in the range were rounded: the coarsest step');

export const seriesSchema = z.object({
  device_id: z.string(),
  from: z.string().describe('The range asked for, widened to whole buckets. The first and last hold only values from within it'),
  to: z.string(),
  step_ms: z.number().describe('The width of a bucket'),
  ends_left_out: z.boolean().describe('An end of the range cuts through a summary of expired readings, which is left out'),
  times_ms: z.array(z.number()).describe('The start of each bucket that has polls, and one entry for each gap'),
  series: z
    .array(z.object({ variable: z.string(), unit: z.string(), min: column, max: column, mean: column, states, resolution }))
    .describe(
      'Each array follows times_ms. Null is a gap: draw no line across it. A variable whose unit was changed appears once for each',
    ),
});
export type Series = z.infer<typeof seriesSchema>;

export interface SeriesQuery extends CellQuery {
  variables?: string[];
}

export const MAX_VARIABLES = 32;

/** Each bucket's index in the arrays. A gap gets an index of its own, where every value stays null. */
function indexBuckets(cells: Cell[], points: Point[], stepMs: number): { times: number[]; indexes: Map<number, number> } {
  const buckets = new Map<number, Map<string, { firstMs: number; overdueMs: number }>>();
  for (const { bucketMs, index, firstMs, lastMs } of cells) {
    const { variable, reachMs } = points[index] as Point;
    const overdueMs = lastMs + Math.max(stepMs, reachMs);
    const bucket = buckets.get(bucketMs) ?? new Map();
    const known = bucket.get(variable) ?? { firstMs, overdueMs };
    bucket.set(variable, { firstMs: Math.min(known.firstMs, firstMs), overdueMs: Math.max(known.overdueMs, overdueMs) });
    buckets.set(bucketMs, bucket);
  }
  const times: number[] = [];
  const indexes = new Map<number, number>();
  let before: ReturnType<typeof buckets.get>;
  for (const [bucketMs, bucket] of buckets) {
    // Judged for each variable, so that one which is read seldom hides no gap of the others.
    const followsGap = [...bucket].some(([variable, { firstMs }]) => firstMs > (before?.get(variable)?.overdueMs ?? firstMs));
    if (followsGap) times.push(((times.at(-1) as number) + bucketMs) / 2);
    indexes.set(bucketMs, times.push(bucketMs) - 1);
    before = bucket;
  }
  return { times, indexes };
}

/** A code that was renamed within the range has its newest name. */
function statesAmong(codes: (number | null)[], group: Point[], tables: Map<string, StateTable>): StateTable | undefined {
  const own = group.flatMap(({ states }) => (states ? [tables.get(states) ?? {}] : []));
  const nameOf = (code: number): string | undefined => own.find((table) => code in table)?.[code];
  const named = [...new Set(codes)].flatMap((code) => (code !== null && nameOf(code) ? [[code, nameOf(code)]] : []));
  return own.length > 0 ? Object.fromEntries(named) : undefined;
}

function assemble(
  cells: Cell[],
  { points, ratios }: DeviceMetadata,
  stepMs: number,
  tables: Map<string, StateTable>,
): Pick<Series, 'times_ms' | 'series'> {
  const { times, indexes } = indexBuckets(cells, points, stepMs);
  const empty = (): (number | null)[] => times.map(() => null);
  const lines = bySeries(points).map((group) => ({
    group,
    min: empty(),
    max: empty(),
    mean: empty(),
    counts: times.map(() => 0),
    hasRegular: times.map(() => false),
    resolution: 0,
  }));
  const lineOf = points.map((point) => lines.find(({ group }) => group.includes(point)) as (typeof lines)[number]);
  // Extra polls crowd around alarms. They make the mean only of a bucket that is too narrow to be sure of a regular poll, or has none.
  const isExtra = ({ index }: Cell): boolean => (points[index] as Point).extra && stepMs >= (points[index] as Point).everyMs;
  for (const cell of cells.toSorted((a, b) => Number(isExtra(a)) - Number(isExtra(b)))) {
    const point = points[cell.index] as Point;
    const shown = calibratedCell(cell, point, ratios);
    if (!shown) continue;
    const { low, high, mean } = shown;
    const line = lineOf[cell.index] as (typeof lines)[number];
    const at = indexes.get(cell.bucketMs) as number;
    const meanSoFar = line.mean[at] ?? mean;
    const min = Math.min(line.min[at] ?? low, low);
    const max = Math.max(line.max[at] ?? high, high);
    line.min[at] = min;
    line.max[at] = max;
    line.resolution = Math.max(line.resolution, resolutionAt(point, ratios, cell.firstMs) ?? 0);
    if (!isExtra(cell)) line.hasRegular[at] = true;
    else if (line.hasRegular[at]) continue;
    const count = (line.counts[at] as number) + cell.count;
    line.counts[at] = count;
    line.mean[at] = Math.max(min, Math.min(max, Number((meanSoFar + ((mean - meanSoFar) * cell.count) / count).toPrecision(12))));
  }
  const series = lines
    .filter(({ group, counts }) => group[0]?.current || counts.some(Boolean))
    .map(({ group, min, max, mean, resolution }) => ({
      variable: (group[0] as Point).variable,
      unit: (group[0] as Point).unit,
      min,
      max,
      mean,
      states: statesAmong([...min, ...max], group, tables),
      resolution: resolution || undefined,
    }));
  return { times_ms: times, series };
}

export async function seriesOf(sql: Sql, deviceId: string, query: SeriesQuery): Promise<Series> {
  const metadata = await metadataOf(sql, deviceId, query.variables);
  if (new Set(metadata.points.map(({ variable }) => variable)).size > MAX_VARIABLES) {
    throw new UsageError(`Device ${deviceId} has over ${MAX_VARIABLES} variables. Name those you want in "variable".`);
  }
  const { stepMs, cells } = await cellsOf(sql, metadata, query);
  const { fromMs, toMs } = widened(query, stepMs);
  const [from, to] = [new Date(fromMs).toISOString(), new Date(toMs).toISOString()];
  return {
    device_id: deviceId,
    from,
    to,
    step_ms: stepMs,
    ends_left_out: await cutsExpired(sql, metadata.deviceKey, query, stepMs),
    ...assemble(cells, metadata, stepMs, await stateNamesOf(sql, metadata)),
  };
}
