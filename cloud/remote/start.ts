import type { CloudContext } from '../platform/feature.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { startCalls } from './calls.ts';
import { startConfig } from './config/start.ts';
import { startCredentials } from './credentials/start.ts';
import { startDiagnosis } from './diagnosis/start.ts';
import { startLive } from './live/start.ts';
import { startReleases } from './releases/start.ts';
import { startRollouts } from './rollouts/start.ts';
import { keepStates } from './state.ts';

export function startRemote(context: CloudContext): IngestHooks {
  const calls = startCalls(context);
  keepStates(context.db, calls);
  for (const start of [startConfig, startDiagnosis, startCredentials, startReleases, startRollouts, startLive])
    start(context, calls);
  return calls;
}
