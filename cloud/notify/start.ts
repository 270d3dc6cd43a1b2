import type { MailServer } from '../config.ts';
import type { CloudContext } from '../platform/feature.ts';
import { onNotice } from '../platform/notices.ts';
import { startPeriodicWorker } from '../platform/workers/periodic.ts';
import { removeOldDeliveries } from './deliveries.ts';
import { addContactRoutes, addDeliveryRoutes, addTemplateRoutes } from './routes.ts';
import { type MessageWriter, startSender } from './sender.ts';
import { gatherSummaries } from './summaries.ts';

const REMOVE_EVERY_MS = 3_600_000;
const CLOCK_RETRY_MS = 5000;

export function startNotify(context: CloudContext, write: MessageWriter, mail: MailServer | null): void {
  const { db, clock, workers } = context;
  for (const addRoutes of [addContactRoutes, addTemplateRoutes, addDeliveryRoutes]) addRoutes(context);
  startSender(context, write, mail);
  const summaries = startPeriodicWorker('gather summaries', workers, (items) => gatherSummaries(db, clock.now(), items));
  onNotice(db, 'summaryQueued', summaries.wake);
  startPeriodicWorker('remove old deliveries', workers, async () => {
    const earliestMs = clock.earliestMs();
    if (earliestMs === null) return CLOCK_RETRY_MS;
    return (await removeOldDeliveries(db, new Date(earliestMs))) ? 0 : REMOVE_EVERY_MS;
  }).wake();
}
