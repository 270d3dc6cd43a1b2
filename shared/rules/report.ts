// Rules' runtime state as it travels in a heartbeat. It is sent over paid data, so entries are tuples.
import * as z from 'zod';
import { deviceIdSchema } from '../ids.ts';
import { groupNameSchema, MAX_RULES_PER_GROUP } from './definition.ts';
import { originSchema } from './events.ts';

export const MAX_REPORT_BYTES = 8192;

const groupReportSchema = z.tuple([
  deviceIdSchema,
  groupNameSchema,
  originSchema,
  /** Rule_Hash. The last two fields follow the order of that definition's `when`. */
  z.string().max(64),
  /** Last_Evaluated, on the gateway's clock. */
  z.number(),
  /** Last_Result, a letter a rule: true, false, or `?` for unknown and not evaluated. */
  z
    .string()
    .max(MAX_RULES_PER_GROUP)
    .regex(/^[tf?]*$/),
  /** A duration rule's counter in whole seconds, up to its duration; a transition rule's previous value; else null or left off. */
  z.array(z.number().nullable()).max(MAX_RULES_PER_GROUP),
]);

/** The groups that changed since they were last reported. Those that did not fit follow in the next report. */
export const ruleReportSchema = z.array(groupReportSchema).max(MAX_REPORT_BYTES / 16);

export type GroupReport = z.infer<typeof groupReportSchema>;
export type RuleReport = z.infer<typeof ruleReportSchema>;
