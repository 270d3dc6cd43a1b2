import type { CloudContext } from '../platform/feature.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { startSettingsDelivery } from './deliver.ts';
import { watchRatioStarts } from './ratio-starts.ts';

export function startSettings(context: CloudContext): IngestHooks {
  watchRatioStarts(context);
  return startSettingsDelivery(context);
}
