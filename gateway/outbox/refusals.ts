import type { RefusalReason, RefusedEvent } from '../../shared/records/events.ts';
import { eventMsOf, type GatewayEvent, type Stamp } from '../../shared/records/record.ts';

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

export interface RefusalContext {
  now: Stamp;
  bootId: string;
  trueOffsetOf(bootId: string): number | null;
}

/** Takes out the counts that began at least `ageMs` ago, as events. */
export function takeRefusals(
  refusals: Refusals,
  ageMs: (reason: RefusalReason) => number,
  context: RefusalContext,
): GatewayEvent[] {
  const events: GatewayEvent[] = [];
  for (const reason of Object.keys(refusals) as RefusalReason[]) {
    const tally = refusals[reason];
    if (!tally) continue;
    const { polls, first, last, bootId } = tally;
    let stamp = context.now;
    let lastAgoMs = Math.max(0, bootId === context.bootId ? stamp.monoMs - last.monoMs : stamp.wallMs - last.wallMs);
    const earlierOffsetMs = bootId === context.bootId ? null : context.trueOffsetOf(bootId);
    if (earlierOffsetMs !== null) {
      // This boot's clock cannot say how long the power was off, so the event takes the true time of the last refusal.
      stamp = { ...stamp, wallMs: eventMsOf(last, earlierOffsetMs), synced: true };
      lastAgoMs = 0;
    }
    const body: RefusedEvent = { reason, polls, firstAgoMs: lastAgoMs + Math.max(0, last.monoMs - first.monoMs), lastAgoMs };
    if (body.firstAgoMs < ageMs(reason)) continue;
    events.push({ kind: 'refused', ...stamp, body: JSON.stringify(body) });
    delete refusals[reason];
  }
  return events;
}
