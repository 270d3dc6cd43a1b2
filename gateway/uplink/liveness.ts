// Whether a connection still works, judged from what was sent on it and what came back.
import { MAX_UNACKNOWLEDGED_FRAMES } from '../../shared/wire/cadence.ts';
import type { IdleLimit, Pauses } from './idle-limit.ts';

export interface LivenessParts {
  idleLimit: IdleLimit;
  monoMs(): number;
  /** Whether the other end's TCP has yet to confirm something. */
  hasUnconfirmedBytes?(): boolean;
}

/** A connection that has been asked for this long and said nothing is taken for dead. */
const MAX_SILENCE_MS = 45_000;
/** A frame that gets no answer is still confirmed by TCP, which costs nothing more. That is looked at after this long. */
const CHECK_TCP_AFTER_MS = 20_000;
const TCP_CONFIRMS_WITHIN_MS = 2000;

export class Liveness {
  #activeAtMs: number;
  #askingSinceMs: number | null = null;
  #uncheckedSinceMs: number | null = null;
  /** Since the cloud was last heard: the frames that asked for no answer, and the longest pause. */
  #oneWayFrames = 0;
  #longestPauseMs = 0;

  constructor(private readonly parts: LivenessParts) {
    this.#activeAtMs = parts.monoMs();
  }

  get isDead(): boolean {
    return this.#askingSinceMs !== null && this.parts.monoMs() - this.#askingSinceMs > MAX_SILENCE_MS;
  }

  /** Those that the connection has not been seen to outlive. A wait for an answer is no pause. */
  get pauses(): Pauses {
    return { endedMs: this.#longestPauseMs, openMs: this.#askingSinceMs === null ? this.parts.monoMs() - this.#activeAtMs : 0 };
  }

  get #pauseMs(): number {
    const { endedMs, openMs } = this.pauses;
    return Math.max(endedMs, openMs);
  }

  get wantsAnswer(): boolean {
    return this.#oneWayFrames >= MAX_UNACKNOWLEDGED_FRAMES || this.parts.idleLimit.isUntried(this.#pauseMs);
  }

  sent(): void {
    this.#longestPauseMs = this.#pauseMs;
    this.#activeAtMs = this.parts.monoMs();
  }

  sentOneWay(): void {
    this.#oneWayFrames++;
    this.#uncheckedSinceMs ??= this.parts.monoMs();
  }

  /** Just before or after the frame that asks. */
  awaitAnswer(): void {
    this.#longestPauseMs = this.#pauseMs;
    this.#askingSinceMs ??= this.parts.monoMs();
  }

  heard(): void {
    this.parts.idleLimit.outlived(this.#pauseMs);
    this.#activeAtMs = this.parts.monoMs();
    this.#askingSinceMs = this.#uncheckedSinceMs = null;
    this.#oneWayFrames = this.#longestPauseMs = 0;
  }

  /** True once when one-way frames are not getting through. The wait for an answer then counts from the first of them. */
  findStall(): boolean {
    const [nowMs, sinceMs] = [this.parts.monoMs(), this.#uncheckedSinceMs];
    if (sinceMs === null || nowMs - sinceMs < CHECK_TCP_AFTER_MS || nowMs - this.#activeAtMs < TCP_CONFIRMS_WITHIN_MS)
      return false;
    this.#uncheckedSinceMs = null;
    if (!this.parts.hasUnconfirmedBytes?.()) return false;
    this.#askingSinceMs = Math.min(this.#askingSinceMs ?? sinceMs, sinceMs);
    return true;
  }
}
