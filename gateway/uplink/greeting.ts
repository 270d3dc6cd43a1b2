// The exchange at the start of a connection, in which the two ends compare their epochs.
import type { Timeline } from '../../shared/clock/timeline.ts';
import { type EpochFacts, type Ledger, MAX_EPOCHS_PER_MESSAGE, type MessageOf } from '../../shared/wire/messages.ts';
import { timelineOf } from '../clock/true-time.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import type { Outbox } from '../outbox/outbox.ts';

function factsOf({ id, number, bootId, lastSeq, endKnown, trueOffsetMs }: Epoch): EpochFacts {
  return { id, number, bootId, lastSeq, endKnown, trueOffsetMs };
}

export class Greeting {
  readonly ledgers = new Map<Epoch, Ledger>();
  /** Epochs that the cloud awaits and that were never here: a wiped store's, or a clone's. */
  readonly disowned = new Set<string>();
  readonly #epochs: Epoch[];
  #earliestListed: number;
  #from: number;

  /** Lists the epochs from the oldest unfinished one, and at least the one before this, whose end is news. */
  constructor(private readonly outbox: Outbox) {
    // An epoch that was delivered whole under an earlier id is none of this id's business.
    const epochs = outbox.catalogue.epochs.filter(({ sentElsewhereThrough: sent, lastSeq }) => sent === 0 || sent < lastSeq);
    this.#epochs = epochs;
    const unfinished = epochs.findIndex(({ acked, lastSeq }, index) => acked < lastSeq || index >= epochs.length - 2);
    this.#from = this.#earliestListed = unfinished;
  }

  page(): Pick<MessageOf<'hello'>, 'after' | 'epochs' | 'timelines'> {
    const epochs = this.#epochs;
    const listed = epochs.slice(this.#from, this.#from + MAX_EPOCHS_PER_MESSAGE);
    const timelines = [...new Set(listed.map(({ bootId }) => bootId))].flatMap((bootId): [string, Timeline][] => {
      const timeline = timelineOf(this.outbox.catalogue.trueTimes.get(bootId));
      return timeline ? [[bootId, timeline]] : [];
    });
    return { after: epochs[this.#from - 1]?.id ?? null, epochs: listed.map(factsOf), timelines };
  }

  /** Takes the answer to `page`. Returns true when the greeting is complete, and false when another page must go. */
  receive({ knowsAfter, ledgers }: MessageOf<'welcome'>): boolean {
    const epochs = this.#epochs;
    const indexOf = new Map(epochs.map(({ id }, index) => [id, index]));
    let earliest = knowsAfter ? this.#earliestListed : 0;
    for (const ledger of ledgers) {
      const index = indexOf.get(ledger.epoch) ?? -1;
      const epoch = epochs[index];
      if (!epoch) {
        if (this.disowned.size < MAX_EPOCHS_PER_MESSAGE) this.disowned.add(ledger.epoch);
        continue;
      }
      // The cloud's ledger replaces what was remembered. If it is behind, the cloud was restored, and is refilled.
      this.outbox.setAcked(epoch, ledger.through);
      this.ledgers.set(epoch, ledger);
      earliest = Math.min(earliest, index);
    }
    this.#from = earliest < this.#earliestListed || !knowsAfter ? earliest : this.#from + MAX_EPOCHS_PER_MESSAGE;
    this.#earliestListed = earliest;
    return this.#from >= epochs.length;
  }
}
