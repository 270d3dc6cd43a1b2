// The statements that turn polls into rollups. The functions that they call are in the migrations, from 011-history.sql on.
import type { Sql } from '../../platform/db/database.ts';

export const HOUR_MS = 3_600_000;
/** A wider layout has several rollups for one time, whose arrays are numbered by position. A reader then unpacks only its own. */
export const POINTS_PER_ROW = 100;

/** The points of a device's hour from the position `first` to `last`. */
export interface Part {
  device_key: number;
  start: Date;
  first: number;
  last: number;
}

export const GIVEN_HOURS =
  'jsonb_to_recordset($1::text::jsonb) as h (device_key integer, start timestamptz, first integer, last integer)';

/** SQL: the rollups `r` of the hour `h` that may still change. With a plain `=`, the planner could hash the whole table. */
export const UNSEALED_IN_HOUR = `r.device_key = any(array[h.device_key]) and r.hourly in (false, true)
  and r.start >= h.start and r.start < h.start + interval '1 hour' and not r.sealed`;

const DELETE_ROLLUPS = `delete from holdfast.rollups r using ${GIVEN_HOURS} where h.first = 1 and ${UNSEALED_IN_HOUR}`;

// A cell is one point in one bucket of time. A row of rollups holds the cells of up to POINTS_PER_ROW points as arrays.
const INSERT_ROLLUPS = `
  with parts as materialized (
    select h.*, hour, l.layout_key, l.every_ms, holdfast.fine_ms(l.every_ms) as fine_ms,
      array(select position from holdfast.layout_points where layout_key = l.layout_key and counter and position between first and last) as counters
    from ${GIVEN_HOURS}, holdfast.hour_from(h.start) as hour, holdfast.layouts_within(h.device_key, hour) l
  ), polled as (
    select h.device_key, h.layout_key, h.fine_ms is not null as is_fine, h.first, p.event_time, p.qualities || ''::bytea as qualities,
      date_bin(coalesce(h.fine_ms, ${HOUR_MS}) * interval '1 millisecond', p.event_time, 'epoch') as start,
      coalesce(p.doubles[first:last], p.singles[first:last]::double precision[]) as point_values
    from parts h, holdfast.polls_within(h.device_key, h.hour) p
    where p.layout_key = h.layout_key and p.corrected is not false offset 0
  ), unfolded as (
    select device_key, layout_key, is_fine, start, event_time, qualities,
      unnest(point_values) as value, generate_series(first, first + cardinality(point_values) - 1) as position
    from polled
  ), usable as (
    select device_key, layout_key, is_fine, start, event_time, position,
      case when holdfast.is_usable(value, qualities, position) then value end as value
    from unfolded offset 0
  ), finest_cells as (
    select device_key, layout_key, start, position, bool_and(is_fine) as is_fine, min(event_time) as first_time, max(event_time) as last_time,
      count(value)::integer as count, min(value) as low, max(value) as high, coalesce(sum(value), 0) as sum
    from usable group by device_key, layout_key, start, position
  ), cells as (
    select false as hourly, device_key, layout_key, start, position, first_time, last_time, count, coalesce(low, 0) as low, coalesce(high, 0) as high, sum
    from finest_cells where is_fine
    union all
    select true, device_key, layout_key, holdfast.hour_of(start), position, min(first_time), max(last_time), sum(count)::integer, min(low), max(high), sum(sum)
    from finest_cells group by device_key, layout_key, holdfast.hour_of(start), position
  ), arrays as (
    select hourly, device_key, layout_key, start, (position - 1) / ${POINTS_PER_ROW} as row_index, min(first_time) as first_time, max(last_time) as last_time,
      holdfast.numbered_from(min(position), array_agg(count order by position)) as counts,
      holdfast.numbered_from(min(position), array_agg(low order by position)) as lows,
      holdfast.numbered_from(min(position), array_agg(high order by position)) as highs,
      holdfast.numbered_from(min(position), array_agg(sum order by position)) as sums
    from cells group by hourly, device_key, layout_key, start, row_index
  ), states as (
    select true as hourly, h.device_key, h.layout_key, h.start, 0 as row_index, s.*
    from parts h, lateral (
      select count(*)::integer as polls,
        range_agg(span) filter (where state = 'measured') as measured,
        range_agg(span) filter (where state = 'filled_in') as filled_in,
        range_agg(span) filter (where state = 'no_value') as no_value,
        range_agg(span) filter (where state = 'not_answering') as not_answering,
        range_agg(span) filter (where state = 'time_uncertain') as time_uncertain
      from holdfast.poll_spans(h.device_key, h.layout_key, h.every_ms, h.hour)
    ) s where h.first = 1
  ), samples as (
    select true as hourly, h.device_key, h.layout_key, h.start, (position - 1) / ${POINTS_PER_ROW} as row_index,
      array_agg(position order by position, offset_ms, epoch_key, seq) as sample_positions,
      array_agg(offset_ms order by position, offset_ms, epoch_key, seq) as sample_offsets_ms,
      array_agg(value order by position, offset_ms, epoch_key, seq) as sample_values,
      array_agg(direct order by position, offset_ms, epoch_key, seq) as sample_direct
    from parts h, holdfast.counter_samples(h.device_key, h.layout_key, h.counters, h.hour, '{}')
    where h.counters <> '{}' group by h.device_key, h.layout_key, h.start, row_index
  )
  insert into holdfast.rollups (sealed, hourly, device_key, layout_key, start, first_time, last_time, counts, lows, highs, sums,
    polls, measured, filled_in, no_value, not_answering, time_uncertain, sample_positions, sample_offsets_ms, sample_values, sample_direct)
  select false, hourly, device_key, layout_key, start, first_time, last_time, counts, lows, highs, sums,
    polls, measured, filled_in, no_value, not_answering, time_uncertain, sample_positions, sample_offsets_ms, sample_values, sample_direct
  from arrays
  full join states using (hourly, device_key, layout_key, start, row_index)
  full join samples using (hourly, device_key, layout_key, start, row_index)
  order by hourly, device_key, start`;

/** The first part of an hour replaces its unsealed rollups, and later parts add to them. */
export async function summarise(tx: Sql, parts: Part[]): Promise<void> {
  await tx.query(DELETE_ROLLUPS, [JSON.stringify(parts)]);
  await tx.query(INSERT_ROLLUPS, [JSON.stringify(parts)]);
}
