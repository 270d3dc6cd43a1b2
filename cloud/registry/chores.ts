import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/errors.ts';
import type { Log } from '../../shared/log.ts';

export interface Chores {
  /** Returns at once. An id that is already waiting keeps its place, so the queue is never longer than the fleet. */
  add(id: string): void;
  /** Waits for the step under way, and drops the rest. */
  stop(): Promise<void>;
}

export interface ChoreOptions {
  /** Completes "Could not …" in the log. */
  what: string;
  log: Log;
  idsPerStep: number;
  work(ids: string[]): Promise<void>;
  /** How long to rest after a step that took `tookMs`. */
  restMs?(tookMs: number): number;
}

const RETRY_AFTER_MS = 1000;

/** Background work on gateways or devices, one step at a time, so that it holds at most one database connection. */
export function startChores({ what, log, idsPerStep, work, restMs }: ChoreOptions): Chores {
  const waiting = new Set<string>();
  const stopping = new AbortController();
  let running: Promise<void> | null = null;

  async function step(): Promise<number> {
    const ids: string[] = [];
    for (const id of waiting) if (ids.push(id) === idsPerStep) break;
    for (const id of ids) waiting.delete(id);
    const startMs = performance.now();
    try {
      await work(ids);
      return restMs?.(performance.now() - startMs) ?? 0;
    } catch (error) {
      log.warn(`Could not ${what}: ${messageOf(error)}`);
      for (const id of ids) waiting.add(id);
      return RETRY_AFTER_MS;
    }
  }

  async function drain(): Promise<void> {
    // Lets the ids of one batch gather, and its ack leave first.
    await new Promise(setImmediate);
    while (waiting.size > 0 && !stopping.signal.aborted) {
      const pauseMs = await step();
      if (pauseMs > 0) await sleep(pauseMs, undefined, { signal: stopping.signal }).catch(() => {});
    }
    running = null;
  }

  return {
    add(id) {
      waiting.add(id);
      running ??= drain();
    },
    async stop() {
      stopping.abort();
      await running;
    },
  };
}
