import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { deviceIdSchema } from '../../shared/ids.ts';
import { plainText } from '../../shared/records/layout.ts';
import { groupSchema } from '../../shared/rules/definition.ts';
import type { CloudContext } from '../platform/feature.ts';
import { ofDevice, routesTagged } from '../platform/http/routes.ts';
import { BY_ID, keySchema, pagedSchemas } from '../platform/paging.ts';
import { choicesOn, choicesSchema, findDevices } from './choices.ts';
import { assignmentSchema, findRule, fleetRuleSchema, listAssignments, listRules } from './deployments.ts';
import { applyRules, changeSchema, reassignRule, removeRule } from './fleet-rules.ts';
import { deviceGroupSchema, showDeviceGroups } from './group-view.ts';
import { missingAudience } from './rules-file.ts';
import { selectedDevices, selectorSchema, selectorWarnings } from './selector.ts';

const route = routesTagged('Rules');
const params = z.object({ id: keySchema });
const REVISION = 'The revision that you read. The answer is 409 if the rule has changed since';
const devicesSchema = z.array(deviceIdSchema);
const force = z
  .boolean()
  .optional()
  .describe('Without it, the answer is 409 if a gateway would refuse the rule and so stop the version that it runs');

export function addRuleRoutes({ api, db, clock }: CloudContext): void {
  api.get(
    '/devices/:id/rules',
    route('viewer', "A device's groups, from its gateway's file and from the cloud, with each rule's result", {
      params: ofDevice,
      response: { 200: z.object({ groups: z.array(deviceGroupSchema) }) },
    }),
    async ({ params: { id } }) => ({ groups: await showDeviceGroups(db, id, clock.now()) }),
  );
  api.get(
    '/devices/:id/rule-choices',
    route('viewer', 'The variables and commands that a rule on this device can name', {
      params: ofDevice,
      response: { 200: choicesSchema },
    }),
    ({ params: { id } }) => choicesOn(db, id, clock.now()),
  );
  const search = plainText(128).default('').describe("Part of a device's id, or the whole id of its gateway or project");
  api.get(
    '/rules/devices',
    route(
      'viewer',
      'The ids of devices that a rule can be assigned to',
      pagedSchemas(BY_ID, { search }, { devices: z.array(z.string()) }),
    ),
    async ({ query }) => {
      const { items, next } = await findDevices(db, query);
      return { devices: items, next };
    },
  );
  const listOf = (text: string): string[] => text.split(',').filter(Boolean);
  api.get(
    '/rules/selection',
    route('viewer', 'The devices that these tags and profiles select now, each list with commas', {
      querystring: z.object({
        tags: z.string().default('').transform(listOf).pipe(selectorSchema.shape.tags.unwrap()),
        profiles: z.string().default('').transform(listOf).pipe(selectorSchema.shape.profiles.unwrap()),
      }),
      response: { 200: z.object({ devices: z.array(z.string()), warnings: z.array(z.string()) }) },
    }),
    async ({ query }) => ({
      devices: (await selectedDevices(db, query)).map(({ id }) => id),
      warnings: await selectorWarnings(db, query),
    }),
  );
  api.get(
    '/rules',
    route('viewer', 'Fleet rules, with their devices counted by status', {
      response: { 200: z.object({ rules: z.array(fleetRuleSchema) }) },
    }),
    async () => ({ rules: await listRules(db, clock.now()) }),
  );
  api.get(
    '/rules/:id',
    route('viewer', 'A fleet rule and its status on each device', {
      params,
      response: {
        200: fleetRuleSchema.extend({
          devices: z.array(assignmentSchema),
          warnings: z.array(z.string()).describe('What keeps it, or its messages, from going where they are meant to'),
        }),
      },
    }),
    async ({ params: { id } }) => {
      const rule = await findRule(db, id, clock.now());
      const group = groupSchema.safeParse(rule.definition).data;
      const warnings = (await missingAudience(db, group ? [group] : [])).map(({ problem }) => problem);
      warnings.push(...(await selectorWarnings(db, rule)));
      return { ...rule, devices: await listAssignments(db, rule.name, clock.now()), warnings };
    },
  );
  api.post(
    '/rules',
    route('admin', 'Create the fleet rule of this name, or replace it and its devices, tags and profiles', {
      body: groupSchema.safeExtend({
        devices: devicesSchema.optional().describe('Required unless it has tags or profiles'),
        ...selectorSchema.shape,
        revision: z.int().nonnegative().optional().describe(`${REVISION}. 0 creates a rule, and never replaces one`),
        force,
        dry_run: z.boolean().optional().describe('Answers with what would change, and saves nothing'),
      }),
      response: { 200: changeSchema.extend({ id: z.number().optional().describe('Absent from a dry run') }) },
    }),
    async ({ body: { devices, tags, profiles, revision, force, dry_run: dryRun, ...group }, caller }) => {
      if (!devices && tags.length + profiles.length === 0) throw new UsageError('Give its devices, tags or profiles.');
      const [change] = await applyRules(
        db,
        [{ group, devices: devices ?? [], tags, profiles, revision }],
        { by: caller.name, now: clock.now() },
        { force, dryRun },
      );
      return change && { ...change, id: dryRun ? undefined : (await findRule(db, group.name, clock.now())).id };
    },
  );
  api.patch(
    '/rules/:id/devices',
    route('admin', 'Assign a fleet rule to more devices, or take it from some', {
      params,
      body: z.strictObject({ add: devicesSchema.optional(), remove: devicesSchema.optional(), force }),
      response: { 200: changeSchema },
    }),
    ({ params: { id }, body, caller }) =>
      reassignRule(db, id, body, { by: caller.name, now: clock.now() }, { force: body.force }),
  );
  api.delete(
    '/rules/:id',
    route('admin', 'Remove a fleet rule from every device', {
      params,
      querystring: z.object({ revision: keySchema.optional().describe(REVISION) }),
      response: { 200: changeSchema },
    }),
    ({ params: { id }, query, caller }) => removeRule(db, id, { by: caller.name, now: clock.now() }, query.revision),
  );
}
