import type { CloudContext } from '../platform/feature.ts';
import { startPeriodicWorker } from '../platform/workers/periodic.ts';
import { JUDGE_EVERY_MS, removeOldOutages } from './outages.ts';
import { addAlarmRoutes } from './routes.ts';
import { judgeSilences } from './silence.ts';

const REMOVE_EVERY_MS = 3_600_000;

export function startAlarms(context: CloudContext): void {
  const { api, db, workers, clock, isReady } = context;
  addAlarmRoutes(context);

  let isJudging = false;
  const silences = startPeriodicWorker('look for silent gateways', workers, async (items) => {
    const isResuming = !isJudging;
    isJudging = false;
    if (!(await isReady())) return JUDGE_EVERY_MS;
    await judgeSilences(db, clock.now(), isResuming, items);
    isJudging = true;
    return JUDGE_EVERY_MS;
  });
  api.addHook('onListen', async () => silences.wake());

  startPeriodicWorker('remove old outages', workers, async () => {
    const earliestMs = clock.earliestMs();
    if (earliestMs !== null) await removeOldOutages(db, new Date(earliestMs));
    return REMOVE_EVERY_MS;
  }).wake();
}
