// Fleet rules as the cloud wants them, beside what each gateway last said that it runs.
import * as z from 'zod';
import { type Group, groupSchema } from '../../shared/rules/definition.ts';
import { DORMANT_STATES, dormancyOf } from '../../shared/rules/evaluate.ts';
import { describeGroup } from '../../shared/rules/naming.ts';
import type { Sql } from '../platform/db/database.ts';
import { NotFound, withCliHint } from '../platform/errors.ts';
import { LINK_STATES, linkStateOf, type Presence, presenceSql } from '../platform/link-state.ts';

export const statusSchema = z
  .enum(['applied', 'pending', 'refused', 'removing'])
  .describe('`removing`: it was taken from the device, and the gateway still runs it');
export const definitionSchema = z.record(z.string(), z.unknown()).describe('In the rule syntax, with every default written out');
export const fleetRuleSchema = z.object({
  id: z.number(),
  name: z.string(),
  revision: z.number().describe('Rises with each change to the rule or its devices'),
  hash: z.string(),
  definition: definitionSchema,
  summary: z.string().describe('The rule in words'),
  tags: z.array(z.string()),
  profiles: z.array(z.string()),
  state: z.enum(['enabled', ...DORMANT_STATES, 'removed']).describe('A removed rule is listed while a gateway still runs it'),
  created_at: z.date(),
  updated_at: z.date(),
  applied: z.number(),
  pending: z.number(),
  outdated: z.number().describe('Of those pending, the devices that still run an earlier version'),
  refused: z.number(),
  removing: z.number(),
});
export const gatewayLinkSchema = z.object({
  gateway_id: z.string(),
  gateway_link: z.enum(LINK_STATES).describe('Unless it is online, this is only what the gateway last reported'),
  gateway_heard_at: z.date().nullable(),
});
export const assignmentSchema = gatewayLinkSchema.extend({
  device_id: z.string(),
  named: z.boolean().describe('False when it has the rule only by tag or profile'),
  status: statusSchema,
  refusal: z.string().nullable(),
  still_runs: z
    .string()
    .nullable()
    .describe('In words, the version that the gateway runs although the cloud has replaced or removed it'),
});

export type GatewayLink = z.infer<typeof gatewayLinkSchema>;
export type ListedRule = z.infer<typeof fleetRuleSchema>;
export type Assignment = z.infer<typeof assignmentSchema>;

/** For a version that was replaced before versions were kept, or that a restored database never had. */
export const UNKNOWN_VERSION = 'a version that the cloud does not have';

export function describeStored(definition: unknown): string {
  const group = groupSchema.safeParse(definition).data;
  return group ? describeGroup(group) : UNKNOWN_VERSION;
}

/** SQL: `r` is the rule that `ruleParameters` names, or with null any. */
export const IS_RULE_SQL = 'coalesce(r.name = $1, r.key = $2::bigint, true)';

export function ruleParameters(rule: string | number | null): unknown[] {
  return [typeof rule === 'string' ? rule.normalize() : null, typeof rule === 'number' ? rule : null];
}

export function noSuchRule(rule: string | number): NotFound {
  return withCliHint(
    new NotFound(`There is no fleet rule ${JSON.stringify(rule)}.`),
    'To see them all: holdfast-cloud rules list',
  );
}

export async function listRules(sql: Sql, now: Date, only: string | number | null = null): Promise<ListedRule[]> {
  const rows = await sql.query<Omit<ListedRule, 'summary' | 'state'> & { removed: boolean }>(
    `select r.key as id, r.name, r.revision, r.hash, r.definition, r.tags, r.profiles, r.created_at, r.updated_at,
       r.removed_at is not null as removed, counts.*
     from holdfast.fleet_rules r, lateral (
       select count(*) filter (where status = 'applied') as applied, count(*) filter (where status = 'pending') as pending,
         count(running_hash) filter (where status = 'pending') as outdated,
         count(*) filter (where status = 'refused') as refused, count(*) filter (where status = 'removing') as removing
       from holdfast.rule_deployments g where g.name = r.name
     ) counts
     where ${IS_RULE_SQL} and (r.removed_at is null or counts.removing > 0) order by r.name`,
    ruleParameters(only),
  );
  return rows.map(({ removed, ...rule }) => {
    const group = groupSchema.safeParse(rule.definition).data;
    const state = removed ? 'removed' : ((group && dormancyOf(group, now.getTime())) ?? 'enabled');
    return { ...rule, summary: describeStored(rule.definition), state };
  });
}

/** By its name or its id. */
export async function findRule(sql: Sql, rule: string | number, now: Date): Promise<ListedRule> {
  const [found] = await listRules(sql, now, rule);
  if (!found) throw noSuchRule(rule);
  return found;
}

/** By the gateway's key. */
export async function gatewayLinks(sql: Sql, keys: number[], now: Date): Promise<Map<number, GatewayLink>> {
  const rows = await sql.query<Omit<Presence, 'now'> & { key: number; id: string }>(
    `select g.key, g.id, presence.* from holdfast.gateways g cross join lateral ${presenceSql('g')} presence where g.key = any($1::integer[])`,
    [[...new Set(keys)]],
  );
  return new Map(
    rows.map((row) => [
      row.key,
      { gateway_id: row.id, gateway_link: linkStateOf({ ...row, now }), gateway_heard_at: row.heard_at },
    ]),
  );
}

/** Those that differ most from what is wanted come first. Of one rule, or with null of all. */
export async function listAssignments(sql: Sql, name: string | null, now: Date): Promise<(Assignment & { name: string })[]> {
  const rows = await sql.query<
    Pick<Assignment, 'device_id' | 'named' | 'status' | 'refusal'> & { name: string; gateway: number; unwanted: string | null }
  >(
    `select a.name, a.device_id, a.gateway_key as gateway, a.status, a.refusal,
       case when a.status <> 'applied' then a.running_hash end as unwanted, coalesce(own.is_named, false) as named
     from holdfast.rule_deployments a
     left join holdfast.fleet_rules r on r.name = a.name left join holdfast.devices d on d.id = a.device_id
     left join holdfast.rule_assignments own on (own.rule_key, own.device_key) = (r.key, d.key)
     where $1::text is null or a.name = $1 order by a.status desc, a.running_hash is null, a.device_id`,
    [name],
  );
  const versions = await sql.query<{ hash: string; definition: unknown }>(
    'select hash, definition from holdfast.rule_versions where hash = any($1::text[])',
    [[...new Set(rows.flatMap(({ unwanted }) => unwanted ?? []))]],
  );
  const words = new Map(versions.map(({ hash, definition }) => [hash, describeStored(definition)]));
  const links = await gatewayLinks(
    sql,
    rows.map(({ gateway }) => gateway),
    now,
  );
  return rows.map(({ unwanted, gateway, ...row }) => ({
    ...row,
    ...(links.get(gateway) as GatewayLink),
    still_runs: unwanted && (words.get(unwanted) ?? UNKNOWN_VERSION),
  }));
}

/** With the devices that should run it. */
export async function savedRule(sql: Sql, rule: string, now: Date): Promise<{ group: Group; devices: string[] }> {
  const { name, definition } = await findRule(sql, rule, now);
  const assigned = (await listAssignments(sql, name, now)).filter(({ status }) => status !== 'removing');
  return { group: groupSchema.parse(definition), devices: assigned.map(({ device_id }) => device_id).sort() };
}
