import * as z from 'zod';
import type { CloudContext } from '../../platform/feature.ts';
import { routesTagged } from '../../platform/http/routes.ts';
import { keySchema } from '../../platform/paging.ts';
import { applyTemplate } from './apply.ts';
import { templateDetail, templateDetailSchema } from './detail.ts';
import { appliedSchema, applySchema, templateNameSchema } from './request.ts';
import { listTemplates, removeTemplate, revisionSchema } from './store.ts';

const route = routesTagged('Rollouts');
const params = z.object({ name: templateNameSchema });

export function addTemplateRoutes({ api, db }: CloudContext): void {
  api.get(
    '/site-templates',
    route('viewer', 'Site templates, each at its newest revision', {
      response: { 200: z.object({ templates: z.array(revisionSchema) }) },
    }),
    async () => ({ templates: await listTemplates(db) }),
  );
  api.get(
    '/site-templates/:name',
    route('viewer', "A site template, with its sites' values and what each site runs", {
      params,
      querystring: z.object({ revision: keySchema.optional() }),
      response: { 200: templateDetailSchema },
    }),
    ({ params, query }) => templateDetail(db, params.name, query.revision),
  );
  api.post(
    '/site-templates/:name/apply',
    route('admin', 'Save a site template and roll it out in stages, or show what that would do', {
      params,
      body: applySchema,
      response: { 200: appliedSchema },
    }),
    ({ params, body, caller }) => applyTemplate(db, params.name, body, caller.name),
  );
  api.delete(
    '/site-templates/:name',
    route('admin', 'Remove a site template and its revisions. Its gateways keep their configurations', { params }),
    async ({ params, caller }, reply) => {
      await db.transaction((tx) => removeTemplate(tx, params.name, caller.name));
      return reply.code(204).send();
    },
  );
}
