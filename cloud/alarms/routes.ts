import * as z from 'zod';
import { deviceIdSchema, gatewayIdSchema } from '../../shared/ids.ts';
import { plainText } from '../../shared/records/layout.ts';
import { groupNameSchema } from '../../shared/rules/definition.ts';
import { timeSchema } from '../../shared/text/time.ts';
import type { CloudContext } from '../platform/feature.ts';
import { routesTagged } from '../platform/http/routes.ts';
import { BY_KEY, keySchema, MAX_PAGE, pagedSchemas } from '../platform/paging.ts';
import { acknowledge, alarmSchema, countAlarms, findAlarm, listAlarms } from './inbox.ts';

const route = routesTagged('Alarms');
const noteSchema = plainText(1000).default('');
const params = z.object({ id: keySchema });
const filters = {
  gateway: gatewayIdSchema.optional(),
  device: deviceIdSchema.optional(),
  name: groupNameSchema.optional(),
  transition: alarmSchema.shape.transition.optional(),
  active: z.stringbool().optional(),
  acknowledged: z.stringbool().optional(),
  historical: z.stringbool().optional(),
  from: timeSchema({ zone: 'utc' }).optional(),
  to: timeSchema({ zone: 'utc' }).optional(),
};

export function addAlarmRoutes({ api, db }: CloudContext): void {
  for (const [name, summary, inbox] of [
    ['alarms', 'The inbox, newest first', true],
    ['transitions', 'Every trigger and reset, in the inbox or not, newest first', undefined],
  ] as const) {
    const page = pagedSchemas(BY_KEY, filters, { [name]: z.array(alarmSchema) as z.ZodType });
    api.get(`/${name}`, route('viewer', summary, page), async ({ query }) => {
      const { items, next } = await listAlarms(db, { ...query, inbox });
      return { [name]: items, next };
    });
  }
  api.get(
    '/alarms/counts',
    route('viewer', 'How many alarms are active, and how many inbox entries await acknowledgement', {
      response: { 200: z.object({ active: z.number(), unacknowledged: z.number() }) },
    }),
    () => countAlarms(db),
  );
  api.get('/alarms/:id', route('viewer', 'One transition', { params, response: { 200: alarmSchema } }), ({ params: { id } }) =>
    findAlarm(db, id),
  );
  api.post(
    '/alarms/:id/acknowledge',
    route('operator', 'Acknowledge an inbox entry', {
      params,
      body: z.strictObject({ note: noteSchema }).nullish(),
      response: { 200: alarmSchema },
    }),
    async ({ params: { id }, body, caller }) => (await acknowledge(db, [id], caller.name, body?.note ?? ''))[0],
  );
  api.post(
    '/alarms/acknowledge',
    route('operator', 'Acknowledge several inbox entries', {
      body: z.strictObject({ ids: z.array(z.int().positive()).min(1).max(MAX_PAGE), note: noteSchema }),
      response: { 200: z.object({ alarms: z.array(alarmSchema) }) },
    }),
    async ({ body, caller }) => ({ alarms: await acknowledge(db, body.ids, caller.name, body.note) }),
  );
}
