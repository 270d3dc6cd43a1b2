import type { Command } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Database } from '../platform/db/database.ts';
import type { Assignment, GatewayLink } from '../rules/deployments.ts';
import type { Author, Change } from '../rules/fleet-rules.ts';
import { selectorWarnings, tidied } from '../rules/selector.ts';
import { describeSelector } from '../rules/selector-words.ts';
import { unfitWarnings } from '../rules/unfit-words.ts';
import { clockOf, withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions } from './options.ts';
import { addPreviewCommand } from './rules-preview.ts';

const MAX_DEVICES_SHOWN = 20;

function changeTable(changes: Change[]): string {
  if (changes.length === 0) return 'The file has no rules.';
  return formatTable([
    ['RULE', 'DEFINITION', 'DEVICES ADDED', 'DEVICES REMOVED'],
    ...changes.map(({ name, change, assigned, unassigned }) => [name, change, assigned, unassigned]),
  ]);
}

async function authorOf(db: Database): Promise<Author> {
  return { by: actor(), now: (await clockOf(db)).now() };
}

async function warnOfOutdated(db: Database, changes: Change[], now: Date): Promise<void> {
  const { listRules } = await import('../rules/deployments.ts');
  for (const { name, outdated, removing } of await listRules(db, now)) {
    if (outdated + removing === 0 || !changes.some((change) => change.name === name)) continue;
    console.error(
      `"${name}" runs as before on ${outdated + removing} of its devices, until their gateways confirm. See: holdfast-cloud rules list`,
    );
  }
}

async function apply(
  path: string,
  options: DatabaseOptions & { prune?: boolean; dryRun?: boolean; force?: boolean },
): Promise<void> {
  const [{ YamlFile }, { missingAudience, readFleetRules }, { applyRules }] = await Promise.all([
    import('../../shared/config/yaml-file.ts'),
    import('../rules/rules-file.ts'),
    import('../rules/fleet-rules.ts'),
  ]);
  const file = new YamlFile(path, readUserFile(path));
  await withDatabase(options, async (db) => {
    const rules = await readFleetRules(db, file);
    const author = await authorOf(db);
    const changes = await applyRules(db, rules, author, options);
    printResult(options, changes, changeTable);
    for (const warning of changes.flatMap(({ name, unfit }) => unfitWarnings(name, unfit))) console.error(warning);
    await warnOfOutdated(db, changes, author.now);
    for (const rule of rules)
      for (const warning of await selectorWarnings(db, tidied(rule))) console.error(`"${rule.group.name}": ${warning}`);
    const groups = rules.map(({ group }) => group);
    for (const { problem, remedy } of await missingAudience(db, groups)) console.error(`${problem} ${remedy}`);
  });
  if (options.dryRun) console.error('This was a dry run: nothing was changed.');
}

function troubleOf({ status, refusal, still_runs }: Pick<Assignment, 'status' | 'refusal' | 'still_runs'>): string | null {
  return refusal ?? (still_runs && `still runs ${status === 'removing' ? 'it' : 'the earlier version'}: ${still_runs}`);
}

function absenceOf({ gateway_id, gateway_link, gateway_heard_at }: GatewayLink): string | null {
  if (gateway_link === 'online') return null;
  return `gateway ${gateway_id} is ${gateway_link.replaceAll('_', ' ')}${gateway_heard_at ? `, last heard ${gateway_heard_at.toISOString()}` : ''}`;
}

async function listFleet(options: DatabaseOptions): Promise<void> {
  const { listAssignments, listRules } = await import('../rules/deployments.ts');
  const [rules, assignments] = await withDatabase(options, async (db) => {
    const now = (await clockOf(db)).now();
    return Promise.all([listRules(db, now), listAssignments(db, null, now)]);
  });
  const byName = new Map(rules.map((rule) => [rule.name, { ...rule, devices: [] as object[] }]));
  for (const { name, ...assignment } of assignments) byName.get(name)?.devices.push(assignment);
  printResult(options, [...byName.values()], () => {
    if (rules.length === 0) return 'There are no fleet rules. To add some: holdfast-cloud rules apply FILE';
    const troubled = [...assignments.filter(troubleOf), ...assignments.filter((one) => !troubleOf(one) && absenceOf(one))];
    const counts = rules.map(({ name, applied, pending, refused, outdated, removing, state, ...selector }) => [
      name,
      applied,
      pending,
      refused,
      outdated,
      removing,
      state.replaceAll('_', ' '),
      describeSelector(selector),
    ]);
    const reasons = troubled
      .slice(0, MAX_DEVICES_SHOWN)
      .map((one) => [one.name, one.device_id, one.status, [troubleOf(one), absenceOf(one)].filter(Boolean).join('; ')]);
    return [
      formatTable([['RULE', 'APPLIED', 'PENDING', 'REFUSED', 'OUTDATED', 'REMOVING', 'STATE', 'FOLLOWS'], ...counts]),
      ...(troubled.length > 0 ? [formatTable([['RULE', 'DEVICE', 'STATUS', 'DETAIL'], ...reasons])] : []),
      ...(troubled.length > reasons.length ? [`and ${troubled.length - reasons.length} more: --json has them all`] : []),
    ].join('\n\n');
  });
}

async function listDevice(device: string, options: DatabaseOptions): Promise<void> {
  const { showDeviceGroups } = await import('../rules/group-view.ts');
  const groups = await withDatabase(options, async (db) => showDeviceGroups(db, device, (await clockOf(db)).now()));
  const absence = groups[0] && absenceOf(groups[0]);
  const notice = absence ? `These results are old: ${absence}.\n\n` : '';
  printResult(
    options,
    groups,
    () =>
      notice +
      formatTable([
        ['GROUP', 'FROM', 'STATUS', 'STATE', 'RULES'],
        ...groups.map(({ name, origin, status, refusal, state, still_runs, rules }) => [
          ...[
            name,
            origin,
            status,
            state === 'triggered' ? 'TRIGGERED' : state === 'normal' ? 'quiet' : state.replaceAll('_', ' '),
          ],
          troubleOf({ status, refusal, still_runs: still_runs?.summary ?? null }) ??
            rules.map(({ text, result }) => `${text}: ${result === null ? 'unknown' : result ? 'yes' : 'no'}`).join('; '),
        ]),
      ]),
  );
}

async function remove(name: string, options: DatabaseOptions & { device?: string[] }): Promise<void> {
  const { reassignRule, removeRule } = await import('../rules/fleet-rules.ts');
  await withDatabase(options, async (db) => {
    const author = await authorOf(db);
    const change = await (options.device
      ? reassignRule(db, name, { remove: options.device }, author)
      : removeRule(db, name, author));
    printResult(options, change, () => changeTable([change]));
    await warnOfOutdated(db, [change], author.now);
  });
}

export function addRulesCommand(program: Command): void {
  const rules = program
    .command('rules')
    .description('define alarm rules once and assign them to many devices')
    .addHelpText(
      'after',
      examples(
        'holdfast-cloud rules preview fleet.yaml',
        'holdfast-cloud rules apply fleet.yaml',
        'holdfast-cloud rules list --device pump-07.main',
        'holdfast-cloud rules remove Overvoltage',
      ),
    );
  cloudCommand(rules, 'apply', 'create or replace the rules in a file, each with its devices, tags and profiles')
    .argument('<file>', 'YAML with a `rules:` list')
    .option('--prune', 'also remove the fleet rules that are not in the file')
    .option('--force', 'save a rule even if a gateway will refuse it, and so stop the version that it runs')
    .option('--dry-run', 'show what would change')
    .action(apply);
  addPreviewCommand(rules);
  cloudCommand(rules, 'list', 'show where each fleet rule is applied, pending or refused, and where an old one still runs')
    .option('--device <id>', "show this device's groups instead, with those of its gateway's file and their results")
    .action((options: DatabaseOptions & { device?: string }) =>
      options.device ? listDevice(options.device, options) : listFleet(options),
    );
  cloudCommand(rules, 'remove', 'remove a fleet rule from every device')
    .argument('<name>', 'its name')
    .option('--device <ids...>', 'only take it from these devices')
    .action(remove);
}
