// How the two ends compare their epochs on one connection. The running epoch goes first, so that nothing live waits. The others
// are listed a page at a time, just ahead of the drain, and the cloud remembers which it still wants.
import type { Timeline } from '../../shared/clock/timeline.ts';
import { includes, type RangeSet, union } from '../../shared/ranges.ts';
import { type Card, type EpochFacts, type Ledger, MAX_EPOCHS_PER_MESSAGE, type MessageOf } from '../../shared/wire/messages.ts';
import { timelineOf } from '../clock/true-time.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import type { Outbox } from '../outbox/outbox.ts';

export type Page = Pick<MessageOf<'hello'>, 'after' | 'epochs' | 'timelines' | 'card'>;

const FIRST_PAGE_EPOCHS = 8;
const MIN_PAGE_EPOCHS = 24;
/** Deflated, with a boot id of its own. */
const BYTES_PER_EPOCH = 48;

function factsOf({ id, number, bootId, lastSeq, endKnown, trueOffsetMs }: Epoch): EpochFacts {
  return { id, number, bootId, lastSeq, endKnown, trueOffsetMs };
}

const isUnfinished = ({ acked, lastSeq }: Epoch): boolean => acked < lastSeq;

export class Greeting {
  /** Epochs that the cloud awaits and that were never here: a wiped store's, or a clone's. */
  readonly disowned = new Set<string>();
  /** A 0.1.0 cloud does not know what this gateway delivered under another id. */
  isCloudUnaware = false;
  readonly #listed = new WeakSet<Epoch>();
  #asked: Epoch[] = [];
  #after: string | null = null;
  #wantedFacts: RangeSet = [];
  #listedNext: Epoch | null = null;
  /** For a cloud that can keep their order in no other way: every epoch, oldest first. */
  #isInOrder = false;

  constructor(private readonly outbox: Outbox) {}

  /** Whether its records may be sent. */
  isListed(epoch: Epoch): boolean {
    return this.#listed.has(epoch);
  }

  /** Has it listed next, ahead of its turn. */
  listNext(epoch: Epoch): void {
    this.#listedNext = epoch;
  }

  /** The newest few that the cloud may lack, and at least the one before this, whose end it has yet to hear of. */
  firstPage(): Page {
    const { epochs } = this.outbox.catalogue;
    const newestAcked = epochs.findLastIndex((epoch) => epoch.acked > 0 && epoch !== this.outbox.current);
    const from = epochs.findIndex((epoch, index) => isUnfinished(epoch) || index > newestAcked || index >= epochs.length - 2);
    return this.#page(Math.max(from, epochs.length - FIRST_PAGE_EPOCHS), epochs.length);
  }

  /** Null when none is needed yet. With `mayRunAhead`, epochs that the cloud wants to hear of go before the drain needs them. */
  nextPage(wantedBytes: number, mayRunAhead: boolean): Page | null {
    const { catalogue } = this.outbox;
    const size = this.#isInOrder
      ? MAX_EPOCHS_PER_MESSAGE
      : Math.min(MAX_EPOCHS_PER_MESSAGE, Math.max(MIN_PAGE_EPOCHS, Math.floor(wantedBytes / BYTES_PER_EPOCH)));
    if (mayRunAhead) this.outbox.recall(this.#wantedFacts);
    const isDue = (epoch: Epoch): boolean =>
      !this.isListed(epoch) && (this.#isInOrder || isUnfinished(epoch) || includes(this.#wantedFacts, epoch.number));
    let from = this.#listedNext && !this.isListed(this.#listedNext) ? catalogue.epochs.indexOf(this.#listedNext) : -1;
    if (from < 0) from = this.#isInOrder ? catalogue.epochs.findIndex(isDue) : this.#nextToDrain(size / 2);
    if (from < 0 && mayRunAhead)
      from = catalogue.epochs.findIndex((epoch) => !this.isListed(epoch) && includes(this.#wantedFacts, epoch.number));
    if (from < 0 && mayRunAhead) this.#wantedFacts = [];
    return from < 0 ? null : this.#page(from, from + 1 + catalogue.epochs.slice(from, from + size).findLastIndex(isDue));
  }

  /** Takes the answer to the last page, and returns the ledgers of the epochs that it listed. */
  receive({ knowsAfter, ledgers, wanted, installation }: MessageOf<'welcome'>): Map<Epoch, Ledger> {
    const { outbox } = this;
    this.isCloudUnaware = installation === undefined;
    if (!knowsAfter) {
      this.#isInOrder = true;
      this.#doubt(outbox.catalogue.numbers());
      return new Map();
    }
    const byId = (): Map<string, Epoch> =>
      new Map([...outbox.catalogue.epochs, ...this.#asked].map((epoch) => [epoch.id, epoch]));
    let known = byId();
    if (!wanted && ledgers.some(({ epoch }) => !known.has(epoch))) {
      outbox.recall(outbox.catalogue.numbers());
      known = byId();
    }
    const asked = new Set(this.#asked);
    const answered = new Map<Epoch, Ledger>();
    for (const epoch of asked) this.#listed.add(epoch);
    for (const ledger of ledgers) {
      const epoch = known.get(ledger.epoch);
      if (!epoch) {
        this.disowned.add(ledger.epoch);
      } else if (asked.has(epoch) || !this.isListed(epoch)) {
        // The cloud's ledger replaces what was remembered. If it is behind, the cloud was restored, and is refilled.
        outbox.setAcked(epoch, ledger.through);
        if (asked.has(epoch)) answered.set(epoch, ledger);
        else this.#wantedFacts = union(this.#wantedFacts, [[epoch.number, epoch.number]]);
      }
    }
    if (wanted) {
      this.#wantedFacts = union(wanted.facts, []);
      this.#doubt(union(wanted.facts, wanted.records));
    }
    return answered;
  }

  /** Until their ledgers come, nothing of these counts as acknowledged, so nothing of them is deleted. */
  #doubt(numbers: RangeSet): void {
    this.outbox.recall(numbers);
    for (const epoch of this.outbox.catalogue.epochs)
      if (epoch.acked > 0 && !this.isListed(epoch) && includes(numbers, epoch.number)) this.outbox.setAcked(epoch, 0);
  }

  /** The index of the oldest unfinished epoch that is not listed, unless `enough` listed ones come before it. */
  #nextToDrain(enough: number): number {
    let ready = 0;
    const index = this.outbox.catalogue.epochs.findIndex(
      (epoch) => isUnfinished(epoch) && (!this.isListed(epoch) || ++ready >= enough),
    );
    return ready < enough ? index : -1;
  }

  #page(from: number, to: number): Page {
    const { epochs } = this.outbox.catalogue;
    this.#asked = epochs.slice(from, to);
    this.#after = epochs[from - 1]?.id ?? null;
    return this.samePage();
  }

  /** The last page, with what is known by now of its boots' times. */
  samePage(): Page {
    const { trueTimes } = this.outbox.catalogue;
    const timelines = [...new Set(this.#asked.map(({ bootId }) => bootId))].flatMap((bootId): [string, Timeline][] => {
      const timeline = timelineOf(trueTimes.get(bootId));
      return timeline ? [[bootId, timeline]] : [];
    });
    const card = this.#isInOrder ? undefined : this.#card();
    return { after: this.#after, epochs: this.#asked.map(factsOf), timelines, card };
  }

  #card(): Card {
    const { catalogue, current } = this.outbox;
    const numbers = catalogue.numbers();
    return {
      holds: numbers.length > MAX_EPOCHS_PER_MESSAGE ? [[numbers[0]?.[0] ?? 1, current.number]] : numbers,
      newestAcked: catalogue.epochs.findLast((epoch) => epoch.acked > 0 && epoch !== current)?.id ?? null,
    };
  }
}
