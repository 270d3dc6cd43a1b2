// Counts of what was measured but never accepted, and how they become 'refused' events.
import { confirmationsOf, eventMsOf } from '../../shared/clock/timeline.ts';
import type { RefusalReason, RefusedEvent } from '../../shared/records/events.ts';
import type { GatewayEvent, Stamp } from '../../shared/records/record.ts';

export interface Tally {
  reason: RefusalReason;
  polls: number;
  /** On the monotonic clock of `bootId`, the boot of `last`. It is negative if the count began in an earlier boot. */
  first: Pick<Stamp, 'monoMs'>;
  last: Stamp;
  bootId: string;
}

export interface RefusalContext {
  bootId: string;
  stamp(): Stamp;
  trueOffsetOf(bootId: string): number | null;
}

/** Each boot keeps its own count and times. Beyond this the oldest are merged, so that a crash loop needs no more room. */
const MAX_TALLIES_PER_REASON = 3;
/** The most that the cloud takes. */
const MAX_AGO_MS = 2 ** 42;

export function tallyOf(reason: RefusalReason, polls: number, first: Stamp, last: Stamp, bootId: string): Tally {
  const { monoMs, wallMs, synced } = last;
  return { reason, polls, first: { monoMs: first.monoMs }, last: { monoMs, wallMs, synced }, bootId };
}

const spanOf = ({ first, last }: Tally): number => Math.max(0, last.monoMs - first.monoMs);

function merge(older: Tally, newer: Tally, { trueOffsetOf }: RefusalContext): Tally {
  const polls = older.polls + newer.polls;
  if (older.bootId === newer.bootId) {
    const last = older.last.monoMs > newer.last.monoMs ? older.last : newer.last;
    return { ...newer, polls, first: { monoMs: Math.min(older.first.monoMs, newer.first.monoMs) }, last };
  }
  const endMs = ({ last, bootId }: Tally): number => eventMsOf(last, confirmationsOf(null, trueOffsetOf(bootId)));
  const spanMs = spanOf(older) + Math.max(spanOf(newer), endMs(newer) - endMs(older));
  return { ...newer, polls, first: { monoMs: newer.last.monoMs - spanMs } };
}

/** Both lists are oldest first. */
export function addTallies(tallies: readonly Tally[], added: readonly Tally[], context: RefusalContext): Tally[] {
  let all = [...tallies];
  for (const tally of added) {
    const alike = all.filter(({ reason }) => reason === tally.reason);
    const sameBoot = alike.find(({ bootId }) => bootId === tally.bootId);
    if (sameBoot) {
      all[all.indexOf(sameBoot)] = merge(sameBoot, tally, context);
      continue;
    }
    const [oldest, next] = alike;
    if (oldest && next && alike.length >= MAX_TALLIES_PER_REASON) {
      all = all.filter((other) => other !== oldest).map((other) => (other === next ? merge(oldest, next, context) : other));
    }
    all.push(tally);
  }
  return all;
}

export function eventOf(tally: Tally, context: RefusalContext): GatewayEvent {
  const { reason, polls, last, bootId } = tally;
  let stamp = context.stamp();
  let agoMs = stamp.monoMs - last.monoMs;
  if (bootId !== context.bootId) {
    const offsetMs = context.trueOffsetOf(bootId);
    const isTimeKnown = last.synced || offsetMs !== null;
    // This boot's clock cannot say how long the power was off, so the event takes the true time of the last refusal.
    if (isTimeKnown) stamp = { ...stamp, wallMs: eventMsOf(last, confirmationsOf(null, offsetMs)), synced: true };
    agoMs = isTimeKnown ? 0 : stamp.wallMs - last.wallMs;
  }
  const bounded = (ms: number): number => Math.min(MAX_AGO_MS, Math.max(0, Math.round(ms)));
  const lastAgoMs = bounded(agoMs);
  const body: RefusedEvent = { reason, polls, firstAgoMs: bounded(lastAgoMs + spanOf(tally)), lastAgoMs };
  return { kind: 'refused', ...stamp, body: JSON.stringify(body) };
}
