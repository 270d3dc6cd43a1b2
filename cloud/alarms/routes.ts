import * as z from 'zod';
import { deviceIdSchema, gatewayIdSchema } from '../../shared/ids.ts';
import { plainText } from '../../shared/records/layout.ts';
import { groupNameSchema } from '../../shared/rules/definition.ts';
import { timeSchema } from '../../shared/text/time.ts';
import { NotFound } from '../platform/errors.ts';
import type { CloudContext } from '../platform/feature.ts';
import { keySchema, MAX_PAGE, nextSchema, pageQuery } from '../platform/paging.ts';
import { acknowledge, alarmSchema, countAlarms, listAlarms } from './inbox.ts';

const tags = ['Alarms'];
const noteSchema = plainText(1000).default('');
const params = z.object({ id: keySchema });
const querystring = z.strictObject({
  gateway: gatewayIdSchema.optional(),
  device: deviceIdSchema.optional(),
  name: groupNameSchema.optional(),
  transition: alarmSchema.shape.transition.optional(),
  active: z.stringbool().optional(),
  acknowledged: z.stringbool().optional(),
  historical: z.stringbool().optional(),
  from: timeSchema({ zone: 'utc' }).optional(),
  to: timeSchema({ zone: 'utc' }).optional(),
  ...pageQuery,
});

export function addAlarmRoutes({ api, db }: CloudContext): void {
  api.get(
    '/alarms',
    {
      config: { role: 'viewer' },
      schema: {
        tags,
        summary: 'The inbox, newest first',
        querystring,
        response: { 200: z.object({ alarms: z.array(alarmSchema), next: nextSchema }) },
      },
    },
    async ({ query }) => {
      const { items, next } = await listAlarms(db, { ...query, inbox: true });
      return { alarms: items, next };
    },
  );
  api.get(
    '/transitions',
    {
      config: { role: 'viewer' },
      schema: {
        tags,
        summary: 'Every trigger and reset, in the inbox or not, newest first',
        querystring,
        response: { 200: z.object({ transitions: z.array(alarmSchema), next: nextSchema }) },
      },
    },
    async ({ query }) => {
      const { items, next } = await listAlarms(db, query);
      return { transitions: items, next };
    },
  );
  api.get(
    '/alarms/counts',
    {
      config: { role: 'viewer' },
      schema: {
        tags,
        summary: 'How many alarms are active, and how many inbox entries await acknowledgement',
        response: { 200: z.object({ active: z.number(), unacknowledged: z.number() }) },
      },
    },
    () => countAlarms(db),
  );
  api.get(
    '/alarms/:id',
    { config: { role: 'viewer' }, schema: { tags, summary: 'One transition', params, response: { 200: alarmSchema } } },
    async ({ params: { id } }) => {
      const [alarm] = (await listAlarms(db, { ids: [id], limit: 1 })).items;
      if (!alarm) throw new NotFound(`There is no alarm ${id}.`);
      return alarm;
    },
  );
  api.post(
    '/alarms/:id/acknowledge',
    {
      config: { role: 'operator' },
      schema: {
        tags,
        summary: 'Acknowledge an inbox entry',
        params,
        body: z.strictObject({ note: noteSchema }).nullish(),
        response: { 200: alarmSchema },
      },
    },
    async ({ params: { id }, body, caller }) => (await acknowledge(db, [id], caller.name, body?.note ?? ''))[0],
  );
  api.post(
    '/alarms/acknowledge',
    {
      config: { role: 'operator' },
      schema: {
        tags,
        summary: 'Acknowledge several inbox entries',
        body: z.strictObject({ ids: z.array(z.int().positive()).min(1).max(MAX_PAGE), note: noteSchema }),
        response: { 200: z.object({ alarms: z.array(alarmSchema) }) },
      },
    },
    async ({ body, caller }) => ({ alarms: await acknowledge(db, body.ids, caller.name, body.note) }),
  );
}
