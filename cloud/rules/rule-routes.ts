import * as z from 'zod';
import { deviceIdSchema } from '../../shared/ids.ts';
import { hex } from '../../shared/rules/bits.ts';
import { formatValue } from '../../shared/rules/causes.ts';
import { groupSchema } from '../../shared/rules/definition.ts';
import { originSchema } from '../../shared/rules/events.ts';
import { describeRule } from '../../shared/rules/naming.ts';
import { deviceKeyOf } from '../api/lookup.ts';
import type { CloudContext } from '../module.ts';
import { type DeviceGroup, readDeviceGroups } from './device-groups.ts';
import {
  applyRules,
  assignmentSchema,
  changeSchema,
  definitionSchema,
  findRule,
  fleetRuleSchema,
  listAssignments,
  listRules,
  reassignRule,
  removeRule,
  statusSchema,
} from './fleet-rules.ts';
import { keySchema } from './paging.ts';

const tags = ['Rules'];
const params = z.object({ id: keySchema });
const devicesSchema = z.array(deviceIdSchema);

const deviceGroupSchema = z.object({
  name: z.string(),
  description: z.string(),
  origin: originSchema,
  status: statusSchema,
  refusal: z.string().nullable(),
  enabled: z.boolean(),
  match: z.enum(['all', 'any', 'not']),
  hash: z.string(),
  definition: definitionSchema,
  triggered: z.boolean(),
  trigger_count: z.number(),
  last_trigger_time: z.date().nullable(),
  last_reset_time: z.date().nullable(),
  last_fired_time: z.date().nullable(),
  last_evaluated: z.date().nullable().describe('When the gateway last reported a change in these results'),
  published: z.boolean().describe("False when the device's publish field holds back this group's messages"),
  rules: z.array(
    z.object({
      text: z.string().describe('The rule in words'),
      type: z.string(),
      variable: z.string().nullable(),
      enabled: z.boolean(),
      result: z.boolean().nullable().describe('Null is unknown'),
      value: z.string().nullable().describe('What it saw, when the result comes from a transition since the last heartbeat'),
      duration_counter_sec: z.number().nullable(),
      previous_register_value: z.string().nullable(),
    }),
  ),
});

function shown({ group, rules, fresh_causes, ...row }: DeviceGroup): z.infer<typeof deviceGroupSchema> {
  return {
    ...row,
    description: group.description,
    enabled: group.enabled,
    match: group.match,
    rules: rules.map(({ rule, result, counterSec, previous }) => {
      const text = describeRule(rule);
      const fresh = fresh_causes?.find((cause) => cause.rule === text);
      return {
        text,
        type: rule.type,
        variable: rule.variable,
        enabled: rule.enabled,
        result: fresh ? fresh.result : result,
        value: fresh ? formatValue(fresh) : null,
        duration_counter_sec: counterSec,
        previous_register_value: previous === null ? null : hex(previous),
      };
    }),
  };
}

export function addRuleRoutes({ api, db }: CloudContext): void {
  api.get(
    '/devices/:id/rules',
    {
      config: { role: 'viewer' },
      schema: {
        tags,
        summary: "A device's groups, from its gateway's file and from the cloud, with each rule's result",
        params: z.object({ id: deviceIdSchema }),
        response: { 200: z.object({ groups: z.array(deviceGroupSchema) }) },
      },
    },
    async ({ params: { id } }) => {
      await deviceKeyOf(db, id);
      return { groups: (await readDeviceGroups(db, [id])).map(shown) };
    },
  );
  api.get(
    '/rules',
    {
      config: { role: 'viewer' },
      schema: {
        tags,
        summary: 'Fleet rules, with their devices counted by status',
        response: { 200: z.object({ rules: z.array(fleetRuleSchema) }) },
      },
    },
    async () => ({ rules: await listRules(db) }),
  );
  api.get(
    '/rules/:id',
    {
      config: { role: 'viewer' },
      schema: {
        tags,
        summary: 'A fleet rule and its status on each device',
        params,
        response: { 200: fleetRuleSchema.extend({ devices: z.array(assignmentSchema) }) },
      },
    },
    async ({ params: { id } }) => {
      const rule = await findRule(db, id);
      return { ...rule, devices: await listAssignments(db, rule.name) };
    },
  );
  api.post(
    '/rules',
    {
      config: { role: 'admin' },
      schema: {
        tags,
        summary: 'Create the fleet rule of this name, or replace it and its list of devices',
        body: groupSchema.safeExtend({ devices: devicesSchema }),
        response: { 200: changeSchema.extend({ id: z.number() }) },
      },
    },
    async ({ body: { devices, ...group } }) => {
      const [change] = await applyRules(db, [{ group, devices }]);
      return change && { ...change, id: (await findRule(db, group.name)).id };
    },
  );
  api.patch(
    '/rules/:id/devices',
    {
      config: { role: 'admin' },
      schema: {
        tags,
        summary: 'Assign a fleet rule to more devices, or take it from some',
        params,
        body: z.strictObject({ add: devicesSchema.optional(), remove: devicesSchema.optional() }),
        response: { 200: changeSchema },
      },
    },
    ({ params: { id }, body }) => reassignRule(db, id, body),
  );
  api.delete(
    '/rules/:id',
    {
      config: { role: 'admin' },
      schema: { tags, summary: 'Remove a fleet rule from every device', params, response: { 200: changeSchema } },
    },
    ({ params: { id } }) => removeRule(db, id),
  );
}
