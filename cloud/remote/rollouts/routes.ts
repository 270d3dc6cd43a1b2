import * as z from 'zod';
import { gatewayIdSchema } from '../../../shared/ids.ts';
import { plainText } from '../../../shared/records/layout.ts';
import type { CloudContext } from '../../platform/feature.ts';
import { routesTagged } from '../../platform/http/routes.ts';
import { BY_KEY, keySchema, limitSchema, pagedSchemas } from '../../platform/paging.ts';
import { haltRollout, resumeRollout } from './rollouts.ts';
import { listRollouts, rolloutDetail, rolloutDetailSchema, rolloutSchema } from './status.ts';

const route = routesTagged('Rollouts');
const ofRollout = { params: z.object({ id: keySchema }), response: { 200: rolloutDetailSchema } };

export function addRolloutRoutes({ api, db }: CloudContext): void {
  api.get(
    '/rollouts',
    route(
      'viewer',
      'Rollouts of templates and releases, newest first',
      pagedSchemas(
        { ...BY_KEY, limit: limitSchema(100, 20) },
        { kind: plainText(32).optional(), gateway: gatewayIdSchema.optional() },
        { rollouts: z.array(rolloutSchema) },
      ),
    ),
    async ({ query }) => {
      const { items, next } = await listRollouts(db, query);
      return { rollouts: items, next };
    },
  );
  api.get('/rollouts/:id', route('viewer', 'One rollout, with each of its gateways', ofRollout), ({ params }) =>
    rolloutDetail(db, params.id),
  );
  api.post(
    '/rollouts/:id/halt',
    route('operator', 'Halt a rollout. Gateways that have taken the change keep it', ofRollout),
    ({ params, caller }) => db.transaction((tx) => haltRollout(tx, params.id, caller.name)),
  );
  api.post(
    '/rollouts/:id/resume',
    route('admin', 'Go on with a halted rollout, in spite of its failures so far', {
      ...ofRollout,
      body: z.strictObject({ retry: z.boolean().default(false).describe('Try the gateways that failed again') }).nullish(),
    }),
    ({ params, body, caller }) => db.transaction((tx) => resumeRollout(tx, params.id, caller.name, body?.retry ?? false)),
  );
}
