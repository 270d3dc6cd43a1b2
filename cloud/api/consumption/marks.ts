import { union } from '../../../shared/ranges.ts';
import { Quality } from '../../../shared/records/quality.ts';
import type { Sql } from '../../db/database.ts';
import { countsBeside, formatHours, hourAt, staleHours } from '../../rollups/stale.ts';
import { HOUR_MS, isUsable, marksOf, pollsWithin, valueAt } from '../../rollups/summarise.ts';
import { formatCuts, formatWanted, type Meanings, type Point, ratioChangesOf, rawValue, wantedIn } from '../meanings.ts';
import { HORIZON_MS, type Mark } from './counter.ts';

export interface PointMark extends Mark {
  point: Point;
}

type HourOfMarks = [index: number, startMs: number, offsetsMs: number[], values: number[], direct: boolean[]];

/** How far beyond a range to look for the readings that enclose it: further only when a gap reaches further. */
const MARGINS_MS = [2, 16, 128, 1024].map((horizons) => horizons * HORIZON_MS);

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
    order by event_time desc limit ${MAX_UNSETTLED_POLLS}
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
  const readings = await sql.query<{ index: number; ms: number; value: number; usable: boolean }>(LAST_READINGS, values);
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

/** The marks of every point in `meanings`, in order of time, from well before a range until well after it. */
export async function marksAround(
  sql: Sql,
  { deviceKey, points, ratios }: Meanings,
  fromMs: number,
  toMs: number,
): Promise<PointMark[]> {
  const ratioHours = points.flatMap((point) => ratioChangesOf(point, ratios)).map(hourAt);
  const polled = union(await staleHours(sql, deviceKey), ratioHours);

  async function read(startMs: number, endMs: number): Promise<PointMark[]> {
    const [start, end] = [Math.floor(startMs / HOUR_MS) * HOUR_MS, Math.floor(endMs / HOUR_MS) * HOUR_MS];
    const values = [deviceKey, start, end, formatHours(polled, start, end), formatWanted(points), formatCuts(ratios)];
    const marks: PointMark[] = [];
    for (const { hour } of await sql.query<{ hour: HourOfMarks }>(MARKS, values)) {
      const [index, hourMs, offsetsMs, stored, direct] = hour;
      const point = points[index] as Point;
      offsetsMs.forEach((offsetMs, n) => {
        marks.push({ ms: hourMs + offsetMs, value: rawValue(stored[n] as number, point), direct: direct[n] as boolean, point });
      });
    }
    return marks;
  }

  let marks = await read(fromMs - (MARGINS_MS[0] as number), toMs + (MARGINS_MS[0] as number));
  for (const [n, marginMs] of MARGINS_MS.slice(1).entries()) {
    const readMs = MARGINS_MS[n] as number;
    // The reading next to the range has to be found, and so do its own neighbours.
    const before = marks.some(({ ms }) => ms <= fromMs && ms >= fromMs - readMs + HORIZON_MS);
    const after = marks.some(({ ms }) => ms >= toMs && ms <= toMs + readMs - HORIZON_MS);
    if (!before) marks = marks.concat(await read(fromMs - marginMs, fromMs - readMs));
    if (!after && toMs + readMs - HORIZON_MS < Date.now()) marks = marks.concat(await read(toMs + readMs, toMs + marginMs));
  }
  marks.sort((a, b) => a.ms - b.ms);
  return withoutUnsettledJump(sql, { deviceKey, points, ratios }, marks);
}
