import type { Command } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Change } from '../rules/fleet-rules.ts';
import { clockOf, withDatabase } from './database.ts';
import { cloudCommand, type DatabaseOptions } from './options.ts';

const MAX_REFUSALS_SHOWN = 20;

function changeTable(changes: Change[]): string {
  if (changes.length === 0) return 'The file has no rules.';
  return formatTable([
    ['RULE', 'DEFINITION', 'DEVICES ADDED', 'DEVICES REMOVED'],
    ...changes.map(({ name, change, assigned, unassigned }) => [name, change, assigned, unassigned]),
  ]);
}

async function apply(path: string, options: DatabaseOptions & { prune?: boolean; dryRun?: boolean }): Promise<void> {
  const [{ YamlFile }, { missingAudience, readFleetRules }, { applyRules }] = await Promise.all([
    import('../../shared/config/yaml-file.ts'),
    import('../rules/rules-file.ts'),
    import('../rules/fleet-rules.ts'),
  ]);
  const file = new YamlFile(path, readUserFile(path));
  await withDatabase(options, async (db) => {
    const rules = await readFleetRules(db, file);
    printResult(options, await applyRules(db, rules, (await clockOf(db)).now(), options), changeTable);
    for (const warning of await missingAudience(db, rules)) console.error(warning);
  });
  if (options.dryRun) console.error('This was a dry run: nothing was changed.');
}

async function listFleet(options: DatabaseOptions): Promise<void> {
  const { listAssignments, listRules } = await import('../rules/fleet-rules.ts');
  const [rules, assignments] = await withDatabase(options, (db) => Promise.all([listRules(db), listAssignments(db, null)]));
  const byName = new Map(rules.map((rule) => [rule.name, { ...rule, devices: [] as object[] }]));
  for (const { name, ...assignment } of assignments) byName.get(name)?.devices.push(assignment);
  printResult(options, [...byName.values()], () => {
    if (rules.length === 0) return 'There are no fleet rules. To add some: holdfast-cloud rules apply FILE';
    const refused = assignments.filter(({ status }) => status === 'refused');
    const counts = rules.map(({ name, applied, pending, refused }) => [name, applied, pending, refused]);
    const reasons = refused.slice(0, MAX_REFUSALS_SHOWN).map(({ name, device_id, refusal }) => [name, device_id, refusal]);
    return [
      formatTable([['RULE', 'APPLIED', 'PENDING', 'REFUSED'], ...counts]),
      ...(refused.length > 0 ? [formatTable([['REFUSED RULE', 'DEVICE', 'REASON'], ...reasons])] : []),
      ...(refused.length > reasons.length ? [`and ${refused.length - reasons.length} more: --json has them all`] : []),
    ].join('\n\n');
  });
}

async function listDevice(device: string, options: DatabaseOptions): Promise<void> {
  const { showDeviceGroups } = await import('../rules/group-view.ts');
  printResult(options, await withDatabase(options, (db) => showDeviceGroups(db, device)), (groups) =>
    formatTable([
      ['GROUP', 'FROM', 'STATUS', 'STATE', 'RULES'],
      ...groups.map(({ name, origin, status, refusal, enabled, triggered, rules }) => [
        ...[name, origin, status, triggered ? 'TRIGGERED' : enabled ? 'quiet' : 'disabled'],
        refusal ?? rules.map(({ text, result }) => `${text}: ${result === null ? 'unknown' : result ? 'yes' : 'no'}`).join('; '),
      ]),
    ]),
  );
}

export function addRulesCommand(program: Command): void {
  const rules = program
    .command('rules')
    .description('define alarm rules once and assign them to many devices')
    .addHelpText(
      'after',
      examples(
        'holdfast-cloud rules apply fleet.yaml',
        'holdfast-cloud rules list --device pump-07.main',
        'holdfast-cloud rules remove Overvoltage',
      ),
    );
  cloudCommand(rules, 'apply', 'create or replace the rules in a file, each with its list of devices')
    .argument('<file>', 'YAML with a `rules:` list')
    .option('--prune', 'also remove the fleet rules that are not in the file')
    .option('--dry-run', 'show what would change')
    .action(apply);
  cloudCommand(rules, 'list', 'show where each fleet rule is applied, pending or refused')
    .option('--device <id>', "show this device's groups instead, with those of its gateway's file and their results")
    .action((options: DatabaseOptions & { device?: string }) =>
      options.device ? listDevice(options.device, options) : listFleet(options),
    );
  cloudCommand(rules, 'remove', 'remove a fleet rule from every device')
    .argument('<name>', 'its name')
    .option('--device <ids...>', 'only take it from these devices')
    .action(async (name: string, options: DatabaseOptions & { device?: string[] }) => {
      const { reassignRule, removeRule } = await import('../rules/fleet-rules.ts');
      const change = await withDatabase(options, async (db) =>
        options.device ? reassignRule(db, name, { remove: options.device }, (await clockOf(db)).now()) : removeRule(db, name),
      );
      printResult(options, change, () => changeTable([change]));
    });
}
