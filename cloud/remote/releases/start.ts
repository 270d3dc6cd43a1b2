import type { CloudContext } from '../../platform/feature.ts';
import type { Calls } from '../calls.ts';
import { answerAttempts } from './attempts.ts';
import { addReleaseRoutes } from './routes.ts';

export function startReleases(context: CloudContext, calls: Calls): void {
  answerAttempts(context.db, calls);
  addReleaseRoutes(context);
}
