// Weighs what NTP and the cloud say against each other and against the monotonic time that has passed.
import { type Confirmation, LARGE_STEP_MS, type Timeline, withConfirmations } from '../../shared/clock/timeline.ts';

export type TimeSource = 'ntp' | 'cloud';

/** What a boot knows of true time. It is saved, so that it outlasts a restart of the daemon. */
export interface TrueTime extends Timeline {
  /** Whose word it rests on. Two clocks that `agreed` outweigh any one. While `disputed`, there are no confirmations. */
  basis: TimeSource | 'agreed' | 'disputed';
  confirmedAtMs: number;
}

export interface Claim {
  source: TimeSource;
  monoMs: number;
  offsetMs: number;
  /** Another clock has said the same: the system clock, or one that the cloud has heard. */
  isSeconded: boolean;
  /** The system clock shows this time. */
  fitsSystemClock: boolean;
  /** The other source is known to say otherwise, or has not been heard. */
  isOpposed: boolean;
}

/** Ten times what a crystal does. */
export const MAX_DRIFT = 0.0005;
/** A smaller change of the offset is not worth a confirmation. */
const NOTICEABLE_MS = 500;
/** Two sound answers can be this far apart on a slow link. */
const UNCERTAINTY_MS = 5000;

export function offsetOf(time: TrueTime | null): number | null {
  return time?.confirmations.at(-1)?.[1] ?? null;
}

/** What is known after the claim. It is `known` itself when the claim is not believed. */
export function weigh(known: TrueTime | null, claim: Claim): TrueTime | null {
  const { source, monoMs, offsetMs, isSeconded } = claim;
  const revised = { revision: Math.max((known?.revision ?? 0) + 1, monoMs), confirmedAtMs: monoMs };
  const afresh: TrueTime = { ...revised, basis: isSeconded ? 'agreed' : source, confirmations: [[monoMs, offsetMs]] };
  const knownMs = offsetOf(known);
  if (!known) return afresh;
  if (knownMs === null) return isSeconded || !claim.isOpposed ? afresh : known;

  const extended = (next: Confirmation): TrueTime => ({
    ...revised,
    basis: isSeconded || known.basis !== source ? 'agreed' : source,
    confirmations: withConfirmations(known.confirmations, [[known.confirmedAtMs, knownMs], next]),
  });
  const stepMs = offsetMs - knownMs;
  const unexplainedMs = Math.abs(stepMs) - MAX_DRIFT * (monoMs - known.confirmedAtMs);
  if (Math.abs(stepMs) < NOTICEABLE_MS)
    return { ...known, basis: isSeconded || known.basis !== source ? 'agreed' : source, confirmedAtMs: monoMs };
  if (known.basis === 'agreed') {
    if (unexplainedMs <= LARGE_STEP_MS) return extended([monoMs, offsetMs]);
    if (!isSeconded) return known;
    // Both times are well founded. Only a pause loses time, so a cloud that is behind was itself paused.
    if (stepMs > 0) return extended([monoMs, offsetMs, true]);
    return claim.fitsSystemClock ? afresh : known;
  }
  if (unexplainedMs <= UNCERTAINTY_MS) return extended([monoMs, offsetMs]);
  // The cloud has put its own clocks to the test before it changes its word.
  const replaces = isSeconded || unexplainedMs <= LARGE_STEP_MS || (source === 'cloud' && known.basis === 'cloud');
  return replaces ? afresh : { ...revised, basis: 'disputed', confirmations: [] };
}

/** The part that the cloud needs. */
export function timelineOf(time: TrueTime | null | undefined): Timeline | undefined {
  return time ? { revision: time.revision, confirmations: time.confirmations } : undefined;
}
