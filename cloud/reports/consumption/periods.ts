// Hours, days and months as the clocks of a time zone show them.
import { UsageError } from '../../../shared/errors.ts';
import { HOUR_MS } from '../../history/rollups/summarise.ts';

export const PERIOD_KINDS = ['hour', 'day', 'month'] as const;
export type PeriodKind = (typeof PERIOD_KINDS)[number];

/** How far the zone's clocks are ahead of UTC at a moment, in milliseconds. */
export type Zone = (ms: number) => number;

export const MAX_PERIODS = 10_000;
const DAY_MS = 24 * HOUR_MS;
const LONGER_THAN_ANY_MS: Record<PeriodKind, number> = { hour: 2 * HOUR_MS, day: 2 * DAY_MS, month: 33 * DAY_MS };

export function zoneNamed(timeZone: string): Zone {
  let format: Intl.DateTimeFormat;
  try {
    format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset', year: 'numeric' });
  } catch {
    throw new UsageError(`"${timeZone}" is not a time zone. Name one like Europe/Istanbul or UTC.`);
  }
  return (ms) => {
    const [, sign = '+', hours = 0, minutes = 0, seconds = 0] =
      /GMT([+-])(\d\d):(\d\d)(?::(\d\d))?/.exec(format.format(ms)) ?? [];
    return Number(`${sign}1000`) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  };
}

/** The first moment after `fromMs` at which the offset differs, given that it does at `toMs`. */
function transitionAfter(zone: Zone, fromMs: number, toMs: number): number {
  const offsetMs = zone(fromMs);
  let [before, after] = [fromMs, toMs];
  while (after - before > 1) {
    const middle = Math.floor((before + after) / 2);
    if (zone(middle) === offsetMs) before = middle;
    else after = middle;
  }
  return after;
}

/** The first moment from `fromMs` on at which the clocks show `localMs` or later. */
export function whenClocksReach(zone: Zone, localMs: number, fromMs = localMs - DAY_MS): number {
  for (let atMs = fromMs; ; ) {
    const offsetMs = zone(atMs);
    const reachedMs = Math.max(atMs, localMs - offsetMs);
    if (zone(reachedMs) === offsetMs) return reachedMs;
    atMs = transitionAfter(zone, atMs, reachedMs);
  }
}

function nextStart(zone: Zone, kind: PeriodKind, atMs: number): number {
  const offsetMs = zone(atMs);
  const local = new Date(atMs + offsetMs);
  if (kind === 'hour') {
    // An hour that the clocks show twice is two periods.
    const nextMs = local.setUTCMinutes(60, 0, 0) - offsetMs;
    return zone(nextMs) === offsetMs ? nextMs : transitionAfter(zone, atMs, nextMs);
  }
  local.setUTCHours(kind === 'day' ? 24 : 0, 0, 0, 0);
  if (kind === 'month') local.setUTCMonth(local.getUTCMonth() + 1, 1);
  return whenClocksReach(zone, local.getTime(), atMs);
}

/** The starts of the periods that overlap a range, and then the end of the last. */
export function periodBounds(zone: Zone, kind: PeriodKind, fromMs: number, toMs: number): number[] {
  let bounds = [fromMs - LONGER_THAN_ANY_MS[kind]];
  for (let atMs = bounds[0] as number; atMs < toMs; ) {
    atMs = nextStart(zone, kind, atMs);
    if (atMs <= fromMs) bounds = [];
    if (bounds.push(atMs) > MAX_PERIODS + 1)
      throw new UsageError(`That is over ${MAX_PERIODS} ${kind}s. Ask for a shorter range.`);
  }
  return bounds;
}

/** ISO 8601 with the zone's offset, such as 2027-03-28T00:00:00+01:00. */
export function formatInZone(zone: Zone, ms: number): string {
  const offsetMs = Math.trunc(zone(ms) / 60_000) * 60_000;
  const offset = `${offsetMs < 0 ? '-' : '+'}${new Date(Math.abs(offsetMs)).toISOString().slice(11, 16)}`;
  return new Date(ms + offsetMs).toISOString().slice(0, 19) + offset;
}
