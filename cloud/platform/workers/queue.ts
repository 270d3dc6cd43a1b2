// A worker with a queue of ids.
import { Isolation } from './isolation.ts';
import { startLoop } from './loop.ts';
import type { Workers } from './workers.ts';

export interface QueueWorker {
  /** Returns at once. An id that is already waiting keeps its position, so the queue is never longer than the fleet. */
  add(id: string): void;
}

export interface QueueWorkerOptions {
  workers: Workers;
  /** Completes "Could not …" in the log, and names the worker in metrics. */
  what: string;
  idsPerStep: number;
  /** It must be safe to repeat: when it fails, it is tried on parts of `ids` until the one at fault is found. */
  work(ids: string[]): Promise<void>;
  /** How long to rest after a step that took `tookMs`. */
  restMs?(tookMs: number): number;
}

/** Background work on gateways or devices, one step at a time, so that it holds at most one database connection. */
export function startQueueWorker({ what, workers, idsPerStep, work, restMs }: QueueWorkerOptions): QueueWorker {
  const waiting = new Set<string>();
  const items = new Isolation(what, workers, add);
  const start = startLoop(what, workers, () => waiting.size > 0, step);

  async function step(): Promise<number> {
    const ids: string[] = [];
    for (const id of waiting) if (ids.push(id) === idsPerStep) break;
    for (const id of ids) waiting.delete(id);
    const startMs = performance.now();
    try {
      await items.run(ids, work);
    } catch (error) {
      for (const id of ids) waiting.add(id);
      throw error;
    }
    return restMs?.(performance.now() - startMs) ?? 0;
  }

  function add(id: string): void {
    waiting.add(id);
    start();
  }

  return { add };
}
