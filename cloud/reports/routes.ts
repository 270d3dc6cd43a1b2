import * as z from 'zod';
import { zoneNamed } from '../../shared/text/zones.ts';
import { closedRange, rangeParameters } from '../history/range-parameters.ts';
import type { CloudContext } from '../platform/feature.ts';
import { ofDevice, ofGateway, VIEWER, wholeNumber } from '../platform/http/parameters.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { auditGateways, auditSchema } from './audit.ts';
import { consumptionOf, consumptionSchema } from './consumption/consumption.ts';
import { PERIOD_KINDS, USUAL_RANGE_MS } from './consumption/periods.ts';

const MAX_RECORDS_COMPARED = 2_000_000;
const tags = ['Gateways'];
const paging = z.strictObject({ limit: wholeNumber(1, 1000, 100), offset: wholeNumber(0, 1e9, 0) });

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

export function addReportRoutes({ api, db, clock }: CloudContext): void {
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

  api.get(
    '/devices/:id/consumption',
    {
      config: VIEWER,
      schema: {
        tags: ['Readings'],
        params: ofDevice,
        summary: 'What its counters counted in each hour, day or month that overlaps the range',
        querystring: z.strictObject({
          ...rangeParameters,
          per: z.enum(PERIOD_KINDS).default('day'),
          tz: z.string().max(64).default('UTC').describe('An IANA time zone. A time without an offset is read in it'),
        }),
        response: { 200: consumptionSchema },
      },
    },
    ({ params, query: { per, tz, variable, ...range } }) =>
      consumptionOf(
        db,
        params.id,
        {
          ...closedRange(range, USUAL_RANGE_MS[per], clock.nowMs(), zoneNamed(tz)),
          per,
          tz,
          variables: variable,
        },
        clock.nowMs(),
      ),
  );
}
