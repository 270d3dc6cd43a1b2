// How long to wait before the next connection. A handshake costs kilobytes, so those that keep coming to nothing are spaced out.

/** `cheap`: it failed before the handshakes. `costly`: in them, or soon after. `refused`: the token was not taken. */
export type Failure = 'cheap' | 'costly' | 'refused';

const FIRST_RETRY_MS = 500;
export const USUAL_MAX_RETRY_MS = 20_000;
/** About ten minutes of trying at the usual pace. */
const FREE_COSTLY_FAILURES = 40;
const MAX_COSTLY_RETRY_MS = 300_000;
/** The cloud shows a refused token for three times this. */
const MAX_REFUSED_RETRY_MS = 3_600_000;
/** A connection that lasted this long, or delivered this much, was worth its handshakes. */
const WORTHWHILE_AFTER_MS = 120_000;
const WORTHWHILE_BYTES = 16_384;

export class Backoff {
  #failures = 0;
  #costlyFailures = 0;
  #refusals = 0;

  /** The connection that has just ended was sound, and the next starts without a long wait unless they keep ending. */
  wasSound(lastedMs: number, deliveredBytes: number): void {
    this.#failures = this.#refusals = 0;
    if (lastedMs >= WORTHWHILE_AFTER_MS || deliveredBytes >= WORTHWHILE_BYTES) this.#costlyFailures = 0;
  }

  /** Before jitter. */
  waitMsAfter(failure: Failure): number {
    const usualMs = Math.min(USUAL_MAX_RETRY_MS, FIRST_RETRY_MS * 1.5 ** this.#failures++);
    if (failure === 'refused') return Math.max(usualMs, Math.min(MAX_REFUSED_RETRY_MS, FIRST_RETRY_MS * 2 ** this.#refusals++));
    if (failure === 'cheap' || ++this.#costlyFailures <= FREE_COSTLY_FAILURES) return usualMs;
    return Math.min(MAX_COSTLY_RETRY_MS, USUAL_MAX_RETRY_MS * 1.05 ** (this.#costlyFailures - FREE_COSTLY_FAILURES));
  }
}
