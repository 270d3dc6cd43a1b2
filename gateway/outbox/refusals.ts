import type { RefusalReason, RefusedEvent } from '../../shared/records/events.ts';
import type { Stamp } from '../../shared/records/record.ts';

export const REFUSALS_KEY = 'refusals';

/**
 * Polls refused since the last 'refused' event. The count is a note, rewritten in place, because an event for each
 * commit would use up the reserve in minutes.
 */
export type Refusals = Partial<Record<RefusalReason, { polls: number; first: Stamp; last: Stamp; bootId: string }>>;

export function countRefusal(refusals: Refusals, reason: RefusalReason, { monoMs, wallMs, synced }: Stamp, bootId: string): void {
  const stamp = { monoMs, wallMs, synced };
  const tally = refusals[reason];
  refusals[reason] = { polls: (tally?.polls ?? 0) + 1, first: tally?.first ?? stamp, last: stamp, bootId };
}

/** Takes out the counts that began at least `ageMs` ago, as event bodies. */
export function takeRefusals(
  refusals: Refusals,
  ageMs: (reason: RefusalReason) => number,
  now: Stamp,
  bootId: string,
): RefusedEvent[] {
  const events: RefusedEvent[] = [];
  for (const reason of Object.keys(refusals) as RefusalReason[]) {
    const tally = refusals[reason];
    if (!tally) continue;
    const lastAgoMs = Math.max(0, tally.bootId === bootId ? now.monoMs - tally.last.monoMs : now.wallMs - tally.last.wallMs);
    const firstAgoMs = lastAgoMs + Math.max(0, tally.last.monoMs - tally.first.monoMs);
    if (firstAgoMs < ageMs(reason)) continue;
    events.push({ reason, polls: tally.polls, firstAgoMs, lastAgoMs });
    delete refusals[reason];
  }
  return events;
}
