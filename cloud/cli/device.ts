import { type Command, Option } from 'commander';
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { deviceIdSchema, gatewayIdSchema } from '../../shared/ids.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { ratioSchema } from '../../shared/records/layout.ts';
import { timeSchema } from '../../shared/text/time.ts';
import type { Database } from '../platform/db/database.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import type { Paged } from '../platform/paging.ts';
import { type DeviceFilter, type ListedDevice, listDevices, readDetail } from '../registry/detail.ts';
import { DEVICE_FIELDS, type DeviceChange, type DeviceFields, ratiosSet } from '../registry/device-change.ts';
import { withStates } from '../registry/device-state.ts';
import { changeDevice, moveDevice, previewRatioEdit, removeDevice, restoreDevice } from '../registry/devices.ts';
import { type RatioEffect, type RatioKind, ratioKindSchema } from '../registry/ratio-timeline.ts';
import { listRatios } from '../registry/ratios.ts';
import { clockOf, withDatabase } from './database.ts';
import { addLiveCommand } from './device-live.ts';
import { describeDevice, listedDevices } from './device-text.ts';
import { actor, cloudCommand, type DatabaseOptions, type RedisOptions, redisOption } from './options.ts';
import { describeEffects } from './ratio-text.ts';

type ChangeOptions = DatabaseOptions & RedisOptions & { dryRun?: boolean };
type EntryOptions = ChangeOptions & { kind: RatioKind; from: number; ratio?: number; newFrom?: number; replaceLater?: boolean };
type SetOptions = ChangeOptions & { ctRatio?: number; vtRatio?: number; from?: number; replaceLater?: boolean } & Record<
    string,
    unknown
  >;

const LIST_PAGE = 5000;
const REPLACE_LATER = ['--replace-later', 'drop the ratios that start after it'] as const;
const DRY_RUN = ['--dry-run', 'show the ratio over time, before and after, and change nothing'] as const;
const deviceId = parsedBy(deviceIdSchema);
const gatewayId = parsedBy(gatewayIdSchema);
const time = parsedBy(timeSchema());
const ratio = parsedBy(z.coerce.number('must be a number: 200 for a 1000/5 A transformer').pipe(ratioSchema));

const FIELD_HELP: Record<keyof DeviceFields, string> = {
  status: 'active, or inactive to park its records',
  project_id: 'your own grouping; empty text clears this and the next four',
  device_type: "default: the profile in the gateway's file",
  firmware: 'for your records',
  iccid: 'for your records',
  imei: 'for your records',
  stream_buffer_ttl_sec: 'life of its latest values in Redis',
  max_payload_bytes: 'largest batch; a gateway is told the smallest among its devices',
  duplicate_window_sec: 'a resend within this counts as a retry, and later as a replay',
  default_timeout_ms: 'how long a command may take',
  max_retry: 'how often a command is tried again',
  publish: '32 bits, such as 0xFFFFFFFE; a rule whose publish_bit is clear notifies nobody',
};

function fieldOption(name: keyof DeviceFields): Option {
  const schema: z.ZodType = DEVICE_FIELDS[name];
  const isNumber = schema instanceof z.ZodNumber;
  const option = new Option(`--${name.replaceAll('_', '-')} <${isNumber ? 'n' : 'text'}>`, FIELD_HELP[name]);
  return option.argParser((text) => ({
    value: parsedBy(schema)((text.trim() === '' ? null : isNumber ? Number(text) : text) as string),
  }));
}

async function printDevice(db: Database, id: string, options: DatabaseOptions, effects: RatioEffect[] = []): Promise<void> {
  const { listParked } = await import('../registry/parked.ts');
  const [detail] = await withStates(db, [await readDetail(db, id)], () => id);
  const { textsOfDevices } = await import('../history/queries/texts.ts');
  const { recordingOf } = await import('../history/queries/recording.ts');
  const texts = (await textsOfDevices(db, [id])).get(id);
  const shown = {
    ...(detail as ListedDevice),
    texts,
    recording: await recordingOf(db, id),
    ratios: await listRatios(db, id),
    parked: await listParked(db, { device: id }),
  };
  if (effects.length === 0) return printResult(options, shown, describeDevice);
  printResult(options, { ...shown, effects }, () => `${describeDevice(shown)}\n\n${describeEffects(effects)}`);
}

/** A running `serve` would invalidate the key a moment later. This way it is gone when the command returns. */
async function change<T>(
  id: string,
  options: ChangeOptions,
  work: (db: Database) => Promise<T>,
  print = (db: Database, _: T): unknown => printDevice(db, id, options),
): Promise<void> {
  const { redisUrl } = options;
  await withDatabase(options, async (db) => {
    const result = await work(db);
    if (redisUrl) await (await import('../cache/invalidate-once.ts')).invalidateOnce(redisUrl, id);
    await print(db, result);
  });
}

async function changeOrPreview(id: string, options: ChangeOptions, wanted: DeviceChange): Promise<void> {
  if (!options.dryRun) {
    const work = async (db: Database): Promise<RatioEffect[]> => changeDevice(db, id, wanted, await clockOf(db), actor());
    return change(id, options, work, (db, effects) => printDevice(db, id, options, effects));
  }
  const { ratios = [] } = wanted;
  if (ratios.length === 0) throw new UsageError('--dry-run shows what a ratio would do. Give the CT or VT ratio too.');
  const effects = await withDatabase(options, async (db) => {
    const clock = await clockOf(db);
    return Promise.all(ratios.map((edit) => previewRatioEdit(db, id, edit, clock)));
  });
  printResult(options, { effects }, () => `${describeEffects(effects)}\n\nThis was a dry run: nothing was changed.`);
}

async function allDevices(db: Database, filter: DeviceFilter): Promise<ListedDevice[]> {
  if (filter.gateway) await gatewayKeyOf(db, filter.gateway);
  const all: ListedDevice[] = [];
  for (let cursor: string | null = ''; cursor !== null; ) {
    const { items, next }: Paged<ListedDevice, string> = await listDevices(db, { ...filter, cursor, limit: LIST_PAGE });
    all.push(...items);
    cursor = next;
  }
  return all;
}

function changeCommand(parent: Command, name: string, description: string): Command {
  return cloudCommand(parent, name, description).argument('<id>', "the device's id", deviceId).addOption(redisOption());
}

function addSetCommand(device: Command): void {
  const command = changeCommand(device, 'set', 'change its ratios, status, labels or policies')
    .option('--ct-ratio <n>', 'current transformer ratio', ratio)
    .option('--vt-ratio <n>', 'voltage transformer ratio', ratio)
    .option('--from <time>', 'when the ratio starts to hold; it holds until the next one set (default: now)', time)
    .option(...REPLACE_LATER)
    .option(...DRY_RUN);
  const fieldOptions = (Object.keys(FIELD_HELP) as (keyof DeviceFields)[]).map((name) => ({ name, option: fieldOption(name) }));
  for (const { option } of fieldOptions) command.addOption(option);
  command.action((id: string, options: SetOptions) => {
    const { ctRatio, vtRatio, from: fromMs, replaceLater } = options;
    // Values are wrapped, since commander turns a null into empty text.
    const given = fieldOptions.map(({ name, option }) => [
      name,
      (options[option.attributeName()] as { value: unknown } | undefined)?.value,
    ]);
    const ratios = ratiosSet({ ct: ctRatio, vt: vtRatio }, { fromMs, replaceLater });
    return changeOrPreview(id, options, { fields: Object.fromEntries(given), ratios });
  });
}

function addEntryCommands(device: Command): void {
  const entryCommand = (name: string, description: string): Command =>
    changeCommand(device, name, description)
      .option('--kind <kind>', 'ct or vt', parsedBy(ratioKindSchema), 'ct')
      .requiredOption('--from <time>', 'its start, as `device show` prints it', time)
      .option(...DRY_RUN);
  const edit = (id: string, options: EntryOptions): Promise<void> => {
    const { kind, ratio, from: replacesMs, newFrom: fromMs, replaceLater } = options;
    return changeOrPreview(id, options, { ratios: [{ kind, ratio, replacesMs, fromMs, replaceLater }] });
  };
  entryCommand('edit-ratio', 'correct a ratio that was set, or its start')
    .requiredOption('--ratio <n>', 'what it should be', ratio)
    .option('--new-from <time>', 'when it should start (default: as it is)', time)
    .option(...REPLACE_LATER)
    .action(edit);
  entryCommand('unset-ratio', 'take back a ratio, so that the one before it holds again').action(edit);
}

export function addDeviceCommand(program: Command): void {
  const device = program
    .command('device')
    .description('see and change devices; each registers itself with its first record')
    .addHelpText(
      'after',
      examples(
        'holdfast-cloud device list --gateway pump-07',
        'holdfast-cloud device set pump-07.main --ct-ratio 200 --from "2027-01-31 14:00" --dry-run',
        'holdfast-cloud device set pump-07.main --status inactive',
        'holdfast-cloud device move 02O0000C49DFA70 pump-08',
      ),
    );
  cloudCommand(device, 'list', 'show devices and their warnings')
    .option('--gateway <id>', 'only those of this gateway', gatewayId)
    .option('--project <id>', 'only those of this project')
    .option('--removed', 'the removed devices instead')
    .action(async (options: DatabaseOptions & DeviceFilter) => {
      printResult(options, await withDatabase(options, (db) => allDevices(db, options)), listedDevices);
    });
  cloudCommand(device, 'show', 'show its detail, its ratios over time and its parked records')
    .argument('<id>', "the device's id", deviceId)
    .action((id: string, options: DatabaseOptions) => withDatabase(options, (db) => printDevice(db, id, options)));
  addSetCommand(device);
  addEntryCommands(device);
  addLiveCommand(device);
  changeCommand(device, 'move', 'give it, with its history, to another gateway')
    .argument('<gateway>', 'the gateway that reads it now', gatewayId)
    .action((id: string, gateway: string, options: ChangeOptions) =>
      change(id, options, (db) => moveDevice(db, id, gateway, actor())),
    );
  changeCommand(device, 'remove', 'remove it; its history stays and new records are parked').action(
    (id: string, options: ChangeOptions) => {
      const text = `Removed ${id}. To bring it back: holdfast-cloud device restore ${id}`;
      return change(
        id,
        options,
        (db) => removeDevice(db, id, actor()),
        () => printResult(options, { id, removed: true }, () => text),
      );
    },
  );
  changeCommand(device, 'restore', 'bring a removed device back').action((id: string, options: ChangeOptions) =>
    change(id, options, (db) => restoreDevice(db, id, actor())),
  );
}
