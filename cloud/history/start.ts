import type { CloudContext } from '../platform/feature.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { addExportRoute } from './export-route.ts';
import { addRetentionRoutes } from './retention/routes.ts';
import { startRollups } from './rollups/worker.ts';
import { addHistoryRoutes } from './routes.ts';

export function startHistory(context: CloudContext): IngestHooks {
  addHistoryRoutes(context);
  addExportRoute(context);
  addRetentionRoutes(context);
  return startRollups(context);
}
