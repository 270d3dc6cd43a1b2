// Hours, days and months as the clocks of a time zone show them.
import type { Temporal } from 'temporal-polyfill';
import { UsageError } from '../../../shared/errors.ts';
import { inZone, type Zone } from '../../../shared/text/zones.ts';
import { HOUR_MS } from '../../history/rollups/summarise.ts';

export const PERIOD_KINDS = ['hour', 'day', 'month'] as const;
export type PeriodKind = (typeof PERIOD_KINDS)[number];

export const MAX_PERIODS = 10_000;
const DAY_MS = 24 * HOUR_MS;
export const USUAL_RANGE_MS: Record<PeriodKind, number> = { hour: DAY_MS, day: 30 * DAY_MS, month: 365 * DAY_MS };
const LONGER_THAN_ANY_MS: Record<PeriodKind, number> = { hour: 2 * HOUR_MS, day: 2 * DAY_MS, month: 33 * DAY_MS };

function nextStart(kind: PeriodKind, at: Temporal.ZonedDateTime): Temporal.ZonedDateTime {
  if (kind === 'hour') {
    // An hour that the clocks show twice is two periods.
    const next = at.add({ milliseconds: HOUR_MS - (at.minute * 60 + at.second) * 1000 - at.millisecond });
    return next.offsetNanoseconds === at.offsetNanoseconds ? next : (at.getTimeZoneTransition('next') ?? next);
  }
  const date = at.toPlainDate();
  return (kind === 'day' ? date.add({ days: 1 }) : date.with({ day: 1 }).add({ months: 1 })).toZonedDateTime(at.timeZoneId);
}

/** The starts of the periods that overlap a range, and then the end of the last. */
export function periodBounds(zone: Zone, kind: PeriodKind, fromMs: number, toMs: number): number[] {
  let bounds: number[] = [];
  for (let at = inZone(zone, fromMs - LONGER_THAN_ANY_MS[kind]); at.epochMilliseconds < toMs; ) {
    at = nextStart(kind, at);
    if (at.epochMilliseconds <= fromMs) bounds = [];
    if (bounds.push(at.epochMilliseconds) > MAX_PERIODS + 1)
      throw new UsageError(`That is over ${MAX_PERIODS} ${kind}s. Ask for a shorter range.`);
  }
  return bounds;
}
