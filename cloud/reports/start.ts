import type { CloudContext } from '../platform/feature.ts';
import { addGatewayRoutes } from './gateway-routes.ts';

export function startReports(context: CloudContext): void {
  addGatewayRoutes(context);
}
