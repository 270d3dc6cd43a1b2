// Finds the item that makes a step fail and sets it aside, so that a worker goes on with the rest.
import { messageOf } from '../../../shared/errors.ts';
import type { Workers } from './workers.ts';

/** What a periodic worker is given for the items that it finds. */
export interface Items {
  /** Those waiting for a retry. A query with a limit must leave them out, or they could fill it. */
  setAside(): string[];
  /** Does `work`, which must be safe to repeat, for all that are not set aside. It throws only when no item is to blame. */
  run(ids: string[], work: (ids: string[]) => Promise<unknown>): Promise<void>;
}

/** For a caller outside any worker, who wants the error itself. */
export const ALL_OR_NOTHING: Items = {
  setAside: () => [],
  run: async (ids, work) => void (ids.length > 0 && (await work(ids))),
};

/** For a worker with several kinds of step: an id that fails in one is not set aside in the others. */
export function itemsNamed(name: string, items: Items): Items {
  const prefix = `${name} `;
  const unnamed = (ids: string[]): string[] => ids.filter((id) => id.startsWith(prefix)).map((id) => id.slice(prefix.length));
  return {
    setAside: () => unnamed(items.setAside()),
    run: (ids, work) =>
      items.run(
        ids.map((id) => prefix + id),
        (named) => work(unnamed(named)),
      ),
  };
}

interface Failing {
  failures: number;
  isWaiting: boolean;
  cancelTimer(): void;
}

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 300_000;
/** An item that is not offered again for this long after its wait has gone away. */
const FORGET_AFTER_MS = 600_000;
/** One failure may be a deadlock, or a connection that broke. */
const FAILURES_BEFORE_REPORT = 2;
const MAX_ITEMS_LOGGED = 20;

export class Isolation implements Items {
  readonly #failing = new Map<string, Failing>();
  #unlogged = 0;

  /** `what` completes "Could not …". `onRetry` is called when an item's wait is over. */
  constructor(
    private readonly what: string,
    private readonly workers: Workers,
    private readonly onRetry: (id: string) => void,
  ) {
    workers.setAside.inc({ worker: what }, 0);
    for (const cause of ['item', 'database']) workers.failures.inc({ worker: what, cause }, 0);
  }

  setAside(): string[] {
    return [...this.#failing].filter(([, { isWaiting }]) => isWaiting).map(([id]) => id);
  }

  async run(ids: string[], work: (ids: string[]) => Promise<unknown>): Promise<void> {
    const sound = ids.filter((id) => !this.#failing.has(id));
    const retried = ids.filter((id) => this.#failing.get(id)?.isWaiting === false);
    await this.#attempt(sound, work);
    for (const id of retried) await this.#attempt([id], work);
  }

  /** Halves what fails until the item at fault is alone. */
  async #attempt(ids: string[], work: (ids: string[]) => Promise<unknown>): Promise<void> {
    const [first] = ids;
    if (first === undefined || this.workers.isStopped) return;
    try {
      await work(ids);
      if (this.#forget(first)) this.workers.log.info(`Could ${this.what} for ${first} again`);
    } catch (error) {
      if (await this.workers.isDatabaseFault(error)) throw error;
      if (ids.length === 1) return this.#setAside(first, error);
      const half = Math.ceil(ids.length / 2);
      await this.#attempt(ids.slice(0, half), work);
      await this.#attempt(ids.slice(half), work);
    }
  }

  #setAside(id: string, error: unknown): void {
    if (this.workers.isStopped) return;
    const { what, workers } = this;
    const failures = (this.#failing.get(id)?.failures ?? 0) + 1;
    const retryMs = Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS);
    this.#failing.get(id)?.cancelTimer();
    const item: Failing = {
      failures,
      isWaiting: true,
      cancelTimer: workers.schedule(retryMs, () => {
        item.isWaiting = false;
        item.cancelTimer = workers.schedule(FORGET_AFTER_MS, () => this.#forget(id));
        this.onRetry(id);
      }),
    };
    this.#failing.set(id, item);
    workers.failures.inc({ worker: what, cause: 'item' });
    if (failures === FAILURES_BEFORE_REPORT) workers.setAside.inc({ worker: what });
    // When a whole fleet fails, a sample of it says as much.
    const { size } = this.#failing;
    if (size > MAX_ITEMS_LOGGED && ++this.#unlogged < size) return;
    this.#unlogged = 0;
    const others = size > 1 ? `, as are ${size - 1} more` : '';
    workers.log.warn(`Could not ${what} for ${id}: ${messageOf(error)}. It is set aside for ${retryMs / 1000} s${others}`, {
      kind: what,
    });
  }

  /** Returns whether it had been reported. */
  #forget(id: string): boolean {
    const item = this.#failing.get(id);
    if (!item) return false;
    item.cancelTimer();
    this.#failing.delete(id);
    if (item.failures < FAILURES_BEFORE_REPORT) return false;
    this.workers.setAside.dec({ worker: this.what });
    return true;
  }
}
