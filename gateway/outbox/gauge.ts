// How full the outbox is, how long it will last, and how much `thin` has to leave out.
import type { Health } from '../../shared/wire/health.ts';
import type { Outbox } from './outbox.ts';
import { isBefore } from './position.ts';

export type Fill = Pick<Health['outbox'], 'used_bytes' | 'free_bytes' | 'hours_left' | 'keep_one_in'>;

/** Thinning starts when this share of the space is left, and doubles each time what is left halves. */
const THIN_BELOW_SHARE = 0.25;
const MAX_KEEP_ONE_IN = 1024;
const RATE_MEMORY_MS = 3_600_000;

/** The share of the stored records that may be deleted as acknowledged. */
function acknowledgedShare({ catalogue, history }: Outbox): number {
  const released = history.releases.at(-1)?.through ?? [0, 0];
  const acknowledged = catalogue.acknowledgedThrough();
  return isBefore(released, acknowledged)
    ? 1 - catalogue.recordsAfter(acknowledged) / Math.max(1, catalogue.recordsAfter(released))
    : 0;
}

export class Gauge {
  #bytes = 0;
  #spanMs = 0;
  #seenBytes = 0;
  #seenAtMs: number;

  constructor(nowMs: number) {
    this.#seenAtMs = nowMs;
  }

  read(outbox: Outbox, nowMs: number): Fill {
    const elapsedMs = nowMs - this.#seenAtMs;
    const kept = Math.exp(-elapsedMs / RATE_MEMORY_MS);
    this.#bytes = this.#bytes * kept + outbox.bytesStored - this.#seenBytes;
    this.#spanMs = this.#spanMs * kept + elapsedMs;
    this.#seenBytes = outbox.bytesStored;
    this.#seenAtMs = nowMs;

    const room = outbox.room();
    const freeBytes = Math.max(0, Math.round(room.bytes - outbox.neededBytes + room.usedBytes * acknowledgedShare(outbox)));
    const freeShare = freeBytes / Math.max(1, room.bytes + room.usedBytes);
    const isThinning = outbox.config.whenFull === 'thin' && freeShare < THIN_BELOW_SHARE;
    return {
      used_bytes: room.fileBytes,
      free_bytes: freeBytes,
      hours_left:
        this.#bytes > 0 && this.#spanMs > 0 ? Number((((freeBytes / this.#bytes) * this.#spanMs) / 3_600_000).toFixed(2)) : null,
      keep_one_in: isThinning ? Math.min(MAX_KEEP_ONE_IN, 2 ** Math.ceil(Math.log2(THIN_BELOW_SHARE / freeShare))) : 1,
    };
  }
}
