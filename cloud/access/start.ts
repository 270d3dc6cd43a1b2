import type { CloudContext } from '../platform/feature.ts';
import { addMetricsRoute } from './metrics-route.ts';
import { addTokenRoutes } from './routes.ts';

export function startAccess(context: CloudContext): void {
  addTokenRoutes(context);
  addMetricsRoute(context);
}
