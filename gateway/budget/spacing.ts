// Chooses the wait between sendings from what they are seen to cost. It moves one step at a time, and seldom: each change is reported.
import { SENDING_STEPS_MS } from '../../shared/wire/data-use.ts';
import type { Plan } from './plan.ts';

/** A step is judged after this long, or sooner when it overspends by this share of the budget. */
const TRIAL_MS = 6 * 3_600_000;
const EXCESS_SHARE = 0.003;
const SHORTEST_TRIAL_MS = 30_000;
/** No step costs more than this many times the next. */
const MOST_SAVED_BY_A_STEP = 4;

export class Spacing {
  #trial: { sinceMs: number; bytes: number; wasHeld: boolean };

  /** `everyMs` is 0 while the site's own settings will do. */
  constructor(
    public everyMs: number,
    nowMs: number,
  ) {
    this.#trial = { sinceMs: nowMs, bytes: 0, wasHeld: false };
  }

  beginTrial(nowMs: number): void {
    this.#trial = { sinceMs: nowMs, bytes: 0, wasHeld: false };
  }

  spent(bytes: number): void {
    this.#trial.bytes += bytes;
  }

  /** Readings had no room. */
  held(): void {
    this.#trial.wasHeld = true;
  }

  /** `ownMs` is the site's `send_every`. */
  review({ credit, bytesPerMs }: Plan, budgetBytes: number, ownMs: number, nowMs: number): void {
    if (this.everyMs <= ownMs) this.everyMs = 0;
    const { sinceMs, bytes, wasHeld } = this.#trial;
    const [elapsedMs, currentMs] = [nowMs - sinceMs, Math.max(this.everyMs, ownMs)];
    if (elapsedMs < Math.max(SHORTEST_TRIAL_MS, currentMs)) return;
    const allowed = bytesPerMs * elapsedMs;
    if (!wasHeld && elapsedMs < TRIAL_MS && bytes - allowed < EXCESS_SHARE * budgetBytes) return;
    // Between half of the advance and all of it nothing changes, so that it does not swing between two steps.
    if (wasHeld || (bytes > allowed && credit < 0.5))
      this.everyMs = SENDING_STEPS_MS.find((ms) => ms > currentMs) ?? this.everyMs;
    else if (bytes * (credit >= 1 ? 1 : MOST_SAVED_BY_A_STEP) < allowed)
      this.everyMs = SENDING_STEPS_MS.findLast((ms) => ms < this.everyMs && ms > ownMs) ?? 0;
    this.beginTrial(nowMs);
  }
}
