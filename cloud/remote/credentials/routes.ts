import * as z from 'zod';
import { gatewayIdSchema } from '../../../shared/ids.ts';
import { MAX_CA_CHARACTERS } from '../../../shared/wire/credentials.ts';
import type { CloudContext } from '../../platform/feature.ts';
import { ofGateway, routesTagged } from '../../platform/http/routes.ts';
import { pagedSchemas, pageOf } from '../../platform/paging.ts';
import { tagSchema } from '../../platform/tags.ts';
import { finishCa, prepareCa, switchCa, undoCa } from './ca-change.ts';
import { caStatus, caStatusSchema } from './ca-status.ts';
import { readmitGateway, renewalRequestSchema, renewGateway, renewGateways } from './renewal.ts';
import { listTokens, tokenStatus, tokenStatusSchema } from './token-status.ts';

const route = routesTagged('Credentials');
const ofToken = { params: ofGateway, response: { 200: tokenStatusSchema } };
const tokens = z.array(tokenStatusSchema);
const ofCa = { response: { 200: caStatusSchema } };
const forcible = {
  ...ofCa,
  body: z.strictObject({ force: z.boolean().default(false).describe('Though some gateways are not ready') }).nullish(),
};

export function addTokenRoutes({ api, db }: CloudContext): void {
  api.get(
    '/gateway-tokens',
    route(
      'viewer',
      "The age and the renewal of each gateway's token, by id",
      pagedSchemas({ cursor: gatewayIdSchema, next: z.string() }, { tag: tagSchema.optional() }, { tokens }),
    ),
    async ({ query }) => {
      const { tag, cursor, limit } = query;
      const found = await listTokens(db, { tags: tag ? [tag] : undefined, after: cursor, limit: limit + 1 });
      const { items, next } = pageOf(found, query, ({ gateway }) => gateway);
      return { tokens: items, next };
    },
  );
  api.post(
    '/gateway-tokens/renew',
    route('admin', 'Have several gateways renew their tokens. Those with `cannot_renew` are left out', {
      body: renewalRequestSchema,
      response: { 200: z.object({ tokens }) },
    }),
    async ({ body, caller }) => ({ tokens: await db.transaction((tx) => renewGateways(tx, body, caller.name)) }),
  );
  api.get(
    '/gateways/:id/token',
    route('viewer', "The age of a gateway's token, its renewal, and any refusal", ofToken),
    ({ params }) => tokenStatus(db, params.id),
  );
  api.post(
    '/gateways/:id/renew',
    route('admin', 'Have a gateway replace its token over the link, now or when it is back', ofToken),
    ({ params, caller }) => db.transaction((tx) => renewGateway(tx, params.id, caller.name)),
  );
  api.post(
    '/gateways/:id/readmit',
    route('admin', 'Let in a refused gateway that has lost its renewed token, or has gone back to 0.1.0', ofToken),
    ({ params, caller }) => db.transaction((tx) => readmitGateway(tx, params.id, caller.name)),
  );
}

export function addCaRoutes({ api, db }: CloudContext): void {
  api.get('/ca', route('viewer', 'The CA that gateways trust, and how far its replacement has come', ofCa), () => caStatus(db));
  const pem = z.string().max(MAX_CA_CHARACTERS).optional().describe('Its certificate, in PEM. Without it the cloud makes one');
  api.post(
    '/ca/prepare',
    route('admin', 'Have gateways trust a new CA beside the present one', {
      ...ofCa,
      body: z.strictObject({ ca: pem }).nullish(),
    }),
    ({ body, caller }) => db.transaction((tx) => prepareCa(tx, body?.ca, caller.name)),
  );
  api.post(
    '/ca/switch',
    route('admin', 'Switch to the new CA. 409 while a gateway would be locked out', forcible),
    ({ body, caller }) => db.transaction((tx) => switchCa(tx, body?.force ?? false, caller.name)),
  );
  api.post('/ca/finish', route('admin', 'Have gateways drop the old CA. This cannot be undone', forcible), ({ body, caller }) =>
    db.transaction((tx) => finishCa(tx, body?.force ?? false, caller.name)),
  );
  api.post('/ca/undo', route('admin', 'Take back the switch, or else the preparation', ofCa), ({ caller }) =>
    db.transaction((tx) => undoCa(tx, caller.name)),
  );
}
