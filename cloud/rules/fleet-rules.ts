// Rule groups that are defined in the cloud, and the devices they are assigned to.
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { ruleHash } from '../../shared/rules/defaults.ts';
import type { Group } from '../../shared/rules/definition.ts';
import { formatSize } from '../../shared/text/units.ts';
import type { Database, Sql } from '../platform/db/database.ts';
import { NotFound } from '../platform/errors.ts';
import { announce } from '../platform/notices.ts';
import { touchSettings } from '../settings/settings.ts';
import { storedDefinition } from './stored-definition.ts';

export interface FleetRule {
  group: Group;
  devices: string[];
}

export const changeSchema = z.object({
  name: z.string(),
  change: z.enum(['created', 'updated', 'unchanged', 'removed']).describe('Of the definition'),
  assigned: z.number().describe('Devices that gained it'),
  unassigned: z.number().describe('Devices that lost it'),
});
export const statusSchema = z.enum(['applied', 'pending', 'refused']);
export const definitionSchema = z.record(z.string(), z.unknown()).describe('In the rule syntax, with every default written out');
export const fleetRuleSchema = z.object({
  id: z.number(),
  name: z.string(),
  hash: z.string(),
  definition: definitionSchema,
  created_at: z.date(),
  updated_at: z.date(),
  applied: z.number(),
  pending: z.number(),
  refused: z.number(),
});
export const assignmentSchema = z.object({
  device_id: z.string(),
  gateway_id: z.string(),
  status: statusSchema,
  refusal: z.string().nullable(),
});

export type Change = z.infer<typeof changeSchema>;
export type ListedRule = z.infer<typeof fleetRuleSchema>;
export type Assignment = z.infer<typeof assignmentSchema>;

const EDIT_LOCK = 0x72756c65;
/** A gateway's settings travel in one message. */
const MAX_DEFINITION_BYTES_PER_GATEWAY = 4 * 2 ** 20;
const MAX_GATEWAYS_ANNOUNCED_SINGLY = 20;

async function refuseOverload(tx: Sql, gatewayKeys: number[]): Promise<void> {
  const [overloaded] = await tx.query<{ id: string }>(
    `with sizes as materialized (select key, octet_length(definition::text) + octet_length(name) + 64 as bytes from holdfast.fleet_rules)
     select (select id from holdfast.gateways where key = d.gateway_key)
     from holdfast.rule_assignments a join sizes on sizes.key = a.rule_key join holdfast.devices d on d.key = a.device_key
     where d.gateway_key = any($1::integer[]) and d.removed_at is null group by d.gateway_key having sum(bytes) > $2 limit 1`,
    [gatewayKeys, MAX_DEFINITION_BYTES_PER_GATEWAY],
  );
  if (!overloaded) return;
  throw new UsageError(
    `Nothing was changed: the fleet rules of gateway ${overloaded.id} would exceed ${formatSize(MAX_DEFINITION_BYTES_PER_GATEWAY)}. ` +
      'Assign fewer, or put some in its own file.',
  );
}

/** One edit at a time. `work` notes the devices whose groups it changed, and their gateways are told. */
function edit<T>(db: Database, dryRun: boolean, work: (tx: Sql, touched: Set<number>) => Promise<T>): Promise<T> {
  return db.transaction(async (tx) => {
    await tx.script(`select pg_advisory_xact_lock(${EDIT_LOCK}); savepoint edit`);
    const touched = new Set<number>();
    const result = await work(tx, touched);
    const rows = await tx.query<{ key: number }>(
      'select distinct gateway_key as key from holdfast.devices where key = any($1::integer[])',
      [[...touched]],
    );
    const gatewayKeys = rows.map(({ key }) => key);
    await refuseOverload(tx, gatewayKeys);
    if (dryRun) await tx.script('rollback to edit');
    else if (gatewayKeys.length > 0) {
      if (gatewayKeys.length > MAX_GATEWAYS_ANNOUNCED_SINGLY) await announce(tx, 'fleetGroupsChanged');
      else await announce(tx, 'gatewayGroupsChanged', gatewayKeys);
      // Last, since it locks the rows that heartbeats update.
      await touchSettings(tx, gatewayKeys);
    }
    return result;
  });
}

/** The keys of those that exist and are not removed, by id. */
export async function knownDevices(sql: Sql, ids: string[]): Promise<Map<string, number>> {
  const rows = await sql.query<{ id: string; key: number }>(
    'select id, key from holdfast.devices where id = any($1::text[]) and removed_at is null',
    [[...new Set(ids)]],
  );
  return new Map(rows.map(({ id, key }) => [id, key]));
}

export function noSuchDevice(id: string): string {
  return `there is no device ${id}. Use its fleet-wide id, which "holdfast-cloud device list" shows once it has sent a record`;
}

async function deviceKeysOf(sql: Sql, ids: string[]): Promise<number[]> {
  const known = await knownDevices(sql, ids);
  const unknown = ids.find((id) => !known.has(id));
  if (unknown !== undefined) throw new UsageError(`Nothing was changed: ${noSuchDevice(unknown)}.`);
  return [...known.values()];
}

async function note(touched: Set<number>, changed: Promise<{ device_key: number }[]>): Promise<number> {
  const rows = await changed;
  for (const { device_key } of rows) touched.add(device_key);
  return rows.length;
}

const ASSIGN =
  'insert into holdfast.rule_assignments select $1, unnest($2::integer[]), $3::timestamptz on conflict do nothing returning device_key';

async function save(tx: Sql, { group, devices }: FleetRule, touched: Set<number>, now: Date): Promise<Change> {
  const deviceKeys = await deviceKeysOf(tx, devices);
  const { definition, silence_after_ms } = storedDefinition(group);
  const hash = ruleHash(group);
  const [old] = await tx.query<{ key: number; hash: string }>('select key, hash from holdfast.fleet_rules where name = $1', [
    group.name,
  ]);
  const values = [group.name, hash, JSON.stringify(definition), silence_after_ms, now];
  const change = old ? (old.hash === hash ? 'unchanged' : 'updated') : 'created';
  let key = old?.key;
  if (change === 'created') {
    const insert = `insert into holdfast.fleet_rules (name, hash, definition, silence_after_ms, created_at, updated_at)
      values ($1, $2, $3::text::jsonb, $4, $5, $5) returning key`;
    key = (await tx.query<{ key: number }>(insert, values))[0]?.key;
  } else if (change === 'updated') {
    await tx.query(
      'update holdfast.fleet_rules set hash = $2, definition = $3::text::jsonb, silence_after_ms = $4, updated_at = $5 where name = $1',
      values,
    );
    for (const deviceKey of deviceKeys) touched.add(deviceKey);
  }
  const unassign =
    'delete from holdfast.rule_assignments where rule_key = $1 and device_key <> all($2::integer[]) returning device_key';
  const unassigned = await note(touched, tx.query(unassign, [key, deviceKeys]));
  return { name: group.name, change, assigned: await note(touched, tx.query(ASSIGN, [key, deviceKeys, now])), unassigned };
}

async function remove(tx: Sql, name: string, touched: Set<number>): Promise<Change> {
  const { id } = await findRule(tx, name);
  const unassigned = await note(
    touched,
    tx.query('delete from holdfast.rule_assignments where rule_key = $1 returning device_key', [id]),
  );
  await tx.query('delete from holdfast.fleet_rules where key = $1', [id]);
  return { name, change: 'removed', assigned: 0, unassigned };
}

/** Creates or replaces each rule, with its list of devices. All or nothing. `prune` removes every other fleet rule. */
export function applyRules(
  db: Database,
  rules: FleetRule[],
  now: Date,
  { prune = false, dryRun = false } = {},
): Promise<Change[]> {
  return edit(db, dryRun, async (tx, touched) => {
    const changes: Change[] = [];
    for (const rule of rules) changes.push(await save(tx, rule, touched, now));
    const others = 'select name from holdfast.fleet_rules where name <> all($1::text[]) order by name';
    const pruned = prune ? await tx.query<{ name: string }>(others, [rules.map(({ group }) => group.name)]) : [];
    for (const { name } of pruned) changes.push(await remove(tx, name, touched));
    return changes;
  });
}

export function removeRule(db: Database, rule: string | number): Promise<Change> {
  return edit(db, false, async (tx, touched) => remove(tx, (await findRule(tx, rule)).name, touched));
}

/** Gives a rule to more devices, or takes it from some, and leaves the rest as they are. */
export function reassignRule(
  db: Database,
  rule: string | number,
  devices: { add?: string[]; remove?: string[] },
  now: Date,
): Promise<Change> {
  return edit(db, false, async (tx, touched) => {
    const { id, name } = await findRule(tx, rule);
    const unassign =
      'delete from holdfast.rule_assignments where rule_key = $1 and device_key = any($2::integer[]) returning device_key';
    const unassigned = await note(touched, tx.query(unassign, [id, await deviceKeysOf(tx, devices.remove ?? [])]));
    const assigned = await note(touched, tx.query(ASSIGN, [id, await deviceKeysOf(tx, devices.add ?? []), now]));
    return { name, change: 'unchanged', assigned, unassigned };
  });
}

export function listRules(sql: Sql, only: string | number | null = null): Promise<ListedRule[]> {
  return sql.query(
    `select r.key as id, r.name, r.hash, r.definition, r.created_at, r.updated_at, counts.*
     from holdfast.fleet_rules r, lateral (
       select count(*) filter (where status = 'applied') as applied, count(*) filter (where status = 'pending') as pending,
         count(*) filter (where status = 'refused') as refused
       from holdfast.device_groups g where g.origin = 'cloud' and g.name = r.name
     ) counts
     where coalesce(r.name = $1, r.key = $2::bigint, true) order by r.name`,
    [typeof only === 'string' ? only.normalize() : null, typeof only === 'number' ? only : null],
  );
}

/** By its name or its id. */
export async function findRule(sql: Sql, rule: string | number): Promise<ListedRule> {
  const [found] = await listRules(sql, rule);
  if (!found) throw new NotFound(`There is no fleet rule ${JSON.stringify(rule)}. To see them all: holdfast-cloud rules list`);
  return found;
}

/** Refused first, then pending. Of one rule, or with null of all. */
export function listAssignments(sql: Sql, name: string | null): Promise<(Assignment & { name: string })[]> {
  return sql.query(
    `select a.name, a.device_id, g.id as gateway_id, a.status, a.refusal
     from holdfast.device_groups a join holdfast.gateways g on g.key = a.gateway_key
     where a.origin = 'cloud' and ($1::text is null or a.name = $1) order by a.status desc, a.device_id`,
    [name],
  );
}
