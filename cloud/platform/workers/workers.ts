// What all background workers of one cloud share: their timers, their metrics, knowing whether any is busy, and stopping.
import { Counter, Gauge, type Registry } from 'prom-client';
import { codeOf } from '../../../shared/errors.ts';
import type { Log } from '../../../shared/log.ts';
import { isAnswering, type Sql } from '../db/database.ts';

/** Calls `then` after `ms` of monotonic time, unless the function that it returns is called first. */
export type Schedule = (ms: number, then: () => void) => () => void;

export interface WorkersOptions {
  db: Sql;
  log: Log;
  metrics: Registry;
  /** The simulation passes its virtual timers. */
  schedule?: Schedule;
}

/** SQLSTATEs of a database that is unreachable, read-only, out of disk or connections, shutting down, or failing at I/O. */
const DATABASE_FAULT = /^(08...|25006|53[013]00|57P0.|58...)$/;

function scheduleTimeout(ms: number, then: () => void): () => void {
  const timer = setTimeout(then, ms);
  return () => clearTimeout(timer);
}

export class Workers {
  readonly log: Log;
  readonly failures: Counter<'worker' | 'cause'>;
  readonly setAside: Gauge<'worker'>;
  /** How to wake each periodic worker. */
  readonly periodic = new Set<() => void>();
  readonly #db: Sql;
  readonly #schedule: Schedule;
  readonly #timers = new Set<() => void>();
  readonly #busy = new Set<Promise<unknown>>();
  #isStopped = false;

  constructor({ db, log, metrics, schedule = scheduleTimeout }: WorkersOptions) {
    this.#db = db;
    this.log = log;
    this.#schedule = schedule;
    this.failures = new Counter({
      name: 'holdfast_worker_failures_total',
      help: 'Steps of background work that failed, by cause: one item, or the database',
      labelNames: ['worker', 'cause'],
      registers: [metrics],
    });
    this.setAside = new Gauge({
      name: 'holdfast_worker_items_set_aside',
      help: 'Items that a background worker keeps failing at, and retries with backoff while the rest go on',
      labelNames: ['worker'],
      registers: [metrics],
    });
  }

  /** A long step should end early once this is true. */
  get isStopped(): boolean {
    return this.#isStopped;
  }

  /** A `Schedule` whose timers end with `stop`. */
  schedule(ms: number, then: () => void): () => void {
    if (this.#isStopped) return () => {};
    const cancel = this.#schedule(ms, () => this.#timers.delete(cancel) && then());
    this.#timers.add(cancel);
    return () => this.#timers.delete(cancel) && cancel();
  }

  /** Waits for the steps under way, and drops the rest. */
  stop(): Promise<void> {
    this.#isStopped = true;
    for (const cancel of this.#timers) cancel();
    this.#timers.clear();
    return this.idle();
  }

  /** Whether any item would have met this error, so that none is to blame. */
  async isDatabaseFault(error: unknown): Promise<boolean> {
    return DATABASE_FAULT.test(codeOf(error)) || !(await isAnswering(this.#db));
  }

  /** Makes `idle` and `stop` wait for work that never rejects. */
  track(work: Promise<unknown>): void {
    this.#busy.add(work);
    void work.finally(() => this.#busy.delete(work));
  }

  /** Resolves when every worker has nothing to do, or waits for a timer. */
  async idle(): Promise<void> {
    while (this.#busy.size > 0) await Promise.all(this.#busy);
  }

  /** Runs every periodic worker now, without waiting for its timer. */
  wakeAll(): void {
    for (const wake of this.periodic) wake();
  }
}
