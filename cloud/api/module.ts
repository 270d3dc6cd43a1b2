import { addAdministrationRoutes } from '../access/routes.ts';
import type { CloudContext, CloudModule } from '../platform/feature.ts';
import { startRollups } from '../rollups/worker.ts';
import { addExportRoute } from './routes/export.ts';
import { addGatewayRoutes } from './routes/gateways.ts';
import { addHistoryRoutes } from './routes/history.ts';

export function startApi(context: CloudContext): CloudModule {
  addGatewayRoutes(context);
  addHistoryRoutes(context);
  addExportRoute(context);
  addAdministrationRoutes(context);
  return startRollups(context);
}
