import type { Range } from '../../shared/ranges.ts';
import type { Epoch } from '../outbox/catalogue.ts';

const REFUSALS_BEFORE_GIVING_UP = 2;
/** A cloud that refuses everything is broken, and must not talk a gateway into declaring its whole backlog lost. */
const MAX_GIVEN_UP_PER_HOUR = 100;
const HOUR_MS = 3_600_000;
const MAX_CUTS = 1024;

/** Narrows down, by halving, the records that the cloud cannot read. */
export class Rejections {
  /** No batch runs past these seqs. */
  readonly #cuts = new Map<Epoch, number[]>();
  readonly #refusals = new Map<string, number>();
  #hourStartMs = Number.NEGATIVE_INFINITY;
  #givenUp = 0;

  /** False when nothing more may be given up for now, and the batch should wait for its timeout instead. */
  note(epoch: Epoch, [first, last]: Range, nowMs: number): boolean {
    if (nowMs - this.#hourStartMs >= HOUR_MS) {
      this.#hourStartMs = nowMs;
      this.#givenUp = 0;
      this.#refusals.clear();
    }
    if (this.#givenUp >= MAX_GIVEN_UP_PER_HOUR) return false;
    if (first < last) {
      const cuts = [...(this.#cuts.get(epoch) ?? []), first - 1, Math.floor((first + last) / 2), last];
      this.#cuts.set(epoch, cuts.filter((cut) => cut > epoch.acked).slice(-MAX_CUTS));
      return true;
    }
    const refusals = (this.#refusals.get(`${epoch.id} ${first}`) ?? 0) + 1;
    this.#refusals.set(`${epoch.id} ${first}`, refusals);
    if (refusals === REFUSALS_BEFORE_GIVING_UP) this.#givenUp++;
    return true;
  }

  narrow(epoch: Epoch, [first, last]: Range): Range {
    return [first, Math.min(last, ...(this.#cuts.get(epoch) ?? []).filter((cut) => cut >= first))];
  }

  isHopeless(epoch: Epoch, seq: number): boolean {
    return this.#refusals.size > 0 && (this.#refusals.get(`${epoch.id} ${seq}`) ?? 0) >= REFUSALS_BEFORE_GIVING_UP;
  }
}
