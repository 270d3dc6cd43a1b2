import type { CloudContext } from '../../platform/feature.ts';
import { ADMIN, VIEWER } from '../../platform/http/parameters.ts';
import { getRetention, retentionSchema, setRetention } from './retention.ts';

export function addRetentionRoutes({ api, db, log }: CloudContext): void {
  const tags = ['Administration'];
  const response = { 200: retentionSchema };
  api.get('/retention', { config: VIEWER, schema: { tags, summary: 'How long readings are kept', response } }, () =>
    getRetention(db),
  );

  api.put(
    '/retention',
    {
      config: ADMIN,
      schema: { tags, summary: 'Set it. Older readings are then removed for good', body: retentionSchema, response },
    },
    async ({ body, caller }) => {
      await setRetention(db, body);
      log.info(`${caller.name} set retention to ${body.keep_days === null ? 'off' : `${body.keep_days} days`}`);
      return body;
    },
  );
}
