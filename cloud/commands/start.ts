import type { CloudContext } from '../platform/feature.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { onNotice } from '../platform/notices.ts';
import { addCommandRoutes } from './routes.ts';
import { startCommandSender } from './sender.ts';

export function startCommands(context: CloudContext): IngestHooks {
  addCommandRoutes(context);
  const sender = startCommandSender(context);
  // A notice that was missed is made good by the next heartbeat.
  onNotice(context.db, 'commandQueued', (gateway) => gateway !== null && sender.add(gateway));
  return { onHeartbeat: sender.add };
}
