import type { Clock } from '../cloud/platform/clock/clock.ts';

/** A cloud clock that shows what it is told, and has no doubts. */
export function givenClock(nowMs: () => number = Date.now): Clock {
  return { nowMs, now: () => new Date(nowMs()), assurance: 'certain', isContradicted: false, earliestMs: nowMs, hear(): void {} };
}
