import type { CloudContext } from '../platform/feature.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { startRuleBuffers } from './buffer.ts';
import { startFollowing } from './follow.ts';
import { startHeartbeatReader } from './heartbeats.ts';
import { addPreviewRoute } from './preview-route.ts';
import { addRuleRoutes } from './routes.ts';

export function startRules(context: CloudContext): IngestHooks {
  addRuleRoutes(context);
  startFollowing(context);
  if (context.redis) startRuleBuffers(context, context.redis);
  return { ...addPreviewRoute(context), ...startHeartbeatReader(context) };
}
