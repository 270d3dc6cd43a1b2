// Stamps records, notices when the system clock steps, and learns true time from NTP and the cloud.
import { LARGE_STEP_MS, SYNCED_WITHIN_MS } from '../../shared/clock/timeline.ts';
import type { ClockEvent } from '../../shared/records/events.ts';
import type { Stamp } from '../../shared/records/record.ts';
import type { ClockReport, TimeCheck } from '../../shared/wire/clocks.ts';
import type { Health } from '../../shared/wire/health.ts';
import { type Claim, MAX_DRIFT, offsetOf, type TrueTime, weigh } from './true-time.ts';

export interface ClockOptions {
  monoMs(): number;
  wallMs(): number;
  /** Called when the two clocks have moved apart, in case the machine was only asleep. */
  catchUp?(): void;
  onEvent(event: ClockEvent): void;
  /** `trueTime` has changed. */
  onTrueTime?(time: TrueTime): void;
}

/** Smaller movements are the rounding of two clocks. Ignoring them lets a whole block share one offset. */
const JITTER_MS = 5;
const STEP_MS = 500;
/** The answer to a slower question says too little about when it was given. */
const MAX_ROUND_TRIP_MS = 5000;
/** A crystal drifts by up to a second in this time. Later records keep their monotonic time, so that the drift can be taken out. */
const FINAL_FOR_MS = 6 * 3_600_000;
/** After this, status no longer vouches for an unconfirmed clock. */
const TRUST_MS = 86_400_000;

/** A clock that shows an earlier date has never been set. */
const EARLIEST_DATE_MS = Date.UTC(2020, 0, 1);

export class Clock {
  trueTime: TrueTime | null = null;
  /** The last time that two clocks agreed on in an earlier boot. It takes two again to go back behind it. */
  notBeforeMs = 0;
  /** Counts steps, so that an answer about the clock can be matched to the clock it was about. */
  steps = 0;
  #offsetMs: number;
  /** The step after which NTP last vouched for the system clock. */
  #ntpStep = -1;
  /** The true offset by the cloud's last usable answer. */
  #byCloud: { offsetMs: number; withinMs: number; atMs: number } | null = null;
  #cloudDoubtsItself = false;
  #cloud: { latestMs: number; atMs: number } | null = null;

  constructor(private readonly options: ClockOptions) {
    this.#offsetMs = this.#readOffset();
  }

  /** True time minus monotonic time, unless that is unknown or in doubt. */
  get trueOffsetMs(): number | null {
    return offsetOf(this.trueTime);
  }

  /** `synced` makes a time final, so it takes two clocks that agree. */
  stamp(monoMs = this.options.monoMs()): Stamp {
    // Read twice before believing it: the process may have been paused between the two clocks.
    if (Math.abs(this.#readOffset() - this.#offsetMs) > JITTER_MS) {
      this.options.catchUp?.();
      this.#moveTo(this.#readOffset());
    }
    const whole = Math.floor(monoMs);
    const synced = this.trueTime?.basis === 'agreed' && this.#isRight(whole, FINAL_FOR_MS);
    return { monoMs: whole, wallMs: whole + this.#offsetMs, synced };
  }

  /** The best knowledge of the time. `synced` says that it is more than the system clock's word. */
  trueNow(): Stamp {
    const stamp = this.stamp();
    const { trueOffsetMs } = this;
    return stamp.synced || trueOffsetMs === null
      ? stamp
      : { monoMs: stamp.monoMs, wallMs: stamp.monoMs + trueOffsetMs, synced: true };
  }

  trueNowMs(): number {
    return this.trueNow().wallMs;
  }

  status(): Health['clock'] {
    const { monoMs } = this.stamp();
    const { trueTime, trueOffsetMs } = this;
    const doubt = this.#doubt();
    if (!trueTime || trueOffsetMs === null || monoMs - trueTime.confirmedAtMs > TRUST_MS)
      return { state: 'unsynced', error_ms: null, doubt };
    return { state: this.#isRight(monoMs, TRUST_MS) ? 'synced' : 'corrected', error_ms: this.#offsetMs - trueOffsetMs, doubt };
  }

  /** What the cloud checks its own clocks by. */
  report(): ClockReport {
    const { monoMs, wallMs } = this.stamp();
    return { monoMs, clocks: { systemMs: wallMs, firmMs: this.#firmMs() } };
  }

  confirmedByNtp(): void {
    const isSeconded = this.#byCloud !== null && this.#fitsCloud(this.#offsetMs);
    if (!isSeconded && this.#isPast(this.#offsetMs)) return;
    this.#ntpStep = this.steps;
    // In a small disagreement the cloud wins, as its time is the fleet's.
    if (this.#byCloud && !isSeconded && Math.abs(this.#offsetMs - this.#byCloud.offsetMs) <= LARGE_STEP_MS) return;
    this.#weigh({ source: 'ntp', offsetMs: this.#offsetMs, isSeconded, fitsSystemClock: true, isOpposed: !isSeconded });
  }

  /** The cloud's clock showed `cloudMs` at some moment between the question and now. */
  checkAgainstCloud({ monoMs: echoMs, askedMs = echoMs, cloudMs, certain = false }: TimeCheck): void {
    const { monoMs } = this.stamp();
    const roundTripMs = monoMs - askedMs;
    if (roundTripMs < 0) return;
    if (roundTripMs <= MAX_ROUND_TRIP_MS || !this.#cloud) this.#cloud = { latestMs: cloudMs + roundTripMs, atMs: monoMs };
    this.#cloudDoubtsItself = askedMs !== echoMs;
    if (this.#cloudDoubtsItself) this.#byCloud = null;
    if (this.#cloudDoubtsItself || roundTripMs > MAX_ROUND_TRIP_MS) return;
    const measuredMs = Math.round(cloudMs + roundTripMs / 2 - monoMs);
    this.#byCloud = { offsetMs: measuredMs, withinMs: roundTripMs / 2 + SYNCED_WITHIN_MS, atMs: monoMs };
    // An offset that the answer does not contradict is kept, so that times do not wobble with the link.
    const offsetMs = [this.trueOffsetMs, this.#offsetMs].find((known) => known !== null && this.#fitsCloud(known)) ?? measuredMs;
    const fitsSystemClock = this.#fitsCloud(this.#offsetMs);
    const isOpposed = this.#ntpStep === this.steps && Math.abs(offsetMs - this.#offsetMs) > LARGE_STEP_MS;
    const isSeconded = certain || fitsSystemClock;
    if (isSeconded || !this.#isPast(offsetMs)) this.#weigh({ source: 'cloud', offsetMs, isSeconded, fitsSystemClock, isOpposed });
  }

  /** For expiries. A cloud whose clock has fallen behind must not bring an expired command back. */
  latestCloudTimeMs(): number | null {
    if (!this.#cloud) return null;
    const latestMs = this.#cloud.latestMs + (this.options.monoMs() - this.#cloud.atMs) * (1 + MAX_DRIFT);
    const firmMs = this.#firmMs() ?? latestMs;
    return firmMs - latestMs > LARGE_STEP_MS ? firmMs : latestMs;
  }

  #firmMs(): number | null {
    return this.trueTime?.basis === 'agreed' ? this.trueNowMs() : null;
  }

  /** The clock that is not believed, and how far it is ahead of the one that it disagrees with. */
  #doubt(): Health['clock']['doubt'] {
    const { trueOffsetMs } = this;
    const cloudMs = this.#byCloud?.offsetMs ?? null;
    if (this.trueTime?.basis === 'disputed') return { clock: 'either', by_ms: cloudMs && this.#offsetMs - cloudMs };
    if (this.#cloudDoubtsItself) return { clock: 'cloud', by_ms: null };
    if (trueOffsetMs === null || cloudMs === null || this.#fitsCloud(trueOffsetMs)) return undefined;
    return { clock: 'cloud', by_ms: cloudMs - trueOffsetMs };
  }

  #isPast(offsetMs: number): boolean {
    return this.options.monoMs() + offsetMs < Math.max(EARLIEST_DATE_MS, this.notBeforeMs - LARGE_STEP_MS);
  }

  #readOffset(): number {
    return Math.round(this.options.wallMs() - this.options.monoMs());
  }

  #fitsCloud(offsetMs: number): boolean {
    const sinceMs = this.options.monoMs() - (this.#byCloud?.atMs ?? 0);
    return !this.#byCloud || Math.abs(offsetMs - this.#byCloud.offsetMs) <= this.#byCloud.withinMs + sinceMs * MAX_DRIFT;
  }

  /** Whether the system clock shows a time that was confirmed within `lastsMs`. */
  #isRight(monoMs: number, lastsMs: number): boolean {
    const { trueTime, trueOffsetMs } = this;
    if (!trueTime || trueOffsetMs === null || monoMs - trueTime.confirmedAtMs > lastsMs) return false;
    return Math.abs(this.#offsetMs - trueOffsetMs) <= SYNCED_WITHIN_MS;
  }

  #moveTo(offsetMs: number): void {
    const byMs = offsetMs - this.#offsetMs;
    if (Math.abs(byMs) <= JITTER_MS) return;
    this.#offsetMs = offsetMs;
    if (Math.abs(byMs) < STEP_MS) return;
    this.steps++;
    this.options.onEvent({ what: 'step', byMs });
  }

  #weigh(claim: Omit<Claim, 'monoMs'>): void {
    const before = this.trueTime;
    const after = weigh(before, { ...claim, monoMs: Math.floor(this.options.monoMs()) });
    if (!after || after === before) return;
    this.trueTime = after;
    this.options.onTrueTime?.(after);
    if (after.revision === before?.revision) return;
    const errorMs = this.#offsetMs - claim.offsetMs;
    this.options.onEvent({ what: after.basis === 'disputed' ? 'disputed' : 'true_time', source: claim.source, errorMs });
  }
}
