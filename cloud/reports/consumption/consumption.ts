// Consumption is the difference of raw counters, times the ratio of its own time.
import * as z from 'zod';
import { UsageError } from '../../../shared/errors.ts';
import type { RatioHistory } from '../../../shared/records/values.ts';
import { formatInZone, zoneNamed } from '../../../shared/text/zones.ts';
import { countersWithSamples, type PointSample } from '../../history/queries/counter-samples.ts';
import { bySeries, calibrated, metadataOf, type Point, ratioChangesOf } from '../../history/queries/metadata.ts';
import type { Sql } from '../../platform/db/database.ts';
import { type Step, stepsOf } from './counter.ts';
import { PERIOD_KINDS, type PeriodKind, periodBounds } from './periods.ts';

const FLAGS = ['partial', 'estimated', 'glitch', 'reset', 'jump', 'uncalibrated'] as const;
type Flag = (typeof FLAGS)[number];

const periodSchema = z.object({
  start: z.string().describe("ISO 8601 with the zone's offset"),
  end: z.string(),
  value: z.number().nullable().describe('Null when no readings enclose any of the period, or a CT ratio is missing'),
  flags: z.array(z.enum(FLAGS)),
  left_out: z.number().optional().describe('With the flag jump: what the counter leapt by, which value does not include'),
});

export const consumptionSchema = z.object({
  device_id: z.string(),
  per: z.enum(PERIOD_KINDS),
  tz: z.string(),
  counters: z.array(
    z.object({ variable: z.string(), unit: z.string(), total: z.number().nullable(), periods: z.array(periodSchema) }),
  ),
});
export type Consumption = z.infer<typeof consumptionSchema>;

export interface ConsumptionQuery {
  fromMs: number;
  toMs: number;
  per: PeriodKind;
  tz: string;
  variables?: string[];
}

interface Tally {
  value: number;
  leftOut: number;
  coveredMs: number;
  flags: Set<Flag>;
}

/** Sharing a shorter wait than this between two periods is not worth a flag. */
const LEAST_GAP_MS = 60_000;
/** Counters times days. It bounds the samples held in memory. */
const MAX_COUNTER_DAYS = 4000;

function tidy(sum: number): number {
  return Number.isInteger(sum) ? sum : Number(sum.toPrecision(12));
}

/** Where a point's scale or transformers were redefined, its numbers before and after cannot be subtracted. */
function stepsAcrossLayouts(samples: PointSample[]): Step<PointSample>[] {
  const steps: Step<PointSample>[] = [];
  for (let first = 0, end = 1; end <= samples.length; end++) {
    const [from, to] = [samples[end - 1] as PointSample, samples[end]];
    if (to?.point.scale === from.point.scale && to.point.ct === from.point.ct && to.point.vt === from.point.vt) continue;
    for (const step of stepsOf(samples.slice(first, end))) steps.push(step);
    if (to) steps.push({ from, to, amount: 0, flag: 'reset' });
    first = end;
  }
  return steps;
}

/** Adds the part of a step from `startMs` until `endMs`, in which one ratio holds. A step is spread evenly over its time. */
function addPart(
  tally: Tally,
  { from, to, amount, flag }: Step<PointSample>,
  startMs: number,
  endMs: number,
  ratios: RatioHistory,
): void {
  const stepMs = to.ms - from.ms;
  const isWhole = endMs - startMs === stepMs;
  const raw = isWhole ? amount : (amount * (endMs - startMs)) / stepMs;
  const value = calibrated(raw, from.point, ratios, startMs) ?? calibrated(raw, to.point, ratios, startMs);
  if (value === null) tally.flags.add('uncalibrated');
  else if (flag === 'jump') tally.leftOut += value;
  else tally.value += value;
  tally.coveredMs += endMs - startMs;
  if (flag) tally.flags.add(flag);
  if (!isWhole && amount > 0 && stepMs > Math.max(LEAST_GAP_MS, from.point.reachMs)) tally.flags.add('estimated');
}

function tallyPeriods(steps: Step<PointSample>[], bounds: number[], ratios: RatioHistory): Tally[] {
  let first = 0;
  return bounds.slice(1).map((endMs, period) => {
    const startMs = bounds[period] as number;
    const tally: Tally = { value: 0, leftOut: 0, coveredMs: 0, flags: new Set() };
    const endsBefore = ({ from, to }: Step): boolean => to.ms <= startMs && from.ms < startMs;
    while (first < steps.length && endsBefore(steps[first] as Step)) first++;
    for (let index = first; index < steps.length && (steps[index] as Step).from.ms < endMs; index++) {
      const step = steps[index] as Step<PointSample>;
      let atMs = Math.max(step.from.ms, startMs);
      const untilMs = Math.min(step.to.ms, endMs);
      for (const changeMs of ratioChangesOf(step.from.point, ratios)) {
        if (changeMs <= atMs || changeMs >= untilMs) continue;
        addPart(tally, step, atMs, changeMs, ratios);
        atMs = changeMs;
      }
      addPart(tally, step, atMs, untilMs, ratios);
    }
    if (tally.coveredMs > 0 && tally.coveredMs < endMs - startMs) tally.flags.add('partial');
    return tally;
  });
}

export async function consumptionOf(sql: Sql, deviceId: string, query: ConsumptionQuery, nowMs: number): Promise<Consumption> {
  const zone = zoneNamed(query.tz);
  const all = await metadataOf(sql, deviceId, query.variables);
  const metadata = { ...all, points: all.points.filter(({ counter }) => counter) };
  const plain = query.variables?.find((name) => !metadata.points.some(({ variable }) => variable === name));
  if (plain) throw new UsageError(`${plain} is not a counter. Mark its point "counter: true" on the gateway.`);
  const groups = bySeries(metadata.points);
  const days = Math.floor(MAX_COUNTER_DAYS / Math.max(1, groups.length));
  if (query.toMs - query.fromMs > days * 86_400_000) {
    throw new UsageError(`That is over ${days} days for these counters. Ask for a shorter range, or name fewer in "variable".`);
  }
  const bounds = periodBounds(zone, query.per, query.fromMs, query.toMs);
  const labels = bounds.map((ms) => formatInZone(zone, ms));
  const counters: Consumption['counters'] = [];
  const around = { fromMs: bounds[0] as number, toMs: bounds.at(-1) as number, nowMs };
  for await (const [points, samples] of countersWithSamples(sql, metadata, groups, around)) {
    const { variable, unit, current } = points[0] as Point;
    const periods = tallyPeriods(stepsAcrossLayouts(samples), bounds, metadata.ratios).map(
      ({ value, leftOut, coveredMs, flags }, period) => ({
        start: labels[period] as string,
        end: labels[period + 1] as string,
        value: coveredMs === 0 || flags.has('uncalibrated') ? null : tidy(value),
        flags: FLAGS.filter((flag) => flags.has(flag)),
        left_out: flags.has('jump') ? tidy(leftOut) : undefined,
      }),
    );
    const values = periods.flatMap(({ value }) => value ?? []);
    const isKnown = values.length > 0 && !periods.some(({ flags }) => flags.includes('uncalibrated'));
    const total = isKnown ? tidy(values.reduce((sum, value) => sum + value, 0)) : null;
    if (current || values.length > 0) counters.push({ variable, unit, total, periods });
  }
  return { device_id: deviceId, per: query.per, tz: query.tz, counters };
}
