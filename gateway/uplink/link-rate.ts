// Learns what the link carries from its acks, and from that how much to send at once.

export interface Departure {
  sentAtMs: number;
  deliveredBytes: number;
  /** Whether enough was in flight for its ack to show the link's rate, rather than how little there was to send. */
  isLoaded: boolean;
}

const FIRST_GUESS_BYTES_PER_SECOND = 4000;
const MIN_BYTES_PER_SECOND = 500;
/** How long a live reading may wait behind the backlog. */
const QUEUE_MS = 800;
const BATCH_MS = 300;
const MIN_BATCH_BYTES = 2048;
const MAX_WINDOW_BYTES = 512 * 1024;
const MIN_TIMEOUT_MS = 4000;
const MAX_TIMEOUT_MS = 30_000;

export class LinkRate {
  /** Null until the link has been loaded enough to show it. */
  measuredBytesPerSecond: number | null = null;
  deliveredBytes = 0;
  #bytesPerSecond = FIRST_GUESS_BYTES_PER_SECOND;
  #shortestTripMs = Number.POSITIVE_INFINITY;
  #usualTripMs = 0;
  #timeoutsInARow = 0;

  get windowBytes(): number {
    const tripMs = Number.isFinite(this.#shortestTripMs) ? this.#shortestTripMs : 0;
    return Math.min(MAX_WINDOW_BYTES, Math.max(2 * MIN_BATCH_BYTES, (this.#bytesPerSecond * (tripMs + QUEUE_MS)) / 1000));
  }

  get batchBytes(): number {
    return Math.max(MIN_BATCH_BYTES, (this.#bytesPerSecond * BATCH_MS) / 1000);
  }

  /** Nothing has been acknowledged since a batch timed out. Only one is then in flight, as a probe. */
  get isStalled(): boolean {
    return this.#timeoutsInARow > 0;
  }

  timeoutMs(bytesInFlight: number): number {
    const expectedMs = Math.max(4 * this.#usualTripMs, (3000 * bytesInFlight) / this.#bytesPerSecond);
    return Math.min(MAX_TIMEOUT_MS, Math.max(MIN_TIMEOUT_MS, expectedMs) * 2 ** Math.min(this.#timeoutsInARow, 8));
  }

  depart(nowMs: number, bytesInFlight: number): Departure {
    return { sentAtMs: nowMs, deliveredBytes: this.deliveredBytes, isLoaded: bytesInFlight >= this.windowBytes / 2 };
  }

  arrive({ sentAtMs, deliveredBytes, isLoaded }: Departure, bytes: number, nowMs: number): void {
    const tripMs = Math.max(1, nowMs - sentAtMs);
    this.deliveredBytes += bytes;
    this.#timeoutsInARow = 0;
    this.#shortestTripMs = Math.min(this.#shortestTripMs, tripMs);
    this.#usualTripMs += (tripMs - this.#usualTripMs) / 4;
    const sample = Math.max(MIN_BYTES_PER_SECOND, ((this.deliveredBytes - deliveredBytes) * 1000) / tripMs);
    const isTelling = isLoaded || tripMs > this.#shortestTripMs + QUEUE_MS;
    if (sample > this.#bytesPerSecond) this.#bytesPerSecond = sample;
    else if (isTelling) this.#bytesPerSecond += (sample - this.#bytesPerSecond) / 4;
    if (isTelling) this.measuredBytesPerSecond = Math.round(this.#bytesPerSecond);
  }

  timedOut(): void {
    this.#timeoutsInARow++;
    this.#bytesPerSecond = Math.max(MIN_BYTES_PER_SECOND, Math.min(this.#bytesPerSecond, MAX_WINDOW_BYTES) / 2);
  }
}
