// Keeps each count of refusals on disk until the commit that puts it into the stream.
import type { RefusalReason } from '../../shared/records/events.ts';
import type { GatewayEvent } from '../../shared/records/record.ts';
import { refusedPath } from './files.ts';
import type { Notes } from './notes.ts';
import { addTallies, eventOf, type RefusalContext, type Tally } from './refusals.ts';
import { SlotFile } from './slot-file.ts';
import type { Store } from './store.ts';

const KEY = 'refused';
/** 0.1.0 kept one tally for each reason under this key. */
const OLD_KEY = 'refusals';

/** All that is not yet in the stream. Of the store's copy and the file's, the higher version is right. */
interface Counts {
  version: number;
  tallies: Tally[];
}

interface FileContent {
  counts: Counts | null;
  /** From runs that could not open the store, and so could not add to its counts. */
  unmerged: Tally[];
}

/**
 * The counts are a note, rewritten in place, because an event for each commit would use up the reserve in minutes.
 * While the store takes no writes they go to a file beside it. Either copy also counts what is `held` in memory, which
 * a stop or a crash would lose; the commit that accepts those records takes them out of the count.
 */
export class RefusalCounts {
  #tallies: Tally[];
  /** Null until the store has been read. */
  #version: number | null = null;
  /** The tallies on disk as JSON, or null when they have to be written whatever they are. */
  #saved: string | null = null;
  readonly #file: SlotFile<FileContent>;

  constructor(
    dataDir: string,
    private readonly context: RefusalContext,
  ) {
    this.#file = new SlotFile(refusedPath(dataDir));
    this.#tallies = this.#file.value?.unmerged ?? [];
  }

  add(tally: Tally): void {
    this.#tallies = addTallies(this.#tallies, [tally], this.context);
  }

  /** Takes over what earlier runs left in the store, which has just been opened. */
  load(notes: Notes, held: Tally[]): void {
    const [inStore, inFile] = [notes.get(KEY) as Counts | undefined, this.#file.value?.counts];
    const counts = inFile && inFile.version > (inStore?.version ?? 0) ? inFile : inStore;
    const old = Object.entries((notes.get(OLD_KEY) ?? {}) as Record<RefusalReason, Tally>);
    const earlier = counts?.tallies ?? old.map(([reason, tally]) => ({ ...tally, reason: reason as RefusalReason }));
    this.#tallies = addTallies(earlier, this.#tallies, this.context);
    this.#version = counts?.version ?? 0;
    this.#saved = JSON.stringify(earlier);
    // Before the store has them too, or a crash would add them twice.
    if (this.#file.value?.unmerged.length) this.#saveToFile(addTallies(this.#tallies, held, this.context));
  }

  /** The store was replaced, and the new one may have inherited an older copy. */
  markUnsaved(): void {
    this.#saved = null;
  }

  /** Gives `commit` the counts that are due as events, and the rest as notes. If it throws, nothing has changed. */
  commitWith(isDue: (tally: Tally) => boolean, held: Tally[], commit: (events: GatewayEvent[], notes: Notes) => void): void {
    const due = this.#tallies.filter(isDue);
    const rest = this.#tallies.filter((tally) => !due.includes(tally));
    const tallies = addTallies(rest, held, this.context);
    const text = JSON.stringify(tallies);
    const needsNote = text !== this.#saved || this.#file.value !== null;
    commit(
      due.map((tally) => eventOf(tally, this.context)),
      needsNote ? this.#notesOf(tallies) : new Map(),
    );
    this.#tallies = this.#tallies.filter((tally) => !due.includes(tally));
    if (needsNote) this.#savedInStore(text);
  }

  /** For when commits fail: saves the counts alone, in `store` if it takes them. False when nothing can be written. */
  save(held: Tally[], store: Store | null): boolean {
    const tallies = addTallies(this.#tallies, held, this.context);
    const text = JSON.stringify(tallies);
    if (text === this.#saved) return true;
    if (!store) return this.#saveToFile(tallies);
    try {
      store.write({ notes: this.#notesOf(tallies), isBookkeeping: true });
    } catch {
      return this.#saveToFile(tallies);
    }
    this.#savedInStore(text);
    return true;
  }

  #nextVersion(tallies: Tally[]): Counts {
    this.#version = (this.#version ?? 0) + 1;
    return { version: this.#version, tallies };
  }

  #notesOf(tallies: Tally[]): Notes {
    return new Map([
      [KEY, this.#nextVersion(tallies)],
      [OLD_KEY, undefined],
    ]);
  }

  #savedInStore(text: string): void {
    this.#saved = text;
    // Should the store be lost, the file's old counts must not come back.
    if (this.#file.value !== null) this.#file.write(null);
  }

  #saveToFile(tallies: Tally[]): boolean {
    const isSaved = this.#file.write(
      this.#version === null
        ? { counts: this.#file.value?.counts ?? null, unmerged: tallies }
        : { counts: this.#nextVersion(tallies), unmerged: [] },
    );
    if (isSaved) this.#saved = JSON.stringify(tallies);
    return isSaved;
  }
}
