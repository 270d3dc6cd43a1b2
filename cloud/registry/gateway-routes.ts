import * as z from 'zod';
import { plainText } from '../../shared/records/layout.ts';
import type { CloudContext } from '../platform/feature.ts';
import { ADMIN, ofGateway, VIEWER } from '../platform/http/parameters.ts';
import { BY_OFFSET, limitSchema, nextOffset, pagedSchemas } from '../platform/paging.ts';
import { credentialsOf, endpointOf } from './enrolment.ts';
import { gatewayDetail, gatewayDetailSchema, gatewaySchema, listGateways } from './gateway-status.ts';
import { addGateway, revokeGateway, rotateGateway } from './gateways.ts';

const credentialsSchema = z.object({ id: z.string(), url: z.string(), token: z.string(), enroll: z.string() });
const tags = ['Gateways'];

export function addGatewayRoutes({ api, db, clock, log }: CloudContext): void {
  api.get(
    '/gateways',
    {
      config: VIEWER,
      schema: {
        tags,
        summary: 'The fleet, worst first',
        ...pagedSchemas(
          { ...BY_OFFSET, limit: limitSchema(10_000, 5000) },
          { search: plainText(64).default('').describe('Part of an id') },
          { total: z.number(), gateways: z.array(gatewaySchema) },
        ),
      },
    },
    async ({ query }) => {
      const all = await listGateways(db, query.search, clock.now());
      return { total: all.length, gateways: all.slice(query.cursor).slice(0, query.limit), next: nextOffset(query, all.length) };
    },
  );
  api.get(
    '/gateways/:id',
    {
      config: VIEWER,
      schema: {
        tags,
        summary: 'One gateway, with its health, devices and epochs',
        params: ofGateway,
        response: { 200: gatewayDetailSchema },
      },
    },
    ({ params }) => gatewayDetail(db, params.id, clock.now()),
  );
  api.post(
    '/gateways',
    {
      config: ADMIN,
      schema: {
        summary: 'Add a gateway. Its token is shown this once',
        tags,
        body: ofGateway.strict(),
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
      config: ADMIN,
      schema: {
        summary: "Replace a gateway's token, or admit a revoked one again",
        tags,
        params: ofGateway,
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
      config: ADMIN,
      schema: {
        summary: 'Shut a gateway out',
        tags,
        params: ofGateway,
        response: { 200: ofGateway.extend({ revoked: z.boolean() }) },
      },
    },
    async ({ params: { id }, caller }) => {
      await revokeGateway(db, id);
      log.info(`${caller.name} revoked gateway ${id}`);
      return { id, revoked: true };
    },
  );
}
