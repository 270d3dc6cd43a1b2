import * as z from 'zod';
import { gatewayIdSchema } from '../../shared/ids.ts';
import type { CloudContext } from '../platform/feature.ts';
import { credentialsOf, endpointOf } from './enrolment.ts';
import { addGateway, revokeGateway, rotateGateway } from './gateways.ts';

const idSchema = z.object({ id: gatewayIdSchema });
const credentialsSchema = z.object({ id: z.string(), url: z.string(), token: z.string(), enroll: z.string() });
const config = { role: 'admin' } as const;
const tags = ['gateways'];

export function addGatewayRoutes({ api, db, log }: CloudContext): void {
  api.post(
    '/gateways',
    {
      config,
      schema: {
        summary: 'Add a gateway. Its token is shown this once',
        tags,
        body: idSchema.strict(),
        response: { 201: credentialsSchema },
      },
    },
    async ({ body: { id }, caller }, reply) => {
      const endpoint = await endpointOf(db);
      const credentials = credentialsOf(id, await addGateway(db, id), endpoint);
      log.info(`${caller.name} added gateway ${id}`);
      return reply.code(201).send(credentials);
    },
  );
  api.post(
    '/gateways/:id/rotate',
    {
      config,
      schema: {
        summary: "Replace a gateway's token, or admit a revoked one again",
        tags,
        params: idSchema,
        response: { 200: credentialsSchema },
      },
    },
    async ({ params: { id }, caller }) => {
      const endpoint = await endpointOf(db);
      const credentials = credentialsOf(id, await rotateGateway(db, id), endpoint);
      log.info(`${caller.name} rotated the token of gateway ${id}`);
      return credentials;
    },
  );
  api.post(
    '/gateways/:id/revoke',
    {
      config,
      schema: {
        summary: 'Shut a gateway out',
        tags,
        params: idSchema,
        response: { 200: idSchema.extend({ revoked: z.boolean() }) },
      },
    },
    async ({ params: { id }, caller }) => {
      await revokeGateway(db, id);
      log.info(`${caller.name} revoked gateway ${id}`);
      return { id, revoked: true };
    },
  );
}
