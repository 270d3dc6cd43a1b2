import * as z from 'zod';
import { commandBodySchema } from '../../shared/rules/events.ts';
import type { CloudContext } from '../platform/feature.ts';
import { ofDevice, routesTagged } from '../platform/http/routes.ts';
import { BY_KEY, pagedSchemas } from '../platform/paging.ts';
import { declaredCommands, declaredSchema, findRun, listRuns, requestCommand, requestSchema, runSchema } from './commands.ts';

const route = routesTagged('Commands');

export function addCommandRoutes({ api, db, clock }: CloudContext): void {
  api.get(
    '/devices/:id/commands',
    route('viewer', "The writes that the gateway's file declares for a device", {
      params: ofDevice,
      response: { 200: z.object({ commands: z.array(declaredSchema) }) },
    }),
    async ({ params: { id } }) => ({ commands: await declaredCommands(db, id) }),
  );
  api.post(
    '/devices/:id/commands',
    route('operator', 'Ask for a declared write. It runs at most once, and never after its expiry', {
      params: ofDevice,
      body: requestSchema,
      response: { 202: runSchema },
    }),
    async ({ params: { id: device }, body: { name, expires_in, id }, caller }, reply) =>
      reply.code(202).send(await requestCommand(db, { device, name, id, by: caller.name, expiresInMs: expires_in }, clock.now())),
  );
  api.get(
    '/devices/:id/command-results',
    route('viewer', "A device's commands and their outcomes, newest first, whether the cloud, a rule or a technician ran them", {
      params: ofDevice,
      ...pagedSchemas(BY_KEY, {}, { results: z.array(runSchema) }),
    }),
    async ({ params: { id }, query }) => {
      const { items, next } = await listRuns(db, id, query, clock.now());
      return { results: items, next };
    },
  );
  api.get(
    '/devices/:id/command-results/:command',
    route('viewer', 'The outcome of one command', {
      params: ofDevice.extend({ command: commandBodySchema.shape.id }),
      response: { 200: runSchema },
    }),
    ({ params: { id, command } }) => findRun(db, id, command, clock.now()),
  );
}
