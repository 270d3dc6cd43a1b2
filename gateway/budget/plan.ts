// How a budget is shared out over its month.

import { MAX_IDLE_MS } from '../../shared/wire/cadence.ts';
import { RESERVE_SHARE } from '../../shared/wire/data-use.ts';
import { periodOf, type Usage } from './usage.ts';

/** This share of a month's bytes may be spent ahead of time, as on a backlog just after the renewal. */
const ADVANCE_SHARE = 0.1;
/** With its share of the hourly health. */
const KEEP_ALIVE_BYTES = 240;
/** The most that the broker allows. A NAT may forget such a connection, and commands then wait for the next. */
const RARE_KEEP_ALIVE_MS = 1_200_000;

export interface Plan {
  usedBytes: number;
  /** Before the reserve is reached. Negative within it. */
  leftBytes: number;
  leftMs: number;
  /** The even pace that would just use up what is left. */
  bytesPerMs: number;
  /** How far the use is behind its schedule, as a share of the advance: 1 at the renewal, and 0 when it is used up. */
  credit: number;
  /** The same in bytes. */
  scheduledBytes: number;
  /** One that outlasts a NAT, if what is left can pay for that. */
  keepAliveMs: number;
  /** What those will cost until the renewal. */
  idleBytes: number;
}

export function planOf(usage: Usage, { bytes, renewsOn }: { bytes: number; renewsOn: number }): Plan {
  const { nowMs } = usage;
  const { startMs, endMs } = periodOf(nowMs, renewsOn);
  const spendable = bytes * (1 - RESERVE_SHARE);
  const usedBytes = usage.bytesSince(startMs);
  const [leftBytes, leftMs] = [spendable - usedBytes, endMs - nowMs];
  const scheduledBytes = leftBytes - (spendable * (1 - ADVANCE_SHARE) * leftMs) / (endMs - startMs);
  const idleBytesAt = (everyMs: number): number => (KEEP_ALIVE_BYTES * leftMs) / everyMs;
  // Commands need them, so they may draw on half of the reserve.
  const isAffordable = idleBytesAt(MAX_IDLE_MS) <= leftBytes + (bytes * RESERVE_SHARE) / 2;
  const keepAliveMs = isAffordable ? MAX_IDLE_MS : RARE_KEEP_ALIVE_MS;
  const idleBytes = idleBytesAt(keepAliveMs);
  return {
    ...{ usedBytes, leftBytes, leftMs, scheduledBytes, keepAliveMs, idleBytes },
    bytesPerMs: Math.max(0, leftBytes) / leftMs,
    credit: scheduledBytes / (spendable * ADVANCE_SHARE),
  };
}

/** What readings may take now. */
export function roomBytesOf({ leftBytes, idleBytes, scheduledBytes }: Plan, evenShareBytes: number | null): number {
  return Math.min(leftBytes - idleBytes, evenShareBytes ?? scheduledBytes);
}
