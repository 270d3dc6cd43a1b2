import { addAdministrationRoutes } from '../access/routes.ts';
import type { CloudContext, Feature } from '../platform/feature.ts';
import { addGatewayRoutes } from '../reports/gateway-routes.ts';
import { addExportRoute } from './export-route.ts';
import { startRollups } from './rollups/worker.ts';
import { addHistoryRoutes } from './routes.ts';

export function startApi(context: CloudContext): Feature {
  addGatewayRoutes(context);
  addHistoryRoutes(context);
  addExportRoute(context);
  addAdministrationRoutes(context);
  return startRollups(context);
}
