import * as z from 'zod';
import { plainText } from '../../shared/records/layout.ts';
import type { CloudContext } from '../platform/feature.ts';
import { ofGateway, VIEWER, wholeNumber } from '../platform/http/parameters.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { gatewayDetail, gatewayDetailSchema, gatewaySchema, listGateways } from '../registry/gateway-status.ts';
import { auditGateways, auditSchema } from './audit.ts';

const MAX_RECORDS_COMPARED = 2_000_000;
const tags = ['Gateways'];
const offset = wholeNumber(0, 1e9, 0);
const paging = z.strictObject({ limit: wholeNumber(1, 1000, 100), offset });

export const lossSchema = z.object({
  epoch: z.string(),
  first_seq: z.number().nullable().describe('Null for polls that were never accepted'),
  last_seq: z.number().nullable().describe('Null too when the end of the epoch is not known'),
  reason: z.string(),
  records: z.number(),
  from_time: z.date().nullable(),
  to_time: z.date().nullable(),
});

export const conflictSchema = z.object({ epoch: z.string(), seq: z.number(), received_time: z.date() });

export function addGatewayRoutes({ api, db, clock }: CloudContext): void {
  async function pageOf<Row>(
    view: string,
    order: string,
    id: string,
    page: z.infer<typeof paging>,
  ): Promise<[rows: Row[], total: number]> {
    await gatewayKeyOf(db, id);
    const [counted] = await db.query<{ total: number }>(`select count(*) as total from ${view} where gateway_id = $1`, [id]);
    const text = `select * from ${view} where gateway_id = $1 order by ${order} limit $2 offset $3`;
    return [await db.query<Row>(text, [id, page.limit, page.offset]), counted?.total ?? 0];
  }

  api.get(
    '/gateways',
    {
      config: VIEWER,
      schema: {
        tags,
        summary: 'The fleet, worst first',
        querystring: z.strictObject({
          search: plainText(64).default('').describe('Part of an id'),
          limit: wholeNumber(1, 10_000, 5000),
          offset,
        }),
        response: { 200: z.object({ total: z.number(), gateways: z.array(gatewaySchema) }) },
      },
    },
    async ({ query }) => {
      const gateways = await listGateways(db, query.search, clock.now());
      return { total: gateways.length, gateways: gateways.slice(query.offset, query.offset + query.limit) };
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

  api.get(
    '/gateways/:id/audit',
    {
      config: VIEWER,
      schema: {
        tags,
        summary: 'Account for every record',
        description: `Compares about the newest ${MAX_RECORDS_COMPARED} records with the ledger. The audit command compares them all.`,
        params: ofGateway,
        response: { 200: auditSchema },
      },
    },
    ({ params }) => auditGateways(db, params.id, MAX_RECORDS_COMPARED),
  );

  api.get(
    '/gateways/:id/losses',
    {
      config: VIEWER,
      schema: {
        tags,
        summary: 'What was lost and why, newest first',
        params: ofGateway,
        querystring: paging,
        response: { 200: z.object({ total: z.number(), losses: z.array(lossSchema) }) },
      },
    },
    async ({ params, query }) => {
      const [losses, total] = await pageOf<z.infer<typeof lossSchema>>(
        'losses',
        'to_time desc, epoch, first_seq desc',
        params.id,
        query,
      );
      return { total, losses };
    },
  );

  api.get(
    '/gateways/:id/conflicts',
    {
      config: VIEWER,
      schema: {
        tags,
        summary: 'Records that came again with other content, newest first',
        params: ofGateway,
        querystring: paging,
        response: { 200: z.object({ total: z.number(), conflicts: z.array(conflictSchema) }) },
      },
    },
    async ({ params, query }) => {
      const order = 'received_time desc, epoch, seq desc, digest';
      const [conflicts, total] = await pageOf<z.infer<typeof conflictSchema>>('conflicts', order, params.id, query);
      return { total, conflicts };
    },
  );
}
