import type { Health } from '../../shared/wire/health.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';

const RECENT_BATCHES = 100;
const TREND_MS = 30_000;
const MIN_TREND_MS = 2000;
/** So much may be on its way on a sound link, and every look may fall between a commit and its ack. */
const IN_FLIGHT_MS = 5000;
const CLONE_MEMORY_MS = 600_000;

/** What the uplink has to tell about itself. It outlives connections. */
export class UplinkTally {
  conflicts = 0;
  parked = 0;
  parkedReason: string | null = null;
  /** Where the live records began for the last connection, and when it last delivered anything. */
  live = { fromSeq: 0, atMs: Number.NEGATIVE_INFINITY };
  #clonedAtMs = Number.NEGATIVE_INFINITY;
  #lastAckAtMs: number | null = null;
  #recentlySent = 0;
  #recentlyTimedOut = 0;
  #queue: { atMs: number; undelivered: number; acceptedSeq: number }[] = [];

  constructor(private readonly monoMs: () => number) {}

  get isCloned(): boolean {
    return this.monoMs() - this.#clonedAtMs < CLONE_MEMORY_MS;
  }

  cloneReported(): void {
    this.#clonedAtMs = this.monoMs();
  }

  sent(): void {
    this.#recentlySent = this.#recentlySent * (1 - 1 / RECENT_BATCHES) + 1;
    this.#recentlyTimedOut *= 1 - 1 / RECENT_BATCHES;
  }

  timedOut(): void {
    this.#recentlyTimedOut++;
  }

  acknowledged({ conflicts = 0, parked }: MessageOf<'ack'>): void {
    this.#lastAckAtMs = this.monoMs();
    this.conflicts += conflicts;
    this.parked += parked?.count ?? 0;
    this.parkedReason = parked?.reason ?? this.parkedReason;
  }

  /** About once a second: how many records the cloud lacks, or null while nothing is getting through. */
  observeQueue(undelivered: number | null, acceptedSeq = 0): void {
    const atMs = this.monoMs();
    if (undelivered === null) this.#queue = [];
    else this.#queue.push({ atMs, undelivered, acceptedSeq });
    while (this.#queue[1] && atMs - this.#queue[1].atMs >= TREND_MS) this.#queue.shift();
  }

  /** Whether most of what has just been delivered was backlog. */
  get isCatchingUp(): boolean {
    const [before, now] = [this.#queue.at(-2), this.#queue.at(-1)];
    return !!before && !!now && before.undelivered - now.undelivered > now.acceptedSeq - before.acceptedSeq;
  }

  health(bytesPerSecond: number | null): Health['link'] {
    return {
      last_ack_age_ms: this.#lastAckAtMs === null ? null : Math.round(this.monoMs() - this.#lastAckAtMs),
      resend_ratio: Number(Math.min(1, this.#recentlyTimedOut / Math.max(1, this.#recentlySent)).toFixed(3)),
      bytes_per_second: bytesPerSecond,
      ...this.#trend(),
    };
  }

  #trend(): Pick<Health['link'], 'drain_seconds' | 'never_drains'> {
    const [oldest, newest] = [this.#queue[0], this.#queue.at(-1)];
    if (!oldest || !newest) return { drain_seconds: null, never_drains: false };
    const spanMs = newest.atMs - oldest.atMs;
    // Each commit adds a step. The low points, in the older and the newer half, show where the queue is heading.
    const lowest = (from: number, to?: number): number =>
      Math.min(...this.#queue.slice(from, to).map(({ undelivered }) => undelivered));
    const half = this.#queue.length >> 1;
    if (lowest(half) === 0) return { drain_seconds: 0, never_drains: false };
    const drained = oldest.undelivered - newest.undelivered;
    const inFlight = ((newest.acceptedSeq - oldest.acceptedSeq) * IN_FLIGHT_MS) / spanMs;
    const isGrowing = spanMs >= TREND_MS && lowest(half) > Math.max(lowest(0, half), inFlight);
    if (drained <= 0 || spanMs < MIN_TREND_MS) return { drain_seconds: null, never_drains: isGrowing };
    return { drain_seconds: Math.ceil(((newest.undelivered / drained) * spanMs) / 1000), never_drains: false };
  }
}
