import type { CloudContext } from '../../platform/feature.ts';
import { startPeriodicWorker } from '../../platform/workers/periodic.ts';
import type { Calls } from '../calls.ts';
import { answerGateways } from './answers.ts';
import { forgetOldDiagnoses } from './requests.ts';
import { addDiagnosisRoutes } from './routes.ts';

const FORGET_EVERY_MS = 6 * 3_600_000;

export function startDiagnosis(context: CloudContext, calls: Calls): void {
  const { db, workers } = context;
  addDiagnosisRoutes(context);
  answerGateways(db, calls);
  startPeriodicWorker('forget old diagnoses', workers, () => forgetOldDiagnoses(db).then(() => FORGET_EVERY_MS)).wake();
}
