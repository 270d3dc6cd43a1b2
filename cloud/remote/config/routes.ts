import * as z from 'zod';
import { plainText } from '../../../shared/records/layout.ts';
import { documentSchema } from '../../../shared/site/document.ts';
import type { CloudContext } from '../../platform/feature.ts';
import { ofGateway, routesTagged } from '../../platform/http/routes.ts';
import { gatewayKeyOf } from '../../platform/lookup.ts';
import { BY_KEY, keySchema, limitSchema, pagedSchemas } from '../../platform/paging.ts';
import { comparedVersionSchema, compareVersion, configOverview, overviewSchema } from './overview.ts';
import { reviewDocument, reviewSchema } from './review.ts';
import { rollBack, setResultSchema, settleConflict, setVersion } from './set.ts';
import { listVersions, noteSchema, versionSchema } from './versions.ts';

const route = routesTagged('Configuration');
const proposalSchema = z.strictObject({
  text: documentSchema.shape.text.describe('YAML with `buses`, `devices`, `rules`, `outbox` and the sending keys of `cloud`'),
  profiles: z
    .record(plainText(255), z.string())
    .optional()
    .describe('The text of custom profiles, by the names that `profile:` gives. Those of the current version need not be sent'),
  based_on: z
    .int()
    .positive()
    .optional()
    .describe('The version that was edited. If another is current by now, that is a conflict'),
});
const force = z.boolean().optional().describe('Overwrite a change that was made at the site, or by someone else');
const note = noteSchema.optional();
const changes = { params: ofGateway, response: { 200: setResultSchema } };

export function addConfigRoutes({ api, db }: CloudContext): void {
  api.get(
    '/gateways/:id/config',
    route('viewer', "A gateway's site configuration, and where it stands", {
      params: ofGateway,
      response: { 200: overviewSchema },
    }),
    async ({ params }) => configOverview(db, await gatewayKeyOf(db, params.id)),
  );
  api.get(
    '/gateways/:id/config/versions',
    route('viewer', 'The versions of its configuration, newest first', {
      params: ofGateway,
      ...pagedSchemas({ ...BY_KEY, limit: limitSchema(100, 20) }, {}, { versions: z.array(versionSchema) }),
    }),
    async ({ params, query }) => {
      const { items, next } = await listVersions(db, await gatewayKeyOf(db, params.id), query);
      return { versions: items, next };
    },
  );
  api.get(
    '/gateways/:id/config/versions/:version',
    route('viewer', 'One version, with its outcome and what it changed', {
      params: ofGateway.extend({ version: keySchema }),
      querystring: z.object({ against: keySchema.optional() }),
      response: { 200: comparedVersionSchema },
    }),
    async ({ params, query }) => compareVersion(db, await gatewayKeyOf(db, params.id), params.version, query.against),
  );
  api.post(
    '/gateways/:id/config/check',
    route('admin', 'Check a configuration and show what it would change, without setting it', {
      params: ofGateway,
      body: proposalSchema,
      response: { 200: reviewSchema },
    }),
    ({ params, body }) => reviewDocument(db, params.id, { ...body, basedOn: body.based_on }),
  );
  api.put(
    '/gateways/:id/config',
    route('admin', 'Set a new version. The gateway tries it, and goes back by itself if it fails', {
      ...changes,
      body: proposalSchema.extend({ note, force }),
    }),
    ({ params, body, caller }) =>
      db.transaction((tx) => setVersion(tx, params.id, { ...body, basedOn: body.based_on, author: caller.name })),
  );
  api.post(
    '/gateways/:id/config/rollback',
    route('admin', 'Set an earlier version again; by default, the one that ran before the current one', {
      ...changes,
      body: z.strictObject({ version: z.int().positive().optional(), note, force }).nullish(),
    }),
    ({ params, body, caller }) => db.transaction((tx) => rollBack(tx, params.id, { ...body, author: caller.name })),
  );
  api.post(
    '/gateways/:id/config/use',
    route('admin', "Settle a conflict: keep what the gateway runs, or take the edit of the gateway's file", {
      ...changes,
      body: z.strictObject({ keep: z.enum(['cloud', 'file']) }),
    }),
    ({ params, body, caller }) => db.transaction((tx) => settleConflict(tx, params.id, body.keep, caller.name)),
  );
}
