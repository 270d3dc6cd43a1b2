// The stretch of time that a device's charts show: the last so much, moving with the clock, or a fixed one.
import type { Address } from '../address.ts';
import { nowMs, type Query } from '../api.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../format.ts';

export interface Span {
  fromMs: number;
  toMs: number;
}

export const PRESETS = new Map([
  ['5m', 5 * MINUTE_MS],
  ['15m', 15 * MINUTE_MS],
  ['1h', HOUR_MS],
  ['6h', 6 * HOUR_MS],
  ['24h', DAY_MS],
  ['7d', 7 * DAY_MS],
  ['30d', 30 * DAY_MS],
]);

const SHORTEST_MS = 4 * SECOND_MS;
const LEAST_MARGIN_MS = 5 * MINUTE_MS;
const USUAL_POLLS_SHOWN = 60;

export interface Range {
  /** Null for a fixed range. */
  preset: string | null;
  /** Equal for equal ranges. */
  key: string;
  span(): Span;
}

/** By default, the shortest preset from 15 minutes up that holds a fair number of polls, and `leastMs`. */
export function rangeOf({ from = '', to = '', range = '' }: Address['query'], everyMs: number, leastMs = 0): Range {
  const [fromMs, toMs] = [Date.parse(from), Date.parse(to)];
  if (fromMs < toMs) return { preset: null, key: `${fromMs}-${toMs}`, span: () => ({ fromMs, toMs }) };
  const wantedMs = Math.max(15 * MINUTE_MS, USUAL_POLLS_SHOWN * everyMs, leastMs);
  const preset = PRESETS.has(range) ? range : ([...PRESETS].find(([, ms]) => ms >= wantedMs)?.[0] ?? '30d');
  return { preset, key: preset, span: () => ({ fromMs: nowMs() - (PRESETS.get(preset) as number), toMs: nowMs() }) };
}

/** The address of a fixed range, in whole seconds of UTC so that it means the same to everyone. */
export function fixedRange(fromMs: number, toMs: number): Query {
  const marginMs = Math.max(0, SHORTEST_MS - (toMs - fromMs)) / 2;
  const text = (ms: number): string => new Date(Math.max(0, ms)).toISOString().replace(/\.\d+/, '');
  return { range: null, from: text(fromMs - marginMs), to: text(toMs + marginMs) };
}

export function rangeAround(fromMs: number, toMs: number): Query {
  const marginMs = fromMs === toMs ? LEAST_MARGIN_MS : (toMs - fromMs) / 2;
  return fixedRange(fromMs - marginMs, toMs + marginMs);
}

/** Scales a span about its middle and shifts it by a share of its length, but not into the future. */
export function moved({ fromMs, toMs }: Span, scale: number, shift: number): Query {
  const lengthMs = (toMs - fromMs) * scale;
  const endMs = Math.min(Math.max(nowMs(), toMs), (fromMs + toMs + lengthMs) / 2 + shift * lengthMs);
  return fixedRange(endMs - lengthMs, endMs);
}
