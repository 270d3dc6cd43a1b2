import * as z from 'zod';
import { plainText } from '../../shared/records/layout.ts';
import type { CloudContext } from '../platform/feature.ts';
import { ofGateway, routesTagged } from '../platform/http/routes.ts';
import { LINK_STATES } from '../platform/link-state.ts';
import { BY_OFFSET, limitSchema, nextOffset, pagedSchemas } from '../platform/paging.ts';
import { tagSchema } from '../platform/tags.ts';
import { credentialsOf, endpointOf } from './enrolment.ts';
import { addLabelledGateway, labelChangeSchema, labelGateway, labelsSchema, listTags, tagCountSchema } from './gateway-labels.ts';
import { gatewayDetail, gatewayDetailSchema, gatewaySchema, listGateways, PROBLEMS } from './gateway-status.ts';
import { changeGateway, revokeGateway, rotateGateway } from './gateways.ts';
import { markLossesSeen, unseenLossSchema } from './losses.ts';

const credentialsSchema = z.object({ id: z.string(), url: z.string(), token: z.string(), enroll: z.string() });
const route = routesTagged('Gateways');

export function addGatewayRoutes({ api, db, clock, log }: CloudContext): void {
  api.get(
    '/gateways',
    route(
      'viewer',
      'The fleet, worst first',
      pagedSchemas(
        { ...BY_OFFSET, limit: limitSchema(10_000, 5000) },
        {
          search: plainText(256).default('').describe("Part of a gateway's id, name or tag, or of a device's id"),
          tag: tagSchema.optional(),
          link: z.enum(LINK_STATES).optional(),
          problem: z.enum(PROBLEMS).optional(),
        },
        { total: z.number(), gateways: z.array(gatewaySchema) },
      ),
    ),
    async ({ query }) => {
      const all = await listGateways(db, { ...query, tag: query.tag ? [query.tag] : undefined }, clock.now());
      return { total: all.length, gateways: all.slice(query.cursor).slice(0, query.limit), next: nextOffset(query, all.length) };
    },
  );
  api.get(
    '/gateways/:id',
    route('viewer', 'One gateway, with its health, devices and epochs', {
      params: ofGateway,
      response: { 200: gatewayDetailSchema },
    }),
    ({ params }) => gatewayDetail(db, params.id, clock.now()),
  );
  api.post(
    '/gateways',
    route('admin', 'Add a gateway. Its token is shown this once', {
      body: labelChangeSchema.omit({ remove_tags: true }).extend(ofGateway.shape),
      response: { 201: credentialsSchema },
    }),
    async ({ body: { id, ...labels }, caller }, reply) => {
      const endpoint = await endpointOf(db);
      const credentials = credentialsOf(id, await addLabelledGateway(db, id, labels, caller.name), endpoint);
      log.info(`${caller.name} added gateway ${id}`);
      return reply.code(201).send(credentials);
    },
  );
  api.patch(
    '/gateways/:id',
    route('admin', "Set a gateway's name, tags or time zone. Tags decide which fleet rules it runs", {
      params: ofGateway,
      body: labelChangeSchema,
      response: { 200: ofGateway.extend(labelsSchema.shape) },
    }),
    async ({ params: { id }, body, caller }) => ({
      id,
      ...(await db.transaction((tx) => labelGateway(tx, id, body, caller.name))),
    }),
  );
  api.get(
    '/tags',
    route('viewer', 'The tags that gateways have', { response: { 200: z.object({ tags: z.array(tagCountSchema) }) } }),
    async () => ({ tags: await listTags(db) }),
  );
  api.post(
    '/gateways/:id/rotate',
    route('admin', "Replace a gateway's token, or admit a revoked one again", {
      params: ofGateway,
      response: { 200: credentialsSchema },
    }),
    async ({ params: { id }, caller }) => {
      const endpoint = await endpointOf(db);
      const credentials = credentialsOf(
        id,
        await changeGateway(db, { id, actor: caller.name, action: 'rotated' }, rotateGateway),
        endpoint,
      );
      log.info(`${caller.name} rotated the token of gateway ${id}`);
      return credentials;
    },
  );
  api.post(
    '/gateways/:id/revoke',
    route('admin', 'Shut a gateway out', { params: ofGateway, response: { 200: ofGateway.extend({ revoked: z.boolean() }) } }),
    async ({ params: { id }, caller }) => {
      await changeGateway(db, { id, actor: caller.name, action: 'revoked' }, revokeGateway);
      log.info(`${caller.name} revoked gateway ${id}`);
      return { id, revoked: true };
    },
  );
  api.post(
    '/gateways/:id/losses/seen',
    route('operator', 'Mark what it has lost so far as seen. A later loss is a problem again', {
      params: ofGateway,
      response: {
        200: ofGateway.extend({ seen: unseenLossSchema.nullable().describe('What was marked. Null if there was nothing') }),
      },
    }),
    async ({ params: { id }, caller }) => ({ id, seen: await db.transaction((tx) => markLossesSeen(tx, id, caller.name)) }),
  );
}
