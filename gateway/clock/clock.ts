// Stamps records, notices when the system clock steps, and learns true time from NTP or the cloud.
import type { ClockEvent } from '../../shared/records/events.ts';
import type { Stamp } from '../../shared/records/record.ts';
import type { ClockReport, TimeCheck } from '../../shared/wire/clocks.ts';
import type { Health } from '../../shared/wire/health.ts';

export interface ClockOptions {
  monoMs(): number;
  wallMs(): number;
  /** Called when the two clocks have moved apart, in case the machine was only asleep. */
  catchUp?(): void;
  onEvent(event: ClockEvent): void;
}

/** Smaller movements are the rounding of two clocks. Ignoring them lets a whole block share one offset. */
const JITTER_MS = 5;
const STEP_MS = 500;
const SYNCED_WITHIN_MS = 1000;
/** The answer to a slower question says too little about when it was given. */
const MAX_ROUND_TRIP_MS = 5000;
/** A crystal drifts by up to four seconds in this time. After it, an unconfirmed clock is no longer called synced. */
const TRUST_MS = 86_400_000;
const MAX_DRIFT = 0.0005;

export class Clock {
  /** True time minus monotonic time, once known. */
  trueOffsetMs: number | null = null;
  /** Counts steps, so that an answer about the clock can be matched to the clock it was about. */
  steps = 0;
  #offsetMs: number;
  #confirmedAtMs = Number.NEGATIVE_INFINITY;
  /** The true offset by the cloud's last usable answer. */
  #byCloud: { offsetMs: number; withinMs: number; atMs: number } | null = null;
  #cloud: { latestMs: number; atMs: number } | null = null;

  constructor(private readonly options: ClockOptions) {
    this.#offsetMs = this.#readOffset();
  }

  stamp(monoMs = this.options.monoMs()): Stamp {
    // Read twice before believing it: the process may have been paused between the two clocks.
    if (Math.abs(this.#readOffset() - this.#offsetMs) > JITTER_MS) {
      this.options.catchUp?.();
      this.#moveTo(this.#readOffset());
    }
    const whole = Math.floor(monoMs);
    return { monoMs: whole, wallMs: whole + this.#offsetMs, synced: this.#isSynced(whole) };
  }

  /** The best knowledge of the time. */
  trueNowMs(): number {
    const { monoMs, wallMs, synced } = this.stamp();
    return synced || this.trueOffsetMs === null ? wallMs : monoMs + this.trueOffsetMs;
  }

  status(): Health['clock'] {
    const { synced, monoMs } = this.stamp();
    if (this.trueOffsetMs === null || monoMs - this.#confirmedAtMs > TRUST_MS) return { state: 'unsynced', error_ms: null };
    return { state: synced ? 'synced' : 'corrected', error_ms: this.#offsetMs - this.trueOffsetMs };
  }

  /** What the cloud checks its own clocks by. */
  report(): ClockReport {
    const { monoMs, wallMs } = this.stamp();
    return { monoMs, clocks: { systemMs: wallMs, firmMs: null } };
  }

  /** The cloud's word weighs more: a site's router can serve yesterday's date with full confidence. */
  confirmedByNtp(): void {
    if (this.#fitsCloud(this.#offsetMs)) this.#learn(this.#offsetMs, 'ntp');
  }

  /** The cloud's clock showed `cloudMs` at some moment between `askedAtMs` and now. */
  checkAgainstCloud({ monoMs: askedAtMs, cloudMs }: TimeCheck): void {
    const { monoMs } = this.stamp();
    const roundTripMs = monoMs - askedAtMs;
    if (roundTripMs < 0) return;
    const latestMs = cloudMs + roundTripMs;
    if (roundTripMs <= MAX_ROUND_TRIP_MS || !this.#cloud) this.#cloud = { latestMs, atMs: monoMs };
    if (roundTripMs > MAX_ROUND_TRIP_MS) return;
    const offsetMs = Math.round(cloudMs + roundTripMs / 2 - monoMs);
    this.#byCloud = { offsetMs, withinMs: roundTripMs / 2 + SYNCED_WITHIN_MS, atMs: monoMs };
    // An offset that the answer does not contradict is kept, so that times do not wobble with the link.
    const kept = [this.trueOffsetMs, this.#offsetMs].find((known) => known !== null && this.#fitsCloud(known));
    this.#learn(kept ?? offsetMs, 'cloud');
  }

  latestCloudTimeMs(): number | null {
    return this.#cloud && this.#cloud.latestMs + (this.options.monoMs() - this.#cloud.atMs) * (1 + MAX_DRIFT);
  }

  #readOffset(): number {
    return Math.round(this.options.wallMs() - this.options.monoMs());
  }

  #fitsCloud(offsetMs: number): boolean {
    const sinceMs = this.options.monoMs() - (this.#byCloud?.atMs ?? 0);
    return !this.#byCloud || Math.abs(offsetMs - this.#byCloud.offsetMs) <= this.#byCloud.withinMs + sinceMs * MAX_DRIFT;
  }

  #isSynced(monoMs: number): boolean {
    if (this.trueOffsetMs === null || monoMs - this.#confirmedAtMs > TRUST_MS) return false;
    return Math.abs(this.#offsetMs - this.trueOffsetMs) <= SYNCED_WITHIN_MS;
  }

  #moveTo(offsetMs: number): void {
    const byMs = offsetMs - this.#offsetMs;
    if (Math.abs(byMs) <= JITTER_MS) return;
    this.#offsetMs = offsetMs;
    if (Math.abs(byMs) < STEP_MS) return;
    this.steps++;
    this.options.onEvent({ what: 'step', byMs });
  }

  #learn(trueOffsetMs: number, source: 'ntp' | 'cloud'): void {
    this.#confirmedAtMs = this.options.monoMs();
    if (this.trueOffsetMs !== null && Math.abs(trueOffsetMs - this.trueOffsetMs) < STEP_MS) return;
    this.trueOffsetMs = trueOffsetMs;
    this.options.onEvent({ what: 'true_time', source, errorMs: this.#offsetMs - trueOffsetMs });
  }
}
