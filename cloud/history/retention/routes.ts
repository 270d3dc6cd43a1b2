import type { CloudContext } from '../../platform/feature.ts';
import { routesTagged } from '../../platform/http/routes.ts';
import { getRetention, retentionSchema, setRetention } from './retention.ts';

export function addRetentionRoutes({ api, db, log }: CloudContext): void {
  const route = routesTagged('Administration');
  const response = { 200: retentionSchema };
  api.get('/retention', route('viewer', 'How long readings are kept', { response }), () => getRetention(db));

  api.put(
    '/retention',
    route('admin', 'Set it. Older readings are then removed for good', { body: retentionSchema, response }),
    async ({ body, caller }) => {
      await setRetention(db, body);
      log.info(`${caller.name} set retention to ${body.keep_days === null ? 'off' : `${body.keep_days} days`}`);
      return body;
    },
  );
}
