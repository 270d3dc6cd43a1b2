// A periodic worker.
import { Isolation, type Items } from './isolation.ts';
import { startLoop } from './loop.ts';
import type { Workers } from './workers.ts';

export interface PeriodicWorker {
  /** Has the work run now, or right after the run under way. */
  wake(): void;
}

/**
 * Runs `work` when woken, and again after the milliseconds that it returns. A run that fails is tried again.
 * What it does for each gateway or device goes through `items`, so that one which fails holds up no other.
 */
export function startPeriodicWorker(what: string, workers: Workers, work: (items: Items) => Promise<number>): PeriodicWorker {
  let isDue = false;
  let cancelTimer: (() => void) | undefined;
  const items = new Isolation(what, workers, wake);
  const start = startLoop(what, workers, () => isDue, run);

  async function run(): Promise<number> {
    cancelTimer?.();
    isDue = false;
    try {
      cancelTimer = workers.schedule(await work(items), wake);
    } catch (error) {
      isDue = true;
      throw error;
    }
    return 0;
  }

  function wake(): void {
    isDue = true;
    start();
  }

  workers.periodic.add(wake);
  return { wake };
}
