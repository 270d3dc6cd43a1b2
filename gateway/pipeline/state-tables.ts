// Records each table of state names once, however many points and devices use it and however often the gateway restarts.
import type { StatesEvent } from '../../shared/records/events.ts';
import { STATE_TABLE_PREFIX, type StateTable } from '../../shared/records/states.ts';
import { stateTableHash } from '../../shared/site/layouts.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Journal } from '../outbox/journal.ts';

/** Keeps a record within 48 kB, with names of any length. */
const NAMES_PER_RECORD = 200;

export class StateTables {
  /** Tables stay saved when they go out of use: readings in the outbox may still name them. */
  readonly #recorded: Set<string>;
  #inUse = new Map<string, StateTable>();

  constructor(private readonly journal: Journal) {
    this.#recorded = new Set(journal.loadState(STATE_TABLE_PREFIX).keys());
  }

  apply(devices: Device[]): void {
    const tables = new Set(devices.flatMap(({ points }) => points.flatMap(({ stateNames }) => (stateNames ? [stateNames] : []))));
    this.#inUse = new Map(Array.from(tables, (names) => [stateTableHash(names), names]));
    for (const [hash, names] of this.#inUse) {
      if (this.#recorded.has(STATE_TABLE_PREFIX + hash)) continue;
      this.#recorded.add(STATE_TABLE_PREFIX + hash);
      this.journal.saveState(STATE_TABLE_PREFIX + hash, names);
      this.#record(hash, names);
    }
  }

  recordAgain(): void {
    for (const [hash, names] of this.#inUse) this.#record(hash, names);
  }

  #record(hash: string, names: StateTable): void {
    const entries = Object.entries(names);
    for (let first = 0; first < entries.length; first += NAMES_PER_RECORD) {
      const part = Object.fromEntries(entries.slice(first, first + NAMES_PER_RECORD));
      this.journal.record('config', { what: 'states', hash, names: part } satisfies StatesEvent);
    }
  }
}
