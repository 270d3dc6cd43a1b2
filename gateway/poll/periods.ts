/**
 * The number of the period that a poll falls in. A poll belongs to the boundary that it is nearest to, so a small move of the
 * origin does not begin a period twice.
 */
export function nearestPeriod(sinceOriginMs: number, pollEveryMs: number, periodMs: number): number {
  return Math.floor((sinceOriginMs + pollEveryMs / 2) / periodMs);
}
