// A device's past polls as its rules saw them: only the variables that they use, calibrated, and NaN unless good. A page at a time.
import { type Layout, layoutSchema, periodsOf } from '../../../shared/records/layout.ts';
import { Quality, UNANSWERED } from '../../../shared/records/quality.ts';
import { valueUnlessGood } from '../../../shared/rules/over-range.ts';
import { MAX_SPACINGS_UNBROKEN, type PastPoll } from '../../../shared/rules/replay.ts';
import type { Sql } from '../../platform/db/database.ts';
import { calibrated, type DeviceMetadata, type Point } from './metadata.ts';

export interface RuleInput extends Pick<PastPoll, 'timeMs' | 'everyMs' | 'pollEveryMs' | 'values' | 'anyGood'> {
  epochKey: number;
  seq: number;
  /** Its time comes from a clock that was never confirmed. */
  isUnsynced: boolean;
}

export interface RuleInputQuery {
  variables: string[];
  fromMs: number;
  toMs: number;
}

interface Row extends Pick<RuleInput, 'timeMs' | 'epochKey' | 'seq' | 'isUnsynced'> {
  layout: number;
  values: (number | null)[];
  qualities: Uint8Array | null;
}

/** Judging a page holds up nothing else in the process for more than a few milliseconds. */
const PAGE_POLLS = 2000;

export function parseLayout(body: Uint8Array): Layout {
  return layoutSchema.parse(JSON.parse(Buffer.from(body).toString()));
}

/** By key, the device's current one first and then newest first. */
export async function layoutsOf(sql: Sql, { points }: DeviceMetadata): Promise<Map<number, Layout>> {
  const rows = await sql.query<{ key: number; body: Uint8Array }>(
    'select key, body from holdfast.layouts where key = any($1::integer[]) order by array_position($1::integer[], key)',
    [[...new Set(points.map(({ layout }) => layout))]],
  );
  return new Map(rows.map(({ key, body }) => [key, parseLayout(body)]));
}

/** Bounded in time on both sides, so that no plan reads more than a page. A float32 goes through text, to become its shortest decimal. */
function pageSql(variableCount: number): string {
  const values = Array.from({ length: variableCount }, (_, slot) => {
    const position = `w.positions[${slot + 1}]`;
    return `coalesce(p.doubles[${position}], p.singles[${position}]::text::double precision)`;
  });
  return `select holdfast.to_ms(p.event_time) as "timeMs", p.epoch_key as "epochKey", p.seq, p.layout_key as layout, p.qualities,
      p.corrected is false as "isUnsynced", to_json(array[${values.join(', ')}]::double precision[]) as values
    from (
      select * from holdfast.polls
      where device_key = $1 and layout_key = any($2::integer[]) and event_time >= holdfast.from_ms($3) and event_time < holdfast.from_ms($4)
        and (event_time > holdfast.from_ms($3) or (epoch_key, seq) > ($5, $6))
        and event_time <= (select coalesce(holdfast.time_of_poll($1, $2, holdfast.from_ms($3), holdfast.from_ms($4), ${PAGE_POLLS}), holdfast.from_ms($4)))
      order by event_time, epoch_key, seq limit ${PAGE_POLLS}
    ) p
    join jsonb_to_recordset($7::text::jsonb) as w (layout integer, positions integer[]) on w.layout = p.layout_key
    order by p.event_time, p.epoch_key, p.seq`;
}

/** In order of time. A point that is read less often than its device keeps its value until a poll goes unanswered or its next reading is overdue. */
export async function* ruleInputs(
  sql: Sql,
  { deviceKey, points, ratios }: DeviceMetadata,
  layouts: Map<number, Layout>,
  { variables, fromMs, toMs }: RuleInputQuery,
): AsyncIterable<RuleInput[]> {
  const slots = new Map([...layouts.keys()].map((key) => [key, variables.map((): Point | null => null)]));
  for (const point of points) {
    const slot = variables.indexOf(point.variable);
    if (slot >= 0) (slots.get(point.layout) as (Point | null)[])[slot] = point;
  }
  const positions = JSON.stringify(
    [...slots].map(([layout, own]) => ({ layout, positions: own.map((point) => point?.position ?? null) })),
  );
  const held = variables.map(() => ({ value: Number.NaN, untilMs: 0, epochKey: 0 }));

  function inputOf({ timeMs, epochKey, seq, isUnsynced, layout, values: stored, qualities }: Row): RuleInput | [] {
    const own = layouts.get(layout) as Layout;
    const [{ slowEveryMs }, { everyMs, pollEveryMs }] = [own, periodsOf(own)];
    const anyGood = qualities?.includes(Quality.good) ?? true;
    if (!slowEveryMs && qualities?.every((quality) => UNANSWERED.includes(quality)))
      for (const kept of held) kept.value = Number.NaN;
    const values = (slots.get(layout) as (Point | null)[]).map((point, slot) => {
      const kept = held[slot] as (typeof held)[number];
      if (!point) return kept.epochKey === epochKey && timeMs <= kept.untilMs ? kept.value : Number.NaN;
      const raw = stored[slot];
      const quality = qualities?.[point.position - 1] ?? Quality.good;
      const isGood = typeof raw === 'number' && quality === Quality.good;
      const value = isGood ? (calibrated(raw, point, ratios, timeMs) ?? Number.NaN) : valueUnlessGood(quality);
      if (slowEveryMs) held[slot] = { value, epochKey, untilMs: timeMs + MAX_SPACINGS_UNBROKEN * everyMs };
      return value;
    });
    return slowEveryMs ? [] : { timeMs, everyMs, pollEveryMs, epochKey, seq, isUnsynced, values, anyGood };
  }

  const text = pageSql(variables.length);
  for (let after = { timeMs: fromMs, epochKey: 0, seq: 0 }; ; ) {
    const rows = await sql.query<Row>(text, [
      deviceKey,
      [...layouts.keys()],
      after.timeMs,
      toMs,
      after.epochKey,
      after.seq,
      positions,
    ]);
    yield rows.flatMap(inputOf);
    if (rows.length < PAGE_POLLS) return;
    after = rows.at(-1) as Row;
  }
}
