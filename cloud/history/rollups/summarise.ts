// SQL that summarises polls. Stored rollups and answers taken straight from the polls both come from here, so they agree.

export const HOUR_MS = 3_600_000;
/** A poll that took longer than this to arrive was filled in later. */
export const LATE_AFTER_MS = 120_000;

/** A wider layout has several rollups for one time, whose arrays are numbered by position. A reader then unpacks only its own. */
export const POINTS_PER_ROW = 100;
const PART = `(position - 1) / ${POINTS_PER_ROW}`;
const ROW = 'device_key, layout_key, start, part';

/** SQL: the values of a poll, unpacked. A wide poll's are stored apart, and would be fetched again for each point that is read. */
export const UNPACKED = `singles || '{}'::real[] as singles, doubles || '{}'::double precision[] as doubles, qualities || ''::bytea as qualities`;

/** What a poll says about its moment. Each is a column of `holdfast.rollups`. */
export const POLL_STATES = ['measured', 'filled_in', 'not_answering', 'time_uncertain'] as const;

/** SQL: whether a value of the poll `p` may enter an aggregate: good or rounded, and not so large that a sum could overflow. */
export function isUsable(value: string, position: string): string {
  return `abs(${value}) < 1e200 and (p.qualities is null or get_byte(p.qualities, ${position} - 1) <= 1)`;
}

/** SQL: whether a counter's value may be a mark: also when it `jumped`, since only later readings show whether that was use. */
function isMark(value: string, position: string): string {
  return `abs(${value}) < 1e200 and (p.qualities is null or get_byte(p.qualities, ${position} - 1) in (0, 1, 4))`;
}

/** SQL: the value of the poll `p` at a position. A float32 is widened as it is, and gets its short decimal on the way out. */
export function valueAt(position: string): string {
  return `coalesce(p.doubles[${position}], p.singles[${position}])`;
}

/** SQL: the polls of a device within a tstzmultirange, one index scan for each range. */
export function pollsWithin(deviceKey: string, spans: string): string {
  return `select p.* from unnest(${spans}) as spans (span) cross join lateral (
    select * from holdfast.polls where device_key = ${deviceKey} and event_time >= lower(span) and event_time < upper(span) offset 0
  ) p`;
}

/**
 * SQL: for each hour and layout of `source`, when it was in each state. A poll stands for the time until the next is overdue.
 * `layouts` is a part of `holdfast.layouts` with all those in `source`: the whole table grows with the fleet.
 */
export function statesOf(source: string, layouts: string): string {
  const spans = POLL_STATES.map((state) => `range_agg(span) filter (where state = '${state}') as ${state}`);
  return `select device_key, layout_key, start, count(*)::integer as polls, ${spans.join(', ')}
    from (
      select p.device_key, p.layout_key, holdfast.hour_of(p.event_time) as start,
        tstzrange(p.event_time, p.event_time + holdfast.reach_ms(l.every_ms) * interval '1 millisecond') as span,
        case when not p.corrected then 'time_uncertain'
          when p.qualities is not null and coalesce(array_remove(p.doubles, null) = '{}', array_remove(p.singles, null) = '{}') then 'not_answering'
          when p.received_time - p.event_time > interval '${LATE_AFTER_MS} ms' then 'filled_in' else 'measured' end as state
      from ${source} p join ${layouts} l on l.key = p.layout_key offset 0
    ) polled group by device_key, layout_key, start`;
}

/**
 * SQL: the marks of the counters in `source`, which are the few readings that consumption depends on. Time zones differ by
 * quarter hours, so each quarter keeps its first and last reading, the ends of a step that makes most of its rise, and
 * every change if the counter fell. `direct` says that the counter came from the mark before in a single step.
 * `cuts` is a timestamptz[] of further times to keep the readings around. `counters` has a `layout_key` and a `position`.
 */
export function marksOf(source: string, counters: string, cuts = `'{}'::timestamptz[]`): string {
  const quarter = 'partition by quarter, layout_key, position, device_key, piece';
  return `select device_key, layout_key, holdfast.hour_of(event_time) as start, position, value, epoch_key, seq,
      (holdfast.to_ms(event_time) - holdfast.to_ms(holdfast.hour_of(event_time)))::integer as offset_ms,
      step is null or fell or step * 2 > rise as direct
    from (
      select *, bool_or(step < 0) over whole as fell, max(value) over whole - min(value) over whole as rise
      from (
        select *, value - lag(value) over ordered as step, lead(value) over ordered - value as next_step
        from (
          select p.device_key, p.layout_key, lp.position, p.event_time, p.epoch_key, p.seq, ${valueAt('lp.position')} as value,
            date_bin('15 minutes', p.event_time, 'epoch') as quarter, width_bucket(p.event_time, ${cuts}) as piece
          from (select device_key, layout_key, event_time, epoch_key, seq, corrected, ${UNPACKED} from ${source} p offset 0) p
          join ${counters} lp on lp.layout_key = p.layout_key
          where p.corrected is not false and ${isMark(valueAt('lp.position'), 'lp.position')} offset 0
        ) samples window ordered as (${quarter} order by event_time, epoch_key, seq)
      ) steps window whole as (${quarter})
    ) judged
    where step is null or next_step is null or fell and (step <> 0 or next_step <> 0) or greatest(step, next_step) * 2 > rise`;
}

/** SQL: the array `items`, numbered from `first`. */
export function startingAt(items: string, first: string): string {
  return `case when ${first} = 1 then ${items} when cardinality(${items}) > 0
    then array_fill((${items})[1], '{1}', array[${first}]) || (${items})[2:] end`;
}

function arraysOf(cells: string): string {
  const names = ['count', 'low', 'high', 'sum'];
  return `select ${ROW}, first_time, last_time, ${names.map((name) => `${startingAt(`${name}s`, 'first')} as ${name}s`).join(', ')} from (
      select device_key, layout_key, start, ${PART} as part, min(position) as first, min(first_time) as first_time, max(last_time) as last_time,
        ${names.map((name) => `array_agg(${name} order by position) as ${name}s`).join(', ')}
      from ${cells} group by ${ROW}
    ) grouped`;
}

/**
 * SQL: common table expressions that insert rollups. `source` has polls whose arrays hold some of their points, numbered from
 * `first`. `whole` has the polls, as they are stored, of those hours whose first point is among them.
 */
export function insertRollupsOf(source: string, whole: string): string {
  const marks = { positions: 'position', offsets_ms: 'offset_ms', values: 'value', direct: 'direct' };
  const markArrays = Object.entries(marks).map(
    ([name, column]) => `array_agg(${column} order by position, offset_ms, epoch_key, seq) as mark_${name}`,
  );
  const shared = 'device_key, layout_key, start, first_time, last_time, counts, lows, highs, sums';
  const hourOnly = ['polls', ...POLL_STATES, ...Object.keys(marks).map((name) => `mark_${name}`)].join(', ');
  return `used_layouts as materialized (
      select key, every_ms from holdfast.layouts where key = any(array(select layout_key from ${source} union select layout_key from ${whole}))
    ), counters as materialized (
      select layout_key, position from holdfast.layout_points
      where counter and layout_key = any(array(select key from used_layouts)) and position between (select min(first) from ${source})
        and (select max(coalesce(array_upper(doubles, 1), array_upper(singles, 1))) from ${source})
    ), cells as (
      select device_key, layout_key, start, position, min(event_time) as first_time, max(event_time) as last_time,
        count(value)::integer as count, coalesce(min(value), 0) as low, coalesce(max(value), 0) as high, coalesce(sum(value), 0) as sum
      from (
        select device_key, layout_key, start, position, event_time, case when ${isUsable('value', 'position')} then value end as value
        from (
          select p.device_key, p.layout_key, p.event_time, p.qualities,
            date_bin(coalesce(holdfast.fine_ms(l.every_ms), ${HOUR_MS}) * interval '1 millisecond', p.event_time, 'epoch') as start,
            unnest(coalesce(p.doubles, p.singles::double precision[])) as value,
            generate_series(p.first, coalesce(array_upper(p.doubles, 1), array_upper(p.singles, 1))) as position
          from ${source} p join used_layouts l on l.key = p.layout_key where p.corrected is not false
        ) p offset 0
      ) usable group by device_key, layout_key, start, position
    ), hour_cells as (
      select device_key, layout_key, holdfast.hour_of(start) as start, position, min(first_time) as first_time, max(last_time) as last_time,
        sum(count)::integer as count, min(low) filter (where count > 0) as low, max(high) filter (where count > 0) as high, sum(sum) as sum
      from cells group by 1, 2, 3, 4
    ), fine_rows as (
      insert into holdfast.rollups (hourly, sealed, ${shared})
      select false, false, ${shared} from (${arraysOf('cells')}) arrays
      where (select holdfast.fine_ms(every_ms) from holdfast.layouts where key = layout_key) is not null
      order by device_key, start
    ), hour_rows as (
      insert into holdfast.rollups (hourly, sealed, ${shared}, ${hourOnly})
      select true, false, ${shared}, ${hourOnly}
      from (select *, 0 as part from (${statesOf(whole, 'used_layouts')}) states) states
      full join (${arraysOf('hour_cells')}) arrays using (${ROW})
      full join (
        select device_key, layout_key, start, ${PART} as part, ${markArrays.join(', ')}
        from (${marksOf(source, 'counters')}) marks group by ${ROW}
      ) marks using (${ROW})
    )`;
}
