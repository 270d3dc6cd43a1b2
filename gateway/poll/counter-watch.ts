const READINGS_WHEN_COUNTING = 3;
const READINGS_WHEN_STILL = 10;
/** Meters report 0 while they start up, so a counter that rests at 0 gets much longer to come back. */
const ZERO_PATIENCE_MS = 600_000;
/** Seldom, to spare the card. After a crash the saved value is that much too low, which still exposes a 0. */
const SAVE_EVERY_MS = 900_000;

/** Tells a counter that was reset from one that gave a wrong number for a while. */
export class CounterWatch {
  #trusted: number;
  #saved: number;
  #savedAtMs = Number.NEGATIVE_INFINITY;
  #below: { first: number; latest: number; readings: number; sinceMs: number } | null = null;

  constructor(
    saved = Number.NEGATIVE_INFINITY,
    private readonly save?: (trusted: number) => void,
  ) {
    this.#trusted = this.#saved = saved;
  }

  /** Whether this reading is below the last trusted one, and not yet known to follow a reset. */
  steppedBack(value: number, nowMs: number): boolean {
    if (value < this.#trusted && !this.#confirmsReset(value, nowMs)) return true;
    this.#trusted = value;
    this.#below = null;
    if (value < this.#saved || (this.#saved <= 0 && value > 0) || nowMs - this.#savedAtMs >= SAVE_EVERY_MS) {
      this.#savedAtMs = nowMs;
      this.saveIfChanged();
    }
    return false;
  }

  saveIfChanged(): void {
    if (this.#trusted !== this.#saved) this.save?.(this.#trusted);
    this.#saved = this.#trusted;
  }

  #confirmsReset(value: number, nowMs: number): boolean {
    if (!this.#below || value < this.#below.latest) this.#below = { first: value, latest: value, readings: 0, sinceMs: nowMs };
    const below = this.#below;
    below.latest = value;
    below.readings++;
    if (value > below.first) return below.readings >= READINGS_WHEN_COUNTING;
    return below.readings >= READINGS_WHEN_STILL && (value !== 0 || nowMs - below.sinceMs >= ZERO_PATIENCE_MS);
  }
}
