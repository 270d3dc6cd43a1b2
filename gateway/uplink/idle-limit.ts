// Learns how long a connection may stay idle before a NAT on the way forgets it.

/** No NAT forgets a connection sooner, so one that ends after a shorter pause has another cause. */
const SHORTEST_MS = 10_000;
/** Pauses that are meant to be equal differ by the ticks that time them. */
const SLACK_MS = 3000;
const FIRST_HOLD_MS = 1_800_000;
const MAX_HOLD_MS = 86_400_000;

/** How a connection was idle when it ended. */
export interface Pauses {
  /** The longest that a frame of ours ended, with no word from the cloud since. */
  endedMs: number;
  /** The one that was still going on. */
  openMs: number;
}

export class IdleLimit {
  #limitMs = Number.POSITIVE_INFINITY;
  /** The longest pause that a connection has lately outlived. */
  #provenMs = 0;
  /** How long a limit stands before a longer one is tried. The cause may have been something else. */
  #holdMs = FIRST_HOLD_MS;
  #changedAtMs = 0;
  #isOnTrial = false;
  /** How long the last connection that the other end closed had been idle. */
  #closedAfterMs = 0;

  constructor(private readonly monoMs: () => number) {}

  /** How long to stay idle, for a gateway that would like to for `wantedMs`. */
  within(wantedMs: number): number {
    if (this.#limitMs < wantedMs && this.monoMs() - this.#changedAtMs >= this.#holdMs) this.#setLimit(this.#limitMs * 2, true);
    return Math.min(wantedMs, this.#limitMs);
  }

  /** Whether a frame that ends such a pause should ask for an answer. */
  isUntried(pauseMs: number): boolean {
    return pauseMs > Math.max(SHORTEST_MS, this.#provenMs) + SLACK_MS;
  }

  outlived(pauseMs: number): void {
    this.#provenMs = Math.max(this.#provenMs, pauseMs);
    if (!this.#isOnTrial || this.isUntried(this.#limitMs)) return;
    this.#isOnTrial = false;
    this.#holdMs = FIRST_HOLD_MS;
  }

  /** A connection ended with the network up. Returns the new limit, if there is one. */
  lost({ endedMs, openMs }: Pauses): number | null {
    // A cloud that restarts also closes idle connections, but only a timer does it twice after the same time.
    const isTimer = this.isUntried(openMs) && Math.abs(openMs - this.#closedAfterMs) <= SLACK_MS;
    const pauseMs = this.isUntried(endedMs) ? endedMs : isTimer ? openMs : null;
    if (this.isUntried(openMs)) this.#closedAfterMs = openMs;
    // A pause that was outlived before gets the benefit of the doubt, once.
    this.#provenMs = 0;
    if (pauseMs === null) return null;
    if (this.#isOnTrial) this.#holdMs = Math.min(MAX_HOLD_MS, this.#holdMs * 4);
    this.#setLimit(Math.max(SHORTEST_MS, Math.min(pauseMs, this.#limitMs) / 2), false);
    return this.#limitMs;
  }

  #setLimit(limitMs: number, isOnTrial: boolean): void {
    this.#limitMs = limitMs;
    this.#isOnTrial = isOnTrial;
    this.#changedAtMs = this.monoMs();
  }
}
