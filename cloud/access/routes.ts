import * as z from 'zod';
import { getRetention, retentionSchema, setRetention } from '../history/retention/retention.ts';
import type { CloudContext } from '../platform/feature.ts';
import { ADMIN, VIEWER } from '../platform/http/parameters.ts';
import { addApiToken, listApiTokens, ROLES, removeApiToken, tokenNameSchema } from './api-tokens.ts';

const tags = ['Administration'];
const callerSchema = z.object({ name: tokenNameSchema, role: z.enum(ROLES) });

export function addAdministrationRoutes({ api, db, log }: CloudContext): void {
  api.get(
    '/me',
    { config: VIEWER, schema: { tags, summary: 'Whose token this is', response: { 200: callerSchema } } },
    ({ caller }) => caller,
  );

  const tokensSchema = z.object({ tokens: z.array(callerSchema.extend({ created_at: z.date() })) });
  api.get('/tokens', { config: ADMIN, schema: { tags, summary: 'API tokens', response: { 200: tokensSchema } } }, async () => ({
    tokens: await listApiTokens(db),
  }));

  api.post(
    '/tokens',
    {
      config: ADMIN,
      schema: {
        tags,
        summary: 'Make a token, which is shown only this once',
        body: z.strictObject({ name: tokenNameSchema, role: z.enum(ROLES).default('viewer') }),
        response: { 201: callerSchema.extend({ token: z.string() }) },
      },
    },
    async ({ body }, reply) => reply.code(201).send({ ...body, token: await addApiToken(db, body.name, body.role) }),
  );

  api.delete(
    '/tokens/:name',
    { config: ADMIN, schema: { tags, summary: 'End the access of a token', params: z.object({ name: tokenNameSchema }) } },
    async ({ params }, reply) => {
      await removeApiToken(db, params.name);
      return reply.code(204).send();
    },
  );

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
