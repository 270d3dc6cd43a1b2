// The loop that every background worker runs.
import { messageOf } from '../../../shared/errors.ts';
import type { Workers } from './workers.ts';

const RETRY_AFTER_MS = 1000;

/**
 * Runs `step` while `hasWork`, resting for the milliseconds that it returns. A step that throws is tried again.
 * Returns a function that has a step run soon, unless one is under way or the loop is resting.
 */
export function startLoop(what: string, workers: Workers, hasWork: () => boolean, step: () => Promise<number>): () => void {
  let isActive = false;
  let isReported = false;

  function report(isAtFault: boolean): void {
    if (isAtFault !== isReported) workers.setAside.inc({ worker: what }, isAtFault ? 1 : -1);
    isReported = isAtFault;
  }

  async function attempt(): Promise<number> {
    try {
      const restMs = await step();
      report(false);
      return restMs;
    } catch (error) {
      workers.log.warn(`Could not ${what}: ${messageOf(error)}`);
      const isDatabaseFault = !workers.isStopped && (await workers.isDatabaseFault(error));
      workers.failures.inc({ worker: what, cause: isDatabaseFault ? 'database' : 'item' });
      report(!isDatabaseFault);
      return RETRY_AFTER_MS;
    }
  }

  async function drain(): Promise<void> {
    // Lets the ids of one batch gather, and its ack leave first.
    await new Promise(setImmediate);
    let restMs = 0;
    while (restMs <= 0 && hasWork() && !workers.isStopped) restMs = await attempt();
    isActive = restMs > 0;
    if (!isActive) return;
    workers.schedule(restMs, () => {
      isActive = false;
      start();
    });
  }

  function start(): void {
    if (isActive || workers.isStopped || !hasWork()) return;
    isActive = true;
    workers.track(drain());
  }

  return start;
}
