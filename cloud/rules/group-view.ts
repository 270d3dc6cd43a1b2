// A device's groups as the API and the CLI show them.
import * as z from 'zod';
import { hex } from '../../shared/rules/bits.ts';
import { formatValue } from '../../shared/rules/causes.ts';
import { originSchema } from '../../shared/rules/events.ts';
import { describeRule } from '../../shared/rules/naming.ts';
import type { Sql } from '../platform/db/database.ts';
import { deviceKeyOf } from '../platform/lookup.ts';
import { type DeviceGroup, readDeviceGroups } from './device-groups.ts';
import { definitionSchema, statusSchema } from './fleet-rules.ts';

export const deviceGroupSchema = z.object({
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

type GroupView = z.infer<typeof deviceGroupSchema>;

function shown({ group, rules, fresh_causes, ...row }: DeviceGroup): GroupView {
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

export async function showDeviceGroups(sql: Sql, device: string): Promise<GroupView[]> {
  await deviceKeyOf(sql, device);
  return (await readDeviceGroups(sql, [device])).map((group) => deviceGroupSchema.parse(shown(group)));
}
