// Rule groups that are defined in the cloud, and the devices they are assigned to.
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { ruleHash } from '../../shared/rules/defaults.ts';
import { type Group, groupSchema } from '../../shared/rules/definition.ts';
import { formatSize } from '../../shared/text/units.ts';
import { describeDifferences, recordChange } from '../platform/changes.ts';
import type { Database, Sql, Transaction } from '../platform/db/database.ts';
import { Conflict, withCliHint } from '../platform/errors.ts';
import { announce } from '../platform/notices.ts';
import { touchSettings } from '../settings/settings.ts';
import { definitionDetail, devicesDetail } from './change-detail.ts';
import { IS_RULE_SQL, noSuchRule, ruleParameters } from './deployments.ts';
import { NO_SELECTOR, type Selector, selectedDevices, selectorInWords, tidied, unfollowedSql } from './selector.ts';
import { storedDefinition } from './stored-definition.ts';
import { type Replaced, type UnfitDevice, unfitDeviceSchema, unfitDevices } from './unfit-devices.ts';
import { unfitWarnings } from './unfit-words.ts';

export interface FleetRule extends Partial<Selector> {
  group: Group;
  /** Those that it names, beside those that its tags and profiles select. */
  devices: string[];
  /** The one that the editor started from, or 0 for a new rule. Without it, whatever is there is replaced. */
  revision?: number;
}

export const changeSchema = z.object({
  name: z.string(),
  change: z.enum(['created', 'updated', 'unchanged', 'removed']).describe('Of the definition'),
  assigned: z.number().describe('Devices that gained it'),
  unassigned: z.number().describe('Devices that lost it'),
  unfit: z.array(unfitDeviceSchema).describe('Devices that get this version now, and whose gateways are known to refuse it'),
});

export type Change = z.infer<typeof changeSchema>;

/** Who makes an edit, and when. */
export interface Author {
  by: string;
  now: Date;
}

interface EditOptions {
  dryRun?: boolean;
  /** Saves a rule even where that stops the version which a device runs. */
  force?: boolean;
}

interface Edit extends Author, EditOptions {
  tx: Transaction;
  /** The keys of the devices whose groups it has changed. */
  touched: Set<number>;
}

interface StoredRule extends Selector {
  key: number;
  name: string;
  hash: string;
  definition: unknown;
  revision: number;
  removed: boolean;
}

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
function editRules<T>(db: Database, author: Author, options: EditOptions, work: (edit: Edit) => Promise<T>): Promise<T> {
  return db.transaction(async (tx) => {
    await tx.script(`select pg_advisory_xact_lock(${EDIT_LOCK}); savepoint edit`);
    const touched = new Set<number>();
    const result = await work({ ...author, force: options.force, tx, touched });
    const rows = await tx.query<{ key: number }>(
      'select distinct gateway_key as key from holdfast.devices where key = any($1::integer[])',
      [[...touched]],
    );
    const gatewayKeys = rows.map(({ key }) => key);
    await refuseOverload(tx, gatewayKeys);
    if (options.dryRun) await tx.script('rollback to edit');
    else if (gatewayKeys.length > 0) {
      if (gatewayKeys.length > MAX_GATEWAYS_ANNOUNCED_SINGLY) await announce(tx, 'fleetGroupsChanged');
      else await announce(tx, 'gatewayGroupsChanged', gatewayKeys);
      // Last, since it locks the rows that heartbeats update.
      await touchSettings(tx, gatewayKeys);
    }
    return result;
  });
}

/** The keys of those that exist and are not removed, by id, and why each of the others can take no rule. */
export async function findDevices(
  sql: Sql,
  ids: string[],
): Promise<{ keys: Map<string, number>; problemOf(id: string): string }> {
  const rows = await sql.query<{ id: string; key: number; removed: boolean }>(
    'select id, key, removed_at is not null as removed from holdfast.devices where id = any($1::text[])',
    [[...new Set(ids)]],
  );
  const removed = new Set(rows.filter((row) => row.removed).map(({ id }) => id));
  return {
    keys: new Map(rows.filter((row) => !row.removed).map(({ id, key }) => [id, key])),
    problemOf: (id) =>
      removed.has(id)
        ? `device ${id} was removed. Leave it out, or restore it first`
        : `there is no device ${id}. Use its fleet-wide id, which the list of devices shows once it has sent a record`,
  };
}

async function deviceKeysOf(sql: Sql, ids: string[]): Promise<number[]> {
  const { keys, problemOf } = await findDevices(sql, ids);
  const unknown = ids.find((id) => !keys.has(id));
  if (unknown !== undefined) throw new UsageError(`Nothing was changed: ${problemOf(unknown)}.`);
  return [...keys.values()];
}

async function storedRule(sql: Sql, rule: string | number): Promise<StoredRule | undefined> {
  const columns = 'key, name, hash, definition, revision, tags, profiles, removed_at is not null as removed';
  return (
    await sql.query<StoredRule>(`select ${columns} from holdfast.fleet_rules r where ${IS_RULE_SQL}`, ruleParameters(rule))
  )[0];
}

async function existingRule(sql: Sql, rule: string | number): Promise<StoredRule> {
  const stored = await storedRule(sql, rule);
  if (!stored || stored.removed) throw noSuchRule(rule);
  return stored;
}

/** Keeps one operator's edit from undoing another's. */
function requireRevision(name: string, stored: StoredRule | undefined, expected: number | undefined): void {
  const current = !stored || stored.removed ? 0 : stored.revision;
  if (expected === undefined || expected === current) return;
  if (expected === 0)
    throw new Conflict(`Nothing was changed: there is already a fleet rule "${name}". Edit that, or choose another name.`);
  throw new Conflict(`Nothing was changed: "${name}" has been ${current === 0 ? 'removed' : 'changed'} since you opened it.`);
}

/** Returns the ids of the devices that `statement` added or took away. */
async function changeDevices({ tx, touched }: Edit, statement: string, values: unknown[]): Promise<string[]> {
  const rows = await tx.query<{ key: number; id: string }>(
    `with changed as (${statement} returning device_key) select d.key, d.id from changed join holdfast.devices d on d.key = device_key`,
    values,
  );
  for (const { key } of rows) touched.add(key);
  return rows.map(({ id }) => id);
}

const ASSIGN = `insert into holdfast.rule_assignments (rule_key, device_key, created_at, is_named)
  select $1, unnest($2::integer[]), $3::timestamptz, false on conflict do nothing`;
const UNASSIGN = 'delete from holdfast.rule_assignments where rule_key = $1';

/** Gives a rule to exactly the devices that it names, by their keys, and those that it selects. */
async function assign(edit: Edit, key: number, named: number[], selector: Selector): Promise<Assigned> {
  const keys = [...new Set([...named, ...(await selectedDevices(edit.tx, selector)).map(({ key }) => key)])];
  const unassigned = await changeDevices(edit, `${UNASSIGN} and device_key <> all($2::integer[])`, [key, keys]);
  const assigned = await changeDevices(edit, ASSIGN, [key, keys, edit.now]);
  const renamed = await edit.tx.query(
    `update holdfast.rule_assignments set is_named = not is_named
     where rule_key = $1 and is_named <> (device_key = any($2::integer[])) returning device_key`,
    [key, named],
  );
  return { keys, assigned, unassigned, isListChanged: renamed.length > 0 };
}

interface Assigned {
  /** Of all its devices. */
  keys: number[];
  assigned: string[];
  unassigned: string[];
  /** Also when it now names a device that it selected anyway. */
  isListChanged: boolean;
}

interface Outcome extends Pick<Change, 'name' | 'change'> {
  /** Of the definition, tags and profiles. */
  detail?: string;
  assigned?: string[];
  unassigned: string[];
  isListChanged?: boolean;
  unfit?: UnfitDevice[];
}

/** Raises the rule's revision and records the change, if there was one. */
async function conclude(
  { tx, by }: Edit,
  { name, change, detail, assigned = [], unassigned, isListChanged, unfit = [] }: Outcome,
): Promise<Change> {
  if (change !== 'unchanged' || detail || isListChanged || assigned.length + unassigned.length > 0) {
    await tx.query('update holdfast.fleet_rules set revision = revision + 1 where name = $1', [name]);
    const parts = [
      detail,
      devicesDetail('assigned to', assigned),
      devicesDetail('taken from', unassigned),
      devicesDetail(
        'does not fit',
        unfit.map(({ device_id }) => device_id),
      ),
    ];
    const action = change === 'unchanged' ? 'reassigned' : change;
    await recordChange(tx, by, { kind: 'rule', subject: name, action, detail: parts.filter(Boolean).join('; ') });
  }
  return { name, change, assigned: assigned.length, unassigned: unassigned.length, unfit };
}

async function storeDefinition({ tx, now }: Edit, group: Group, hash: string): Promise<number> {
  const { definition, silence_after_ms } = storedDefinition(group);
  const [{ key }] = (await tx.query(
    `with version as (insert into holdfast.rule_versions values ($1, $2, $3::text::jsonb) on conflict do nothing)
     insert into holdfast.fleet_rules as r (name, hash, definition, silence_after_ms, created_at, updated_at, revision)
     values ($1, $2, $3::text::jsonb, $4, $5, $5, 0)
     on conflict (name) do update set hash = $2, definition = excluded.definition, silence_after_ms = $4, updated_at = $5,
       created_at = case when r.removed_at is null then r.created_at else $5 end, removed_at = null
     returning key`,
    [group.name, hash, JSON.stringify(definition), silence_after_ms, now],
  )) as [{ key: number }];
  return key;
}

/** A rule may be saved ahead of a site's new file. But a slip in an edit must not end the protection that a device has. */
async function checkFit({ tx, now, force }: Edit, group: Group, ids: string[], replaced: Replaced): Promise<UnfitDevice[]> {
  const unfit = ids.length > 0 ? await unfitDevices(tx, group, ids, replaced, now) : [];
  if (force || !unfit.some(({ stops }) => stops)) return unfit;
  const refusal = new Conflict(`Nothing was changed. ${unfitWarnings(group.name, unfit).join(' ')}`);
  throw withCliHint(refusal, 'To save it all the same, give --force.');
}

async function save(edit: Edit, { group, devices, revision, ...given }: FleetRule): Promise<Change> {
  const { name } = group;
  const stored = await storedRule(edit.tx, name);
  requireRevision(name, stored, revision);
  const deviceKeys = await deviceKeysOf(edit.tx, devices);
  const hash = ruleHash(group);
  const old = stored?.removed ? undefined : stored;
  const change = old ? (old.hash === hash ? 'unchanged' : 'updated') : 'created';
  const key = old?.hash === hash ? old.key : await storeDefinition(edit, group, hash);
  const selector = tidied(given);
  const text = 'update holdfast.fleet_rules set tags = $2::text[], profiles = $3::text[] where key = $1';
  await edit.tx.query(text, [key, selector.tags, selector.profiles]);
  const { keys, assigned, ...others } = await assign(edit, key, deviceKeys, selector);
  if (change === 'updated') for (const deviceKey of keys) edit.touched.add(deviceKey);
  const all = await edit.tx.query<{ id: string }>('select id from holdfast.devices where key = any($1::integer[])', [keys]);
  const replaced = { group: groupSchema.safeParse(old?.definition).data, newDevices: assigned };
  return conclude(edit, {
    name,
    change,
    detail: [
      change !== 'unchanged' && definitionDetail(replaced.group, group),
      describeDifferences(selectorInWords(old ?? NO_SELECTOR), selectorInWords(selector)),
    ]
      .filter(Boolean)
      .join('; '),
    ...others,
    assigned,
    unfit: await checkFit(edit, group, change === 'unchanged' ? assigned : all.map(({ id }) => id), replaced),
  });
}

async function remove(edit: Edit, rule: string | number, revision?: number): Promise<Change> {
  const stored = await existingRule(edit.tx, rule);
  const { key, name } = stored;
  requireRevision(name, stored, revision);
  await edit.tx.query('update holdfast.fleet_rules set removed_at = $2, updated_at = $2 where key = $1', [key, edit.now]);
  return conclude(edit, { name, change: 'removed', unassigned: await changeDevices(edit, UNASSIGN, [key]) });
}

/** Creates or replaces each rule, with its list of devices. All or nothing. `prune` removes every other fleet rule. */
export function applyRules(
  db: Database,
  rules: FleetRule[],
  author: Author,
  { prune, ...options }: EditOptions & { prune?: boolean } = {},
): Promise<Change[]> {
  return editRules(db, author, options, async (edit) => {
    const changes: Change[] = [];
    for (const rule of rules) changes.push(await save(edit, rule));
    const others = 'select name from holdfast.fleet_rules where name <> all($1::text[]) and removed_at is null order by name';
    const pruned = prune ? await edit.tx.query<{ name: string }>(others, [rules.map(({ group }) => group.name)]) : [];
    for (const { name } of pruned) changes.push(await remove(edit, name));
    return changes;
  });
}

export function removeRule(db: Database, rule: string | number, author: Author, revision?: number): Promise<Change> {
  return editRules(db, author, {}, (edit) => remove(edit, rule, revision));
}

/** Gives a rule to more devices, or takes it from some, and leaves the rest as they are. */
export function reassignRule(
  db: Database,
  rule: string | number,
  devices: { add?: string[]; remove?: string[] },
  author: Author,
  options: EditOptions = {},
): Promise<Change> {
  return editRules(db, author, options, async (edit) => {
    const stored = await existingRule(edit.tx, rule);
    const { key, name, definition } = stored;
    const [taken, added] = [await deviceKeysOf(edit.tx, devices.remove ?? []), await deviceKeysOf(edit.tx, devices.add ?? [])];
    const selected = (await selectedDevices(edit.tx, stored)).find((device) => taken.includes(device.key));
    if (selected)
      throw new Conflict(
        `Nothing was changed: "${name}" goes to ${selected.id} by tag or profile. Change those, or the gateway's tags.`,
      );
    const text = 'select device_key as key from holdfast.rule_assignments where rule_key = $1 and is_named';
    const kept = (await edit.tx.query<{ key: number }>(text, [key])).map((row) => row.key).filter((one) => !taken.includes(one));
    const { assigned, ...others } = await assign(edit, key, [...kept, ...added], stored);
    const group = groupSchema.safeParse(definition).data;
    const unfit = group && (await checkFit(edit, group, assigned, { group, newDevices: assigned }));
    return conclude(edit, { name, change: 'unchanged', ...others, assigned, unfit });
  });
}

/** Brings these gateways' devices in line with the rules' tags and profiles. Nobody edited a rule, so no revision rises. */
export function followSelectors(db: Database, gatewayIds: string[], now: Date): Promise<void> {
  return editRules(db, { by: '', now }, {}, async (edit) => {
    const differences = `(${unfollowedSql('g.id = any($1::text[])')}) as differences`;
    await changeDevices(
      edit,
      `delete from holdfast.rule_assignments where (rule_key, device_key) in (
         select rule_key, device_key from ${differences} where not is_wanted)`,
      [gatewayIds],
    );
    await changeDevices(
      edit,
      `insert into holdfast.rule_assignments (rule_key, device_key, created_at, is_named)
       select rule_key, device_key, $2::timestamptz, false from ${differences} where is_wanted`,
      [gatewayIds, now],
    );
  });
}
