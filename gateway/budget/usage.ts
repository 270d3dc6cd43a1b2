// The bytes of each day and the recent pace. Days are kept, and not one total, so that a new renewal day or a mended clock is counted right.
import type { DataUse } from '../../shared/wire/data-use.ts';

export const DAY_MS = 86_400_000;
export const USAGE_KEY = 'data-use';
const DAYS_KEPT = 40;
/** The pace forgets with this time constant. */
const PACE_MEMORY_MS = DAY_MS;
const FORECAST_AFTER_MS = 3_600_000;

export interface SavedUsage {
  /** Days since 1970 in UTC, oldest first. */
  days: [day: number, bytes: number][];
  /** The time that it had got to. */
  atMs: number;
  /** Those of the newest day that were counted while the time was not known. */
  guessedBytes: number;
  pace: { bytes: number; ms: number };
}

export interface Period {
  startMs: number;
  endMs: number;
}

/** The plan's month around `atMs`. In a month that lacks the day, it renews on the last. */
export function periodOf(atMs: number, renewsOn: number): Period {
  const date = new Date(atMs);
  const renewalIn = (monthsOn: number): number => {
    const [year, month] = [date.getUTCFullYear(), date.getUTCMonth() + monthsOn];
    return Math.min(Date.UTC(year, month, renewsOn), Date.UTC(year, month + 1, 0));
  };
  const first = atMs < renewalIn(0) ? -1 : 0;
  return { startMs: renewalIn(first), endMs: renewalIn(first + 1) };
}

export class Usage {
  readonly saved: SavedUsage;
  #isTimeKnown = false;

  constructor(saved: SavedUsage | undefined, systemMs: number) {
    this.saved = structuredClone(saved) ?? { days: [], atMs: systemMs, guessedBytes: 0, pace: { bytes: 0, ms: 0 } };
  }

  get nowMs(): number {
    return this.saved.atMs;
  }

  /** Null until it has been measured for long enough. */
  get bytesPerMs(): number | null {
    const { bytes, ms } = this.saved.pace;
    return ms < FORECAST_AFTER_MS ? null : Math.max(0, bytes) / ms;
  }

  /** Makes this much time count towards the pace. */
  measure(elapsedMs: number): void {
    const { pace } = this.saved;
    const kept = Math.exp(-elapsedMs / PACE_MEMORY_MS);
    pace.bytes *= kept;
    pace.ms = pace.ms * kept + elapsedMs;
  }

  /** Without `trueMs` the time goes on from where it was, so that a wrong system clock neither renews the plan nor puts that off. */
  pass(elapsedMs: number, trueMs: number | null): void {
    const { saved } = this;
    saved.atMs = trueMs ?? saved.atMs + elapsedMs;
    this.#isTimeKnown = trueMs !== null;
    if (trueMs === null) return;
    // What was dated by a guess, or by a clock that has since been put back, was spent today.
    let misdated = 0;
    while ((saved.days.at(-1)?.[0] ?? 0) > this.#today()) {
      misdated += saved.days.pop()?.[1] ?? 0;
      saved.guessedBytes = 0;
    }
    const newest = saved.days.at(-1);
    if (newest) newest[1] -= saved.guessedBytes;
    misdated += saved.guessedBytes;
    saved.guessedBytes = 0;
    if (misdated !== 0) this.add(misdated, false);
  }

  /** `isUsual` bytes count towards the pace. */
  add(bytes: number, isUsual: boolean): void {
    const { saved } = this;
    let newest = saved.days.at(-1);
    if (!newest || newest[0] < this.#today()) {
      newest = [this.#today(), 0];
      saved.days = [...saved.days.slice(1 - DAYS_KEPT), newest];
      saved.guessedBytes = 0;
    }
    newest[1] += bytes;
    if (!this.#isTimeKnown) saved.guessedBytes += bytes;
    if (isUsual) saved.pace.bytes += bytes;
  }

  bytesSince(startMs: number): number {
    let sum = 0;
    for (const [day, bytes] of this.saved.days) if (day * DAY_MS >= startMs) sum += bytes;
    return Math.max(0, sum);
  }

  /** Its forecast takes no account of a budget. */
  report(renewsOn: number): DataUse {
    const { startMs, endMs } = periodOf(this.nowMs, renewsOn);
    const [used, pace] = [this.bytesSince(startMs), this.bytesPerMs];
    return {
      used_bytes: used,
      forecast_bytes: pace === null ? null : Math.round(used + pace * (endMs - this.nowMs)),
      renews_on: new Date(endMs).toISOString().slice(0, 10),
    };
  }

  #today(): number {
    return Math.floor(this.nowMs / DAY_MS);
  }
}
