import { countOf, union } from '../../../shared/ranges.ts';
import { Quality } from '../../../shared/records/quality.ts';
import type { Sql } from '../../platform/db/database.ts';
import { VALUES_PER_STEP } from '../rollups/roll.ts';
import { formatHours, type Hours, hourAt, staleHours } from '../rollups/stale.ts';
import { HOUR_MS, POINTS_PER_ROW } from '../rollups/summarise.ts';
import { type DeviceMetadata, formatCuts, formatWanted, type Point, ratioChangesOf, rawValue, wantedIn } from './metadata.ts';

/** One of the few readings of a counter that its consumption depends on. */
export interface Sample {
  ms: number;
  value: number;
  /** The counter came here from the sample before in a single step, not by way of readings that were left out. */
  direct: boolean;
}

export interface PointSample extends Sample {
  point: Point;
}

interface Around {
  fromMs: number;
  toMs: number;
  nowMs: number;
}

type HourOfSamples = [index: number, startMs: number, offsetsMs: number[], values: number[], direct: boolean[]];

/** How far to either side of a reading its neighbours have a say in what it means. */
export const HORIZON_MS = 7 * 86_400_000;
/** How far beyond a range to look for the readings that enclose it: further only when a gap reaches further. */
const MARGINS_MS = [2, 16, 128, 1024].map((horizons) => horizons * HORIZON_MS);

/** A steady counter has two samples in each quarter of an hour. */
const MS_PER_SAMPLE = HOUR_MS / 8;

// $4 is the time that is read from polls.
const SAMPLES = `
  with wanted as (
    select * from ${wantedIn('$5')}
  ), polled_layouts as materialized (
    select layout_key, array_agg(position) as positions
    from holdfast.layouts_within($1, $4::text::tstzmultirange) join wanted using (layout_key) group by layout_key
  ), polled as materialized (
    select l.layout_key, s.* from polled_layouts l,
      holdfast.counter_samples($1, l.layout_key, l.positions, $4::text::tstzmultirange, $6::text::timestamptz[]) s
  )
  select json_build_array(w.index, holdfast.to_ms(start), array_agg(offset_ms order by offset_ms, epoch_key, seq),
    array_agg(value order by offset_ms, epoch_key, seq), array_agg(direct order by offset_ms, epoch_key, seq)) as hour
  from polled join wanted w using (layout_key, position) group by w.index, start
  union all
  select json_build_array(w.index, holdfast.to_ms(start), sample_offsets_ms[first:last], sample_values[first:last], sample_direct[first:last])
  from holdfast.rollups join wanted w using (layout_key),
    lateral (select array_positions(sample_positions, w.position::smallint) as indexes offset 0) found,
    lateral (select indexes[1] as first, indexes[cardinality(indexes)] as last) ends
  where device_key = $1 and hourly and start >= holdfast.from_ms($2) and start < holdfast.from_ms($3)
    and first is not null and (sealed or not $4::text::tstzmultirange @> start)`;

/** Far more polls than a gateway takes to settle a jump. */
const MAX_UNSETTLED_POLLS = 256;

const LAST_READINGS = `
  select w.index, holdfast.to_ms(p.event_time) as ms, value, holdfast.is_usable(value, p.qualities, w.position) as usable
  from (
    select * from holdfast.polls where device_key = $1 and event_time < holdfast.from_ms($2) and corrected is not false
    order by event_time desc limit $4
  ) p join ${wantedIn('$3')} using (layout_key), coalesce(p.doubles[w.position], p.singles[w.position]) as value
  where coalesce(get_byte(p.qualities, w.position - 1), 0) in (${Quality.good}, ${Quality.rounded}, ${Quality.jumped})
  order by p.event_time desc`;

/**
 * Samples include `jumped` readings, since a load that really started would otherwise look like one leap, and be left out.
 * The readings after them show which they were. Until one has come, the samples end at the last good reading.
 */
async function withoutUnsettledJump(
  sql: Sql,
  { deviceKey, points }: DeviceMetadata,
  samples: PointSample[],
): Promise<PointSample[]> {
  const last = samples.at(-1);
  if (!last) return samples;
  const values = [deviceKey, last.ms + 1, formatWanted(points)];
  const lastReadings = (polls: number): Promise<{ index: number; ms: number; value: number; usable: boolean }[]> =>
    sql.query(LAST_READINGS, [...values, polls]);
  if ((await lastReadings(1))[0]?.usable) return samples;
  const readings = await lastReadings(MAX_UNSETTLED_POLLS);
  if (readings[0]?.ms !== last.ms || readings[0].usable) return samples;
  const good = readings.find(({ usable }) => usable);
  const settled = samples.filter(({ ms }) => ms < (good ?? readings.at(-1) ?? last).ms);
  if (!good) return settled;
  const point = points[good.index] as Point;
  const sample = samples.find(({ ms }) => ms === good.ms) ?? {
    ms: good.ms,
    value: rawValue(good.value, point),
    direct: false,
    point,
  };
  return [...settled, sample];
}

/** The samples of each counter, in order of time, from well before a range until well after it. `polled` hours are read from the polls. */
async function samplesAround(
  sql: Sql,
  metadata: DeviceMetadata,
  counters: Point[][],
  polled: Hours,
  { fromMs, toMs, nowMs }: Around,
): Promise<PointSample[][]> {
  const found = counters.map((points) => ({ points, samples: [] as PointSample[] }));

  async function read(wanted: typeof found, startMs: number, endMs: number): Promise<void> {
    const owned = wanted.flatMap(({ points, samples }) => points.map((point) => ({ point, samples })));
    if (owned.length === 0) return;
    const [start, end] = [Math.floor(startMs / HOUR_MS) * HOUR_MS, Math.floor(endMs / HOUR_MS) * HOUR_MS];
    const points = formatWanted(owned.map(({ point }) => point));
    const values = [metadata.deviceKey, start, end, formatHours(polled, start, end), points, formatCuts(metadata.ratios)];
    for (const { hour } of await sql.query<{ hour: HourOfSamples }>(SAMPLES, values)) {
      const [index, hourMs, offsetsMs, stored, direct] = hour;
      const { point, samples } = owned[index] as (typeof owned)[number];
      offsetsMs.forEach((offsetMs, n) => {
        samples.push({ ms: hourMs + offsetMs, value: rawValue(stored[n] as number, point), direct: direct[n] as boolean, point });
      });
    }
  }

  await read(found, fromMs - (MARGINS_MS[0] as number), toMs + (MARGINS_MS[0] as number));
  for (const [n, marginMs] of MARGINS_MS.slice(1).entries()) {
    const readMs = MARGINS_MS[n] as number;
    // The reading next to the range has to be found, and so do its own neighbours.
    const lacking = (firstMs: number, lastMs: number): typeof found =>
      found.filter(({ samples }) => !samples.some(({ ms }) => ms >= firstMs && ms <= lastMs));
    const [before, after] = [lacking(fromMs - readMs + HORIZON_MS, fromMs), lacking(toMs, toMs + readMs - HORIZON_MS)];
    await read(before, fromMs - marginMs, fromMs - readMs);
    if (toMs + readMs - HORIZON_MS < nowMs) await read(after, toMs + readMs, toMs + marginMs);
  }
  const settled: PointSample[][] = [];
  for (const { points, samples } of found)
    settled.push(
      await withoutUnsettledJump(
        sql,
        { ...metadata, points },
        samples.sort((a, b) => a.ms - b.ms),
      ),
    );
  return settled;
}

/** Each counter with its samples. Several are read at once, since a wide poll is fetched whole for any one of its points. */
export async function* countersWithSamples(
  sql: Sql,
  metadata: DeviceMetadata,
  counters: Point[][],
  around: Around,
): AsyncGenerator<[Point[], PointSample[]]> {
  const ratioHours = metadata.points.flatMap((point) => ratioChangesOf(point, metadata.ratios)).map(hourAt);
  const everyMs = metadata.points.reduce((least, point) => Math.min(least, point.everyMs), HOUR_MS);
  for (let first = 0; first < counters.length; ) {
    const polled = union(await staleHours(sql, metadata.deviceKey), ratioHours);
    const valuesEach = (countOf(polled) * HOUR_MS) / everyMs + (around.toMs - around.fromMs) / MS_PER_SAMPLE;
    const some = counters.slice(first, first + Math.min(Math.ceil(VALUES_PER_STEP / valuesEach), POINTS_PER_ROW));
    const samples = await samplesAround(sql, metadata, some, polled, around);
    for (const [n, points] of some.entries()) yield [points, samples[n] as PointSample[]];
    first += some.length;
  }
}
