import * as z from 'zod';
import { zoneNamed } from '../../shared/text/zones.ts';
import { closedRange, rangeParameters } from '../history/range-parameters.ts';
import type { CloudContext } from '../platform/feature.ts';
import { ofDevice, ofGateway, routesTagged } from '../platform/http/routes.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { BY_OFFSET, nextOffset, pagedSchemas } from '../platform/paging.ts';
import { zoneOfDevice } from '../registry/gateway-labels.ts';
import { auditGateways, auditSchema, DURATION_SQL, lostSpanSchema } from './audit.ts';
import { startBackgroundAudit } from './background-audit.ts';
import { consumptionOf, consumptionSchema } from './consumption/consumption.ts';
import { PERIOD_KINDS, USUAL_RANGE_MS } from './consumption/periods.ts';

const MAX_RECORDS_COMPARED = 2_000_000;
const route = routesTagged('Gateways');

export const lossSchema = z.object({
  epoch: z.string(),
  first_seq: z.number().nullable().describe('Null for polls that were never accepted'),
  last_seq: z.number().nullable().describe('Null too when the end of the epoch is not known'),
  reason: z.string(),
  records: z.number().describe('The least that was lost when the end is not known, which can be 0'),
  ...lostSpanSchema.shape,
});

export const conflictSchema = z.object({ epoch: z.string(), seq: z.number(), received_time: z.date() });

/** Each is named as its SQL view. */
const LISTS = [
  {
    name: 'losses',
    summary: 'What was lost and why, newest first',
    row: lossSchema,
    columns: `*, ${DURATION_SQL}`,
    order: 'to_time desc, epoch, first_seq desc',
  },
  {
    name: 'conflicts',
    summary: 'Records that came again with other content, newest first',
    row: conflictSchema,
    columns: '*',
    order: 'received_time desc, epoch, seq desc, digest',
  },
];

export function startReports(context: CloudContext): void {
  const { api, db, clock } = context;
  startBackgroundAudit(context);
  for (const { name, summary, row, columns, order } of LISTS) {
    const page = pagedSchemas(BY_OFFSET, {}, { total: z.number(), [name]: z.array(row) as z.ZodType });
    api.get(
      `/gateways/:id/${name}`,
      route('viewer', summary, { params: ofGateway, ...page }),
      async ({ params: { id }, query }) => {
        await gatewayKeyOf(db, id);
        const [{ total } = { total: 0 }] = await db.query<{ total: number }>(
          `select count(*) as total from ${name} where gateway_id = $1`,
          [id],
        );
        const text = `select ${columns} from ${name} where gateway_id = $1 order by ${order} limit $2 offset $3`;
        return { total, [name]: await db.query(text, [id, query.limit, query.cursor ?? 0]), next: nextOffset(query, total) };
      },
    );
  }

  api.get(
    '/gateways/:id/audit',
    route('viewer', 'Account for every record', {
      description: `Compares about the newest ${MAX_RECORDS_COMPARED} records with the ledger. The audit command compares them all.`,
      params: ofGateway,
      response: { 200: auditSchema },
    }),
    ({ params }) => auditGateways(db, params.id, MAX_RECORDS_COMPARED),
  );

  api.get(
    '/devices/:id/consumption',
    route('viewer', 'What its counters counted in each hour, day or month that overlaps the range', {
      tags: ['Readings'],
      params: ofDevice,
      querystring: z.strictObject({
        ...rangeParameters,
        per: z.enum(PERIOD_KINDS).default('day'),
        tz: z
          .string()
          .max(64)
          .optional()
          .describe("An IANA time zone, by default its gateway's or UTC. A time without an offset is read in it"),
      }),
      response: { 200: consumptionSchema },
    }),
    async ({ params, query: { per, tz: given, variable, ...range } }) => {
      const tz = given ?? (await zoneOfDevice(db, params.id)) ?? 'UTC';
      return consumptionOf(
        db,
        params.id,
        {
          ...closedRange(range, USUAL_RANGE_MS[per], clock.nowMs(), zoneNamed(tz)),
          per,
          tz,
          variables: variable,
        },
        clock.nowMs(),
      );
    },
  );
}
