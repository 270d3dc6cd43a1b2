// After a large transfer or a lowered budget the month's schedule is out of reach for days. Readings then get what is left at an even pace.
import type { Plan } from './plan.ts';
import { DAY_MS } from './usage.ts';

/** It starts with this long's share, which pays for the restart after an update. */
const HEAD_START_MS = 3_600_000;
/** What a sending overshoots by is paid back. What a storm of alarms takes beyond that lowers the pace, and stops no readings. */
const MOST_OWED_BYTES = 16_384;

/**
 * The bytes that readings may take at that pace, or null while the schedule has more room.
 * `spentBytes` leaves out transfers: they lower the pace too.
 */
export function nextEvenShare(shareBytes: number | null, plan: Plan, elapsedMs: number, spentBytes: number): number | null {
  const { scheduledBytes, bytesPerMs } = plan;
  if (scheduledBytes > Math.max(0, shareBytes ?? 0)) return null;
  if (shareBytes === null) return bytesPerMs * HEAD_START_MS;
  const bytes = shareBytes + bytesPerMs * Math.max(0, elapsedMs) - spentBytes;
  return Math.max(-MOST_OWED_BYTES, Math.min(bytes, bytesPerMs * DAY_MS));
}
