// Keeps the cloud's clocks compared, and shows the verdict.

import { correctSomeTimes } from '../history/store/corrections.ts';
import type { CloudContext } from '../platform/feature.ts';
import { addGauge } from '../platform/gauge.ts';
import { startPeriodicWorker } from '../platform/workers/periodic.ts';
import { addClockRoutes } from './routes.ts';

const CHECK_EVERY_MS = 5000;
const CORRECTION_REST_MS = 20;

export function startClock(context: CloudContext): void {
  const { db, clock, workers, metrics } = context;
  addGauge(metrics, 'holdfast_clock_in_doubt', '1 while the cloud does not trust its time', () => clock.assurance === 'none');
  const secondsAhead = (which: 'process' | 'database') => (): number => clock.status()[`${which}_error_ms`] / 1000;
  addGauge(metrics, 'holdfast_clock_process_error_seconds', "How far this machine's clock is ahead", secondsAhead('process'));
  addGauge(metrics, 'holdfast_clock_database_error_seconds', "How far the database's clock is ahead", secondsAhead('database'));

  addClockRoutes(context);

  const checks = startPeriodicWorker('compare clocks', workers, () => clock.check().then(() => CHECK_EVERY_MS));
  const corrections = startPeriodicWorker('correct times', workers, async (items) =>
    (await correctSomeTimes(db, items)) ? CORRECTION_REST_MS : CHECK_EVERY_MS,
  );
  checks.wake();
  corrections.wake();
}
