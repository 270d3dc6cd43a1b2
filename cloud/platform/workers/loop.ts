// The loop that every background worker runs.
import { messageOf } from '../../../shared/errors.ts';
import type { Workers } from './workers.ts';

export interface Loop {
  /** Has a step run soon, unless one is under way or the loop is resting. */
  start(): void;
  stop(): Promise<void>;
}

const RETRY_AFTER_MS = 1000;

/** Runs `step` while `hasWork`, resting for the milliseconds that it returns. A step that throws is tried again. */
export function startLoop(what: string, workers: Workers, hasWork: () => boolean, step: () => Promise<number>): Loop {
  let running: Promise<void> | null = null;
  let cancelRest: (() => void) | null = null;
  let isStopped = false;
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
      const isDatabaseFault = !isStopped && (await workers.isDatabaseFault(error));
      workers.failures.inc({ worker: what, cause: isDatabaseFault ? 'database' : 'item' });
      report(!isDatabaseFault);
      return RETRY_AFTER_MS;
    }
  }

  async function drain(): Promise<void> {
    // Lets the ids of one batch gather, and its ack leave first.
    await new Promise(setImmediate);
    let restMs = 0;
    while (restMs <= 0 && hasWork() && !isStopped) restMs = await attempt();
    running = null;
    if (restMs <= 0 || isStopped) return;
    cancelRest = workers.schedule(restMs, () => {
      cancelRest = null;
      start();
    });
  }

  function start(): void {
    if (running || cancelRest || isStopped || !hasWork()) return;
    running = drain();
    workers.track(running);
  }

  return {
    start,
    async stop() {
      isStopped = true;
      cancelRest?.();
      await running;
    },
  };
}
