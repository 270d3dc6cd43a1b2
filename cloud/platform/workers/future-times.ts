// A clock that was ahead leaves times in the future. They say nothing of when a thing happened, and nothing may wait for them.

/** More than replicas' clocks may differ by, and than a statement may wait for a lock. */
export const AHEAD_MS = 60_000;

/** SQL: whether the stored `time` lies in the future of the parameter `now`. */
export function isAhead(time: string, now: string): string {
  return `${time} > ${now}::timestamptz + interval '${AHEAD_MS} milliseconds'`;
}
