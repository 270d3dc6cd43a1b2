import { type Command, Option } from 'commander';
import { OPERATIONS, type Operation, operationCommand, parseRequest } from '../../shared/diagnosis/operations.ts';
import { commandLine } from '../../shared/diagnosis/states.ts';
import { UsageError } from '../../shared/errors.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Database } from '../platform/db/database.ts';
import { keySchema, MAX_PAGE } from '../platform/paging.ts';
import { choiceSchema, requireAddable } from '../remote/diagnosis/add-found.ts';
import {
  cancelDiagnosis,
  type Diagnosis,
  listDiagnoses,
  requestDiagnosis,
  requestSchema,
  USUAL_EXPIRY,
} from '../remote/diagnosis/requests.ts';
import { withDatabase } from './database.ts';
import { actor, cloudCommand } from './options.ts';
import { addFindings, follow, type RemoteOptions } from './remote-follow.ts';

type Action = (db: Database, gateway: string, args: string[], options: RemoteOptions) => Promise<void>;

function diagnosisTable(diagnoses: Diagnosis[]): string {
  return formatTable([
    ['ID', 'TIME', 'BY', 'STATE', 'REQUEST'],
    ...diagnoses.map((one) => [one.id, one.requested_at.toISOString(), one.requested_by, one.state, commandLine(one)]),
  ]);
}

function idIn([id = '', ...more]: string[]): number {
  if (more.length > 0) throw new UsageError(`Give only a request's id, and not ${more.join(' ')}.`);
  return parsedBy(keySchema, "A request's id")(id);
}

/** What is done with earlier requests, here in the cloud. */
const ON_REQUESTS = new Map<string, [usage: string, help: string, Action]>([
  [
    'list',
    [
      'list',
      'show the recent requests',
      async (db, gateway, args, options) => {
        if (args.length > 0) throw new UsageError(`list does not take ${args.join(' ')}.`);
        const { items } = await listDiagnoses(db, gateway, { limit: MAX_PAGE });
        printResult(options, items, () => (items.length > 0 ? diagnosisTable(items) : `${gateway} has had no request lately.`));
      },
    ],
  ],
  [
    'show',
    [
      'show <id>',
      "print a request's output, and wait for the rest of it",
      (db, gateway, args, options) => follow(db, gateway, idIn(args), options, false),
    ],
  ],
  [
    'cancel',
    [
      'cancel <id>',
      'stop a request, or withdraw one that waits',
      async (db, gateway, args, options) => {
        const cancelled = await db.transaction((tx) => cancelDiagnosis(tx, gateway, idIn(args), actor()));
        printResult(options, cancelled, () => `Cancelled request ${cancelled.id}. ${cancelled.detail ?? ''}`.trim());
      },
    ],
  ],
  [
    'add',
    [
      'add <id> [name...]',
      'add to the configuration what a scan found, or only the devices named',
      async (db, gateway, args, options) => {
        const { data, error } = choiceSchema.safeParse(args.length > 1 ? { devices: args.slice(1) } : {});
        if (error) throw new UsageError(`A device's name ${error.issues[0]?.message}.`);
        const outcome = await addFindings(db, gateway, idIn(args.slice(0, 1)), options, data.devices);
        printResult(options, outcome, () => outcome.diff.trimEnd());
      },
    ],
  ],
]);

async function ask(gateway: string, name: string, given: string[], options: RemoteOptions): Promise<void> {
  const args = options.json ? [...given, '--json'] : given;
  const parsed = parseRequest(name === 'doctor' && options.bundle ? 'bundle' : name, args);
  const { operation } = parsed;
  if (options.bundle && operation !== 'bundle') throw new UsageError('--bundle is for doctor, bundle and show.');
  if (options.add && (operation !== 'scan' || 'dryRun' in parsed.options || !options.wait))
    throw new UsageError('--add is for a scan, without --dry-run or --no-wait.');
  const { data, error } = requestSchema.safeParse({ operation, arguments: args });
  if (error) throw new UsageError(`Its arguments: ${error.issues[0]?.message}`);
  await withDatabase(options, async (db) => {
    // Before the scan, which may take minutes.
    if (options.add) await requireAddable(db, gateway);
    const asked = await db.transaction((tx) =>
      requestDiagnosis(tx, gateway, { ...data, expires_in: options.expiresIn }, actor()),
    );
    if (options.wait) return follow(db, gateway, asked.id, options, true);
    printResult(
      options,
      asked,
      () => `Request ${asked.id} is queued. To see it: holdfast-cloud remote ${gateway} show ${asked.id}`,
    );
  });
}

function act(gateway: string, name: string, args: string[], options: RemoteOptions): Promise<void> {
  const action = ON_REQUESTS.get(name)?.[2];
  return action ? withDatabase(options, (db) => action(db, gateway, args, options)) : ask(gateway, name, args, options);
}

function helpOf({ args: [, name] }: Command): string {
  if (OPERATIONS.includes(name as Operation)) return `\n${operationCommand(name as Operation).helpInformation()}`;
  const rows = [
    ...OPERATIONS.map((operation) => [operation, operationCommand(operation).description()]),
    ...[...ON_REQUESTS.values()].map(([usage, help]) => [usage, help]),
  ];
  return `\nOperations (add --help to one for its options):\n${formatTable(rows).replace(/^/gm, '  ')}\n${examples(
    'holdfast-cloud remote pump-07 doctor',
    'holdfast-cloud remote pump-07 read main --trace',
    'holdfast-cloud remote pump-07 scan --bus rs485 --units 1-20 --add',
    'holdfast-cloud remote pump-07 bundle --expires-in 12h --no-wait',
  )}`;
}

export function addRemoteCommand(program: Command): void {
  const { expires_in } = requestSchema.shape;
  cloudCommand(program, 'remote', 'diagnose a gateway over its uplink, as a technician would on site')
    .argument('<gateway>')
    .argument('<operation>')
    .argument('[arguments...]', 'those of the same command at the gateway')
    .allowUnknownOption()
    .addOption(
      new Option('--expires-in <duration>', 'never start it later than this')
        .argParser(parsedBy(expires_in))
        .default(expires_in.parse(undefined), USUAL_EXPIRY),
    )
    .option('--add', 'after a scan, add what it found to the configuration')
    .option('--bundle [file]', 'with doctor, also fetch a support archive; with bundle or show, where to save it')
    .option('--no-wait', 'return once it is queued')
    .addHelpText('after', ({ command }) => helpOf(command))
    .action(act);
}
