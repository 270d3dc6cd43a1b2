import type { Log } from '../../shared/log.ts';
import { startChores } from '../registry/chores.ts';

export interface Rounds {
  /** Has a round run now, or right after the one under way. */
  wake(): void;
  stop(): Promise<void>;
}

/** Runs `work` when woken, and again after the milliseconds that it returns. A round that fails is tried again. */
export function startRounds(what: string, log: Log, work: () => Promise<number>): Rounds {
  let timer: NodeJS.Timeout | undefined;
  const wake = (): void => chores.add('round');
  const chores = startChores({
    what,
    log,
    idsPerStep: 1,
    async work() {
      clearTimeout(timer);
      timer = setTimeout(wake, await work());
    },
  });
  return {
    wake,
    async stop() {
      await chores.stop();
      clearTimeout(timer);
    },
  };
}
