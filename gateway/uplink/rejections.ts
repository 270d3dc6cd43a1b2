// What becomes of records that the cloud refuses. Halving finds them, so that their neighbours are delivered. One that this
// gateway can read itself is the cloud's problem: it is kept, and offered again until the cloud has been mended or upgraded.
import { type Range, type RangeSet, union } from '../../shared/ranges.ts';
import type { Epoch } from '../outbox/catalogue.ts';

/** A fault in this gateway's own coding must not cost its whole backlog either. */
const MAX_GIVEN_UP_PER_HOUR = 100;
const HOUR_MS = 3_600_000;
const MAX_CUTS = 1024;
const OFFER_AGAIN_MS = 60_000;
/** Between two offers. Beyond it the cloud is refusing too much for halving to be worth the data. */
const MAX_REFUSALS = 64;

export class Rejections {
  /** The cloud's last reason, while any record waits to be offered again. */
  reason: string | null = null;
  /** No batch runs past these seqs. */
  readonly #cuts = new Map<Epoch, number[]>();
  readonly #postponed = new Map<Epoch, RangeSet>();
  readonly #unreadable = new Set<string>();
  #refusals = 0;
  #offerAgainAtMs = Number.POSITIVE_INFINITY;
  #hourStartMs = Number.NEGATIVE_INFINITY;

  /** Only live records go while this holds. */
  get isHoldingBacklog(): boolean {
    return this.#refusals >= MAX_REFUSALS;
  }

  /** `isUnreadable` says whether a record is beyond this gateway too. */
  note(epoch: Epoch, [first, last]: Range, reason: string, nowMs: number, isUnreadable: (seq: number) => boolean): void {
    if (nowMs - this.#hourStartMs >= HOUR_MS) {
      this.#hourStartMs = nowMs;
      this.#unreadable.clear();
    }
    this.#refusals++;
    this.#offerAgainAtMs = Math.min(this.#offerAgainAtMs, nowMs + OFFER_AGAIN_MS);
    if (first < last && !this.isHoldingBacklog) {
      const cuts = [...(this.#cuts.get(epoch) ?? []), first - 1, Math.floor((first + last) / 2), last];
      this.#cuts.set(epoch, cuts.filter((cut) => cut > epoch.acked).slice(-MAX_CUTS));
    } else if (first === last && this.#unreadable.size < MAX_GIVEN_UP_PER_HOUR && isUnreadable(first)) {
      this.#unreadable.add(`${epoch.id} ${first}`);
    } else {
      this.#postponed.set(epoch, union(this.postponed(epoch), [[first, last]]));
      this.reason = reason;
    }
  }

  postponed(epoch: Epoch): RangeSet {
    return this.#postponed.get(epoch) ?? [];
  }

  /** Returns whether postponed records have become due. */
  expire(nowMs: number): boolean {
    if (nowMs < this.#offerAgainAtMs) return false;
    for (const [epoch, cuts] of this.#cuts) if (cuts.every((cut) => cut <= epoch.acked)) this.#cuts.delete(epoch);
    this.#postponed.clear();
    this.reason = null;
    this.#refusals = 0;
    this.#offerAgainAtMs = Number.POSITIVE_INFINITY;
    return true;
  }

  narrow(epoch: Epoch, [first, last]: Range): Range {
    return [first, Math.min(last, ...(this.#cuts.get(epoch) ?? []).filter((cut) => cut >= first))];
  }

  isHopeless(epoch: Epoch, seq: number): boolean {
    return this.#unreadable.size > 0 && this.#unreadable.has(`${epoch.id} ${seq}`);
  }
}
