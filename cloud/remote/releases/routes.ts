import { Readable } from 'node:stream';
import * as z from 'zod';
import { UsageError } from '../../../shared/errors.ts';
import { releaseVersionSchema } from '../../../shared/release/manifest.ts';
import type { CloudContext } from '../../platform/feature.ts';
import { routesTagged } from '../../platform/http/routes.ts';
import { planSchema, rolloutRequestSchema } from '../rollouts/plan.ts';
import { rolloutDetailSchema } from '../rollouts/status.ts';
import { gatewayBuildSchema, gatewayBuilds } from './builds.ts';
import { addRelease, listReleases, releaseSchema, removeRelease } from './releases.ts';
import { haltRelease, rollRelease } from './roll.ts';

const RELEASE_TYPE = 'application/zip';
const route = routesTagged('Releases');
const params = z.object({ version: releaseVersionSchema });

export function addReleaseRoutes({ api, db }: CloudContext): void {
  api.get(
    '/releases',
    route('viewer', 'The releases that can be rolled out, and what each gateway runs', {
      response: { 200: z.object({ releases: z.array(releaseSchema), gateways: z.array(gatewayBuildSchema) }) },
    }),
    async () => ({ releases: await listReleases(db), gateways: await gatewayBuilds(db) }),
  );

  // In a scope of its own, so that no other route takes a stream.
  api.register(async (scope) => {
    scope.addContentTypeParser(RELEASE_TYPE, (_request, stream, done) => done(null, stream));
    const summary = `Add a release. The body is the file from \`holdfast-cloud release sign\`, as ${RELEASE_TYPE}`;
    scope.post('/releases', route('admin', summary, { response: { 201: releaseSchema } }), async ({ body, caller }, reply) => {
      if (!(body instanceof Readable)) throw new UsageError(`Send the release file itself, as ${RELEASE_TYPE}.`);
      try {
        return reply.code(201).send(await addRelease(db, body.iterator({ destroyOnReturn: false }), caller.name));
      } finally {
        // A browser reads the refusal only after it has sent everything.
        body.removeAllListeners('readable').resume();
      }
    });
  });

  api.delete(
    '/releases/:version',
    route('admin', 'Remove a release. Gateways that run it keep it', { params, response: { 204: z.undefined() } }),
    async ({ params, caller }, reply) => {
      await removeRelease(db, params.version, caller.name);
      return reply.code(204).send();
    },
  );

  api.post(
    '/releases/:version/roll',
    route('admin', 'Roll a release out in stages, or see what that would do', {
      params,
      body: z.strictObject(rolloutRequestSchema.shape),
      response: { 200: z.object({ plan: planSchema, rollout: rolloutDetailSchema.nullable() }) },
    }),
    ({ params, body, caller }) => rollRelease(db, params.version, body, caller.name),
  );

  api.post(
    '/releases/:version/halt',
    route('operator', 'Halt its rollouts. Gateways that have begun its trial go on', {
      params,
      response: { 200: z.object({ rollouts: z.array(rolloutDetailSchema) }) },
    }),
    async ({ params, caller }) => ({ rollouts: await haltRelease(db, params.version, caller.name) }),
  );
}
