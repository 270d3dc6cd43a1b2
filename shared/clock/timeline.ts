// How a boot's monotonic times map to true time. Both ends date records by it.
import type { ClockTrust, Stamp } from '../records/record.ts';

/**
 * At `monoMs`, true time was `offsetMs` ahead of monotonic time. `afterPause` says that the monotonic clock stood still
 * at some unknown moment since the confirmation before, as it does in a paused virtual machine.
 */
export type Confirmation = readonly [monoMs: number, offsetMs: number, afterPause?: true];

/** Oldest first. Empty while the boot's true time is unknown or in doubt. */
export type Confirmations = readonly Confirmation[];

export interface Timeline {
  /** Rises with each change within a boot. */
  revision: number;
  confirmations: Confirmations;
}

export const MAX_CONFIRMATIONS = 64;
/** A system clock this close to true time is right. */
export const SYNCED_WITHIN_MS = 1000;
/** Clocks further apart than this cannot both be roughly right. */
export const LARGE_STEP_MS = 60_000;
/** A confirmation this close to the line between its neighbours adds nothing. */
const REDUNDANT_WITHIN_MS = 250;
const END_OF_TIME_MS = 2 ** 47;

/** A 0.1.0 gateway knows one offset a boot, and not when it learnt it. */
export function confirmationsOf(timeline: Timeline | null | undefined, singleOffsetMs: number | null): Confirmations {
  return singleOffsetMs === null ? (timeline?.confirmations ?? []) : [[END_OF_TIME_MS, singleOffsetMs]];
}

function between([fromMs, fromOffsetMs]: Confirmation, [toMs, toOffsetMs]: Confirmation, monoMs: number): number {
  return Math.round(fromOffsetMs + ((toOffsetMs - fromOffsetMs) * (monoMs - fromMs)) / (toMs - fromMs));
}

/** A crystal drifts evenly, so the offset is interpolated. Null where it is not known. */
export function offsetAt(confirmations: Confirmations, monoMs: number): number | null {
  let index = confirmations.length;
  while (index > 0 && (confirmations[index - 1] as Confirmation)[0] > monoMs) index--;
  const next = confirmations[index];
  if (index === 0) return next?.[1] ?? null;
  const last = confirmations[index - 1] as Confirmation;
  if (!next || last[0] === monoMs) return last[1];
  return next[2] ? null : between(last, next, monoMs);
}

export function eventMsOf({ synced, wallMs, monoMs }: Stamp, confirmations: Confirmations): number {
  const offsetMs = synced ? null : offsetAt(confirmations, monoMs);
  return offsetMs === null ? wallMs : monoMs + offsetMs;
}

export function trustOf({ synced, wallMs, monoMs }: Stamp, confirmations: Confirmations): ClockTrust {
  const first = confirmations[0];
  if (!first) return synced ? 'synced' : 'unsynced';
  const offsetMs = offsetAt(confirmations, monoMs);
  if (offsetMs === null) return 'unsynced';
  return synced || (monoMs >= first[0] && Math.abs(monoMs + offsetMs - wallMs) <= SYNCED_WITHIN_MS) ? 'synced' : 'corrected';
}

/** The monotonic time, to a second or so, of a record that was stamped as synced. */
export function monoMsAt(confirmations: Confirmations, wallMs: number): number {
  const [, offsetMs = 0] = confirmations.findLast(([monoMs, offsetMs]) => monoMs + offsetMs <= wallMs) ?? confirmations[0] ?? [];
  return wallMs - offsetMs;
}

/** Adds later confirmations, and drops those that say least. */
export function withConfirmations(earlier: Confirmations, later: Confirmations): Confirmations {
  const all = [...earlier];
  for (const confirmation of later) if (confirmation[0] > (all.at(-1)?.[0] ?? -1)) all.push(confirmation);
  for (;;) {
    const errors = all.map((middle, index) => {
      const [before, after] = [all[index - 1], all[index + 1]];
      if (!before || !after) return Number.POSITIVE_INFINITY;
      return middle[2] || after[2] ? END_OF_TIME_MS : Math.abs(between(before, after, middle[0]) - middle[1]);
    });
    const least = Math.min(...errors);
    if (least > REDUNDANT_WITHIN_MS && all.length <= MAX_CONFIRMATIONS) return all;
    const index = errors.indexOf(least);
    const [monoMs, offsetMs] = all[index + 1] as Confirmation;
    // With no room left for it, a pause widens the time that is unknown.
    if (all[index]?.[2]) all[index + 1] = [monoMs, offsetMs, true];
    all.splice(index, 1);
  }
}

/** The monotonic time from which records dated by `before` need dating again by `after`, or null if none do. */
export function firstDifferenceMs(before: Confirmations, after: Confirmations): number | null {
  // Both are straight between these, so that is where they differ most. A pause shows just after one.
  const corners = [0, ...[...before, ...after].flatMap(([monoMs]) => [monoMs, monoMs + 1])].sort((a, b) => a - b);
  const index = corners.findIndex((monoMs) => {
    const [was, is] = [offsetAt(before, monoMs), offsetAt(after, monoMs)];
    if (was === null || is === null) return was !== is;
    // A gateway that lost its store has forgotten how its crystal drifted earlier, and must not undo that correction.
    const hasForgotten = monoMs < (after[0]?.[0] ?? 0) && before.length > 1;
    return Math.abs(was - is) > (hasForgotten ? LARGE_STEP_MS : SYNCED_WITHIN_MS);
  });
  return index < 0 ? null : (corners[index - 1] ?? 0);
}
