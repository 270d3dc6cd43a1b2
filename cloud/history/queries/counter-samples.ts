import { countOf, union } from '../../../shared/ranges.ts';
import { Quality } from '../../../shared/records/quality.ts';
import type { Sql } from '../../platform/db/database.ts';
import { HORIZON_MS, type Mark } from '../../reports/consumption/counter.ts';
import { VALUES_PER_STEP } from '../rollups/roll.ts';
import { countsBeside, formatHours, type Hours, hourAt, staleHours } from '../rollups/stale.ts';
import { HOUR_MS, isUsable, marksOf, POINTS_PER_ROW, pollsWithin, valueAt } from '../rollups/summarise.ts';
import { formatCuts, formatWanted, type Meanings, type Point, ratioChangesOf, rawValue, wantedIn } from './metadata.ts';

export interface PointMark extends Mark {
  point: Point;
}

interface Around {
  fromMs: number;
  toMs: number;
  nowMs: number;
}

type HourOfMarks = [index: number, startMs: number, offsetsMs: number[], values: number[], direct: boolean[]];

/** How far beyond a range to look for the readings that enclose it: further only when a gap reaches further. */
const MARGINS_MS = [2, 16, 128, 1024].map((horizons) => horizons * HORIZON_MS);

/** A steady counter has two marks in each quarter of an hour. */
const MS_PER_MARK = HOUR_MS / 8;

const POLLED_MARKS = marksOf(
  `(${pollsWithin('$1', '$4::text::tstzmultirange')})`,
  `(select * from ${wantedIn('$5')})`,
  '$6::text::timestamptz[]',
);

const MARKS = `
  select json_build_array(w.index, holdfast.to_ms(start), array_agg(offset_ms order by offset_ms, epoch_key, seq),
    array_agg(value order by offset_ms, epoch_key, seq), array_agg(direct order by offset_ms, epoch_key, seq)) as hour
  from (${POLLED_MARKS}) marks
  join ${wantedIn('$5')} using (layout_key, position) group by w.index, start
  union all
  select json_build_array(w.index, holdfast.to_ms(r.start), r.mark_offsets_ms[first:last], r.mark_values[first:last], r.mark_direct[first:last])
  from holdfast.rollups r join ${wantedIn('$5')} using (layout_key),
    lateral (select array_positions(r.mark_positions, w.position::smallint) as places offset 0) found,
    lateral (select places[1] as first, places[cardinality(places)] as last) ends
  where r.device_key = $1 and r.hourly and r.start >= holdfast.from_ms($2) and r.start < holdfast.from_ms($3)
    and first is not null and ${countsBeside('$4::text::tstzmultirange')}`;

/** Far more polls than a gateway takes to settle a jump. */
const MAX_UNSETTLED_POLLS = 256;

const LAST_READINGS = `
  select w.index, holdfast.to_ms(p.event_time) as ms, ${valueAt('w.position')} as value, ${isUsable(valueAt('w.position'), 'w.position')} as usable
  from (
    select * from holdfast.polls where device_key = $1 and event_time < holdfast.from_ms($2) and corrected is not false
    order by event_time desc limit $4
  ) p join ${wantedIn('$3')} using (layout_key)
  where coalesce(get_byte(p.qualities, w.position - 1), 0) in (${Quality.good}, ${Quality.rounded}, ${Quality.jumped})
  order by p.event_time desc`;

/**
 * Marks include `jumped` readings, since a load that really started would otherwise look like one leap, and be left out.
 * The readings after them show which they were. Until one has come, the marks end at the last good reading.
 */
async function withoutUnsettledJump(sql: Sql, { deviceKey, points }: Meanings, marks: PointMark[]): Promise<PointMark[]> {
  const last = marks.at(-1);
  if (!last) return marks;
  const values = [deviceKey, last.ms + 1, formatWanted(points)];
  const lastReadings = (polls: number): Promise<{ index: number; ms: number; value: number; usable: boolean }[]> =>
    sql.query(LAST_READINGS, [...values, polls]);
  if ((await lastReadings(1))[0]?.usable) return marks;
  const readings = await lastReadings(MAX_UNSETTLED_POLLS);
  if (readings[0]?.ms !== last.ms || readings[0].usable) return marks;
  const good = readings.find(({ usable }) => usable);
  const settled = marks.filter(({ ms }) => ms < (good ?? readings.at(-1) ?? last).ms);
  if (!good) return settled;
  const point = points[good.index] as Point;
  const mark = marks.find(({ ms }) => ms === good.ms) ?? {
    ms: good.ms,
    value: rawValue(good.value, point),
    direct: false,
    point,
  };
  return [...settled, mark];
}

/** The marks of each counter, in order of time, from well before a range until well after it. `polled` hours are read from the polls. */
async function marksAround(
  sql: Sql,
  meanings: Meanings,
  counters: Point[][],
  polled: Hours,
  { fromMs, toMs, nowMs }: Around,
): Promise<PointMark[][]> {
  const found = counters.map((points) => ({ points, marks: [] as PointMark[] }));

  async function read(wanted: typeof found, startMs: number, endMs: number): Promise<void> {
    const owned = wanted.flatMap(({ points, marks }) => points.map((point) => ({ point, marks })));
    if (owned.length === 0) return;
    const [start, end] = [Math.floor(startMs / HOUR_MS) * HOUR_MS, Math.floor(endMs / HOUR_MS) * HOUR_MS];
    const points = formatWanted(owned.map(({ point }) => point));
    const values = [meanings.deviceKey, start, end, formatHours(polled, start, end), points, formatCuts(meanings.ratios)];
    for (const { hour } of await sql.query<{ hour: HourOfMarks }>(MARKS, values)) {
      const [index, hourMs, offsetsMs, stored, direct] = hour;
      const { point, marks } = owned[index] as (typeof owned)[number];
      offsetsMs.forEach((offsetMs, n) => {
        marks.push({ ms: hourMs + offsetMs, value: rawValue(stored[n] as number, point), direct: direct[n] as boolean, point });
      });
    }
  }

  await read(found, fromMs - (MARGINS_MS[0] as number), toMs + (MARGINS_MS[0] as number));
  for (const [n, marginMs] of MARGINS_MS.slice(1).entries()) {
    const readMs = MARGINS_MS[n] as number;
    // The reading next to the range has to be found, and so do its own neighbours.
    const lacking = (firstMs: number, lastMs: number): typeof found =>
      found.filter(({ marks }) => !marks.some(({ ms }) => ms >= firstMs && ms <= lastMs));
    const [before, after] = [lacking(fromMs - readMs + HORIZON_MS, fromMs), lacking(toMs, toMs + readMs - HORIZON_MS)];
    await read(before, fromMs - marginMs, fromMs - readMs);
    if (toMs + readMs - HORIZON_MS < nowMs) await read(after, toMs + readMs, toMs + marginMs);
  }
  const settled: PointMark[][] = [];
  for (const { points, marks } of found)
    settled.push(
      await withoutUnsettledJump(
        sql,
        { ...meanings, points },
        marks.sort((a, b) => a.ms - b.ms),
      ),
    );
  return settled;
}

/** Each counter with its marks. Several are read at once, since a wide poll is fetched whole for any one of its points. */
export async function* countersWithMarks(
  sql: Sql,
  meanings: Meanings,
  counters: Point[][],
  around: Around,
): AsyncGenerator<[Point[], PointMark[]]> {
  const ratioHours = meanings.points.flatMap((point) => ratioChangesOf(point, meanings.ratios)).map(hourAt);
  const everyMs = meanings.points.reduce((least, point) => Math.min(least, point.everyMs), HOUR_MS);
  for (let first = 0; first < counters.length; ) {
    const polled = union(await staleHours(sql, meanings.deviceKey), ratioHours);
    const valuesEach = (countOf(polled) * HOUR_MS) / everyMs + (around.toMs - around.fromMs) / MS_PER_MARK;
    const some = counters.slice(first, first + Math.min(Math.ceil(VALUES_PER_STEP / valuesEach), POINTS_PER_ROW));
    const marks = await marksAround(sql, meanings, some, polled, around);
    for (const [n, points] of some.entries()) yield [points, marks[n] as PointMark[]];
    first += some.length;
  }
}
