import { startDeviceCache } from '../cache/start.ts';
import type { CloudContext, Feature } from '../platform/feature.ts';
import { startSettingsDelivery } from '../settings/deliver.ts';
import { watchRatioStarts } from '../settings/ratio-starts.ts';
import { watchCtRatios } from './ct-watch.ts';
import { addDeviceRoutes } from './device-routes.ts';
import { addGatewayRoutes } from './gateway-routes.ts';
import { addParkedRoutes } from './parked-routes.ts';
import { countResends } from './resends.ts';

export function startRegistry(context: CloudContext, driftCheckEveryMs?: number): Feature[] {
  const cache = startDeviceCache(context, driftCheckEveryMs);
  const ctWatch = watchCtRatios(context);
  const ratioStarts = watchRatioStarts(context);
  context.db.listen('holdfast_device', (id) => {
    cache.onDeviceChange(id);
    ctWatch.onDeviceChange(id);
    ratioStarts.wake();
  });
  addGatewayRoutes(context);
  addDeviceRoutes(context, cache);
  addParkedRoutes(context);
  return [cache, ctWatch, ratioStarts, startSettingsDelivery(context), countResends(context)];
}
