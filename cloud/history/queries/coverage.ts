// Why a chart looks as it does: for each moment of a range, whether it was measured, and if not, why not.
import * as z from 'zod';
import type { Sql } from '../../platform/db/database.ts';
import { lateAfterMs, linkStateOf, type Presence, presenceSql } from '../../platform/link-state.ts';
import { deviceKeyOf } from '../../platform/lookup.ts';
import { formatHours, staleHours } from '../rollups/stale.ts';
import { HOUR_MS } from '../rollups/summarise.ts';
import { type ValueGap, valueGaps } from './value-gaps.ts';

/** From the least worrying to the most. */
const STATES = [
  'measured',
  'filled_in',
  'not_measured',
  'no_value',
  'time_uncertain',
  'on_its_way',
  'out_of_touch',
  'parked',
  'not_answering',
  'lost',
] as const;
type State = (typeof STATES)[number];

const segmentSchema = z.object({
  from_ms: z.number(),
  to_ms: z.number(),
  state: z.enum(STATES),
  reason: z.string().optional().describe('Why it is lost or parked, or which variables have no value'),
});
type Segment = z.infer<typeof segmentSchema>;

export const coverageSchema = z.object({
  device_id: z.string(),
  resolution_ms: z.number().describe('0 when the segments are exact. Otherwise each cell of this width shows its worst state'),
  segments: z.array(segmentSchema).describe('In order and without holes, ending with the range or now'),
});

interface Device extends Presence {
  gatewayKey: number;
  gateway: string;
  everyMs: number;
  reachMs: number;
}

/** What a poll can say about its moment. */
const POLL_STATES: State[] = ['measured', 'filled_in', 'no_value', 'not_answering', 'time_uncertain'];
const MAX_SEGMENTS = 1000;
/** Where two claim the same moment, the later in this list is believed. */
const PRECEDENCE: State[] = [
  'not_measured',
  'parked',
  'on_its_way',
  'out_of_touch',
  'time_uncertain',
  'lost',
  'filled_in',
  'measured',
  'no_value',
  'not_answering',
];

// $4 is the time that is read from polls. Spans reach until the next poll is overdue, so that jitter joins them. Once joined,
// they end when it was due.
const POLLED = `
  with states as (
    select every_ms, state, range_agg(span) as spans
    from holdfast.layouts_within($1, $4::text::tstzmultirange), holdfast.poll_spans($1, layout_key, every_ms, $4::text::tstzmultirange)
    group by every_ms, state
    union all
    select every_ms, state, spans
    from holdfast.rollups join holdfast.layouts l on l.key = layout_key and l.device_id = (select id from holdfast.devices where key = $1),
      lateral (
        values ('measured', measured), ('filled_in', filled_in), ('no_value', no_value), ('not_answering', not_answering),
          ('time_uncertain', time_uncertain)
      ) as s (state, spans)
    where device_key = $1 and hourly and start >= holdfast.from_ms($2) and start < holdfast.from_ms($3)
      and spans is not null and (sealed or not $4::text::tstzmultirange @> start)
  )
  select state, holdfast.to_ms(lower(span)) as from_ms, holdfast.to_ms(upper(span)) - holdfast.reach_ms(every_ms) + every_ms as to_ms
  from (select state, every_ms, unnest(range_agg(spans)) as span from states group by state, every_ms) joined`;

// With no record before them, missing records can reach back no further than one poll each. What the gateway has not yet
// announced is newer than its last record, and than $8.
const MISSING = `
  select * from (
    select state, reason, coalesce(holdfast.to_ms(from_time), holdfast.to_ms(coalesce(to_time, $7)) - records * $4::double precision) as from_ms,
      coalesce(holdfast.to_ms(to_time), $6::bigint) as to_ms
    from (
      select 'lost' as state, reason, records, from_time, to_time from losses where gateway_id = $2 and reason !~ '^sent_under_'
      union all
      select $3::text, null, upper(seqs) - lower(seqs), holdfast.time_before($1, e.key, lower(seqs)), holdfast.time_after($1, e.key, lower(seqs))
      from holdfast.epochs e, unnest(holdfast.awaited_seqs(e)) as seqs where e.gateway_key = $1
      union all
      select $3, null, 0, greatest(holdfast.time_before($1, ${2 ** 31 - 1}, 0), $8::timestamptz,
        (select received_time from holdfast.parked_records where gateway_key = $1 order by epoch_key desc, seq desc limit 1)), null
    ) missing
  ) dated where to_ms > $5::bigint and from_ms < $6`;

// From any gateway: one that the device was moved away from may still poll it.
const PARKED = `
  select 'parked' as state, reason, holdfast.to_ms(coalesce(holdfast.time_before(gateway_key, epoch_key, min(seq)), min(received_time))) as from_ms,
    coalesce(holdfast.to_ms(holdfast.time_after(gateway_key, epoch_key, max(seq))), holdfast.to_ms(max(received_time)) + $2::bigint) as to_ms
  from holdfast.parked_records where device_id = $1 and kind = 'reading' group by gateway_key, epoch_key, reason`;

function joinAlike(segments: Segment[]): Segment[] {
  const joined: Segment[] = [];
  for (const segment of segments) {
    const previous = joined.at(-1);
    if (previous?.state === segment.state && previous.reason === segment.reason) previous.to_ms = segment.to_ms;
    else joined.push({ ...segment });
  }
  return joined;
}

/** Cuts the range wherever a claim starts or ends, and gives each piece to the strongest claim on it. */
function settle(claims: Segment[], fromMs: number, toMs: number, order: readonly State[]): Segment[] {
  const clipped = (ms: number): number => Math.max(fromMs, Math.min(toMs, ms));
  const cuts = [...new Set([fromMs, toMs, ...claims.flatMap((claim) => [clipped(claim.from_ms), clipped(claim.to_ms)])])].sort(
    (a, b) => a - b,
  );
  const indexes = new Map(cuts.map((ms, index) => [ms, index]));
  const owners = new Array<Segment | undefined>(cuts.length - 1).fill(undefined);
  for (const claim of claims.toSorted((a, b) => order.indexOf(a.state) - order.indexOf(b.state))) {
    owners.fill(claim, indexes.get(clipped(claim.from_ms)), indexes.get(clipped(claim.to_ms)));
  }
  return joinAlike(
    owners.map((owner, index) => ({
      from_ms: cuts[index] as number,
      to_ms: cuts[index + 1] as number,
      state: owner?.state ?? 'not_measured',
      reason: owner?.reason ?? undefined,
    })),
  );
}

/** Other devices' polls locate a hole only roughly, so a sliver beside it belongs to it. */
function withoutSlivers(segments: Segment[], sliverMs: number): Segment[] {
  return joinAlike(
    segments.map((segment, index) => {
      if (segment.state !== 'not_measured' || segment.to_ms - segment.from_ms > sliverMs) return segment;
      const [before, after] = [segments[index - 1], segments[index + 1]];
      const hole = [before, after].find((beside) => beside && !POLL_STATES.includes(beside.state));
      // A poll that waits out its timeout makes the next one late. Between two answers, a sliver is a poll that was missed.
      const isMissedPoll = before?.state === after?.state && before?.state !== 'not_answering';
      const heir = hole ?? (isMissedPoll ? undefined : before);
      return heir ? { ...segment, state: heir.state, reason: heir.reason } : segment;
    }),
  );
}

/** Only where the device answered. Elsewhere there is a better reason. */
function withValueGaps(segments: Segment[], gaps: ValueGap[]): Segment[] {
  const claims = gaps.map(({ variables, ...span }): Segment => ({ ...span, state: 'no_value', reason: variables.join(', ') }));
  const order = new Set<State>(['measured', 'filled_in', 'no_value', ...STATES]);
  return settle([...segments, ...claims], segments[0]?.from_ms ?? 0, segments.at(-1)?.to_ms ?? 0, [...order]);
}

export async function coverageOf(
  sql: Sql,
  deviceId: string,
  fromMs: number,
  untilMs: number,
  now: Date,
  variables?: string[],
): Promise<z.infer<typeof coverageSchema>> {
  const deviceKey = await deviceKeyOf(sql, deviceId);
  const toMs = Math.max(fromMs, Math.min(untilMs, now.getTime()));
  const [device] = (await sql.query<Device>(
    `select g.key as "gatewayKey", g.id as gateway, presence.*, $2::timestamptz as now,
       coalesce(l.every_ms, 0) as "everyMs", coalesce(holdfast.reach_ms(l.every_ms), 0) as "reachMs"
     from holdfast.devices d join holdfast.gateways g on g.key = d.gateway_key left join holdfast.layouts l on l.key = d.layout_key
     cross join lateral ${presenceSql('g')} presence where d.key = $1`,
    [deviceKey, now],
  )) as [Device];
  const waiting: State = linkStateOf(device) === 'online' ? 'on_its_way' : 'out_of_touch';
  // What is missing is read first: a record that arrives between the two queries is then claimed twice, not by neither.
  const missing = await sql.query<Segment>(MISSING, [
    device.gatewayKey,
    device.gateway,
    waiting,
    device.everyMs,
    fromMs,
    toMs,
    now,
    waiting === 'on_its_way' ? new Date(now.getTime() - lateAfterMs(device)) : null,
  ]);
  const [startMs, endMs] = [Math.floor((fromMs - device.reachMs) / HOUR_MS) * HOUR_MS, toMs + device.reachMs];
  const polled = formatHours(await staleHours(sql, deviceKey), startMs, endMs);
  const claims = missing.concat(await sql.query<Segment>(POLLED, [deviceKey, startMs, endMs, polled]));
  const resolve = (all: Segment[]): Segment[] => withoutSlivers(settle(all, fromMs, toMs, PRECEDENCE), device.reachMs);
  let segments = resolve(claims.concat(await sql.query<Segment>(PARKED, [deviceId, device.everyMs])));
  // Values are read last, so that a poll which arrives meanwhile is not taken for one without them.
  if (variables && fromMs < toMs) segments = withValueGaps(segments, await valueGaps(sql, deviceId, variables, fromMs, toMs));
  if (segments.length <= MAX_SEGMENTS) return { device_id: deviceId, resolution_ms: 0, segments };
  const cellMs = Math.ceil((toMs - fromMs) / MAX_SEGMENTS);
  const widened = segments.map((segment) => ({
    ...segment,
    from_ms: fromMs + Math.floor((segment.from_ms - fromMs) / cellMs) * cellMs,
    to_ms: fromMs + Math.ceil((segment.to_ms - fromMs) / cellMs) * cellMs,
  }));
  return { device_id: deviceId, resolution_ms: cellMs, segments: settle(widened, fromMs, toMs, STATES) };
}
