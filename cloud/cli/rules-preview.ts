import type { Command } from 'commander';
import { UsageError } from '../../shared/errors.ts';
import { deviceIdSchema } from '../../shared/ids.ts';
import { parsedBy, printResult } from '../../shared/process/command-line.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { formatTable } from '../../shared/text/table.ts';
import { timeSchema } from '../../shared/text/time.ts';
import { formatDuration } from '../../shared/text/units.ts';
import type { Database } from '../platform/db/database.ts';
import type { FleetRule } from '../rules/fleet-rules.ts';
import type { DevicePreview } from '../rules/preview.ts';
import { notJudged } from '../rules/preview-words.ts';
import { selectedDevices, tidied } from '../rules/selector.ts';
import { clockOf, withDatabase } from './database.ts';
import { cloudCommand, type DatabaseOptions, listParsedBy } from './options.ts';

interface PreviewOptions extends DatabaseOptions {
  rule?: string;
  device?: string[];
  from?: number;
  to?: number;
}

interface RulePreview {
  name: string;
  from: string;
  to: string;
  notes: string[];
  devices: DevicePreview[];
}

const LIMIT_PER_DEVICE_MS = 300_000;

const length = (ms: number): string => formatDuration(Math.ceil(ms / 1000) * 1000);

function forPeople({ name, from, to, notes, devices }: RulePreview): string {
  if (devices.length === 0) return `${name} has no devices. To try it on some: --device ID`;
  const totals = devices.map(({ device_id, polls, triggers, repeats, commands, active_ms, active_at_end }) => [
    ...[device_id, polls, triggers, repeats, commands],
    triggers > 0 ? `${length(active_ms)}${active_at_end ? ', and at the end' : ''}` : null,
  ]);
  const alarms = devices.flatMap(({ device_id, alarms }) =>
    alarms.map(({ time, transition, repeat, command, summary }) => [
      time,
      device_id,
      repeat ? 'repeat' : transition,
      command,
      summary,
    ]),
  );
  const remarks = devices.flatMap((device) =>
    [
      ...(device.refusal ? [`its gateway would refuse the rule: ${device.refusal}`] : []),
      ...notJudged(device, { length, time: String }).map((text) => `not judged: ${text}`),
      ...(device.alarms_left_out > 0
        ? [`${device.alarms_left_out} earlier triggers and resets are counted, but not listed`]
        : []),
    ].map((text) => `${device.device_id}: ${text}`),
  );
  return [
    `${name}, from ${from} to ${to}`,
    alarms.length > 0 && formatTable([['TIME', 'DEVICE', 'EVENT', 'COMMAND', 'WHY'], ...alarms]),
    formatTable([['DEVICE', 'POLLS', 'TRIGGERS', 'REPEATS', 'COMMANDS', 'ACTIVE FOR'], ...totals]),
    [...remarks, ...notes].join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

async function rulesToTry(db: Database, path: string | undefined, name: string | undefined, now: Date): Promise<FleetRule[]> {
  if (path === undefined) return [await (await import('../rules/deployments.ts')).savedRule(db, name as string, now)];
  const [{ YamlFile }, { readFleetRules }] = await Promise.all([
    import('../../shared/config/yaml-file.ts'),
    import('../rules/rules-file.ts'),
  ]);
  const rules = await readFleetRules(db, new YamlFile(path, readUserFile(path)));
  const chosen = rules.filter(({ group }) => name === undefined || group.name === name.normalize());
  if (chosen.length === 0) throw new UsageError(`${path} has no ${name === undefined ? 'rules' : `rule "${name}"`}.`);
  return chosen;
}

async function preview(path: string | undefined, options: PreviewOptions): Promise<void> {
  if (path === undefined && options.rule === undefined)
    throw new UsageError('Give a file of rules, or a saved rule with --rule NAME.');
  const { previewNotes, previewOnDevice, previewRange } = await import('../rules/preview.ts');
  const previews: RulePreview[] = [];
  await withDatabase(options, async (db) => {
    const now = (await clockOf(db)).now();
    const range = previewRange({ fromMs: options.from, toMs: options.to }, now.getTime());
    const [from, to] = [new Date(range.fromMs).toISOString(), new Date(range.toMs).toISOString()];
    for (const { group, devices: named, ...selector } of await rulesToTry(db, path, options.rule, now)) {
      const own = [...named, ...(await selectedDevices(db, tidied(selector))).map(({ id }) => id)];
      const devices: DevicePreview[] = [];
      for (const id of new Set(options.device ?? own))
        devices.push(await previewOnDevice(db, group, id, range, now.getTime(), { limitMs: LIMIT_PER_DEVICE_MS }));
      previews.push({ name: group.name, from, to, notes: previewNotes(group), devices });
    }
  });
  printResult(options, previews, () => previews.map(forPeople).join('\n\n\n'));
}

export function addPreviewCommand(rules: Command): void {
  cloudCommand(rules, 'preview', 'show what rules would have done on stored history, and save nothing')
    .argument('[file]', 'as for apply')
    .option('--rule <name>', 'only this rule of the file; without a file, this saved rule')
    .option('--device <ids>', "try these, separated by commas, in place of each rule's own", listParsedBy(deviceIdSchema))
    .option(
      '--from <time>',
      "by default a week before --to. In this machine's time zone, unless it names one",
      parsedBy(timeSchema()),
    )
    .option('--to <time>', 'by default now', parsedBy(timeSchema()))
    .action(preview);
}
