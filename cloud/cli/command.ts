import { type Command, Option } from 'commander';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { formatTable } from '../../shared/text/table.ts';
import { declaredCommands, findRun, listRuns, type Run, requestCommand, requestSchema } from '../commands/commands.ts';
import { clockOf, whilePending, withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions } from './options.ts';

interface CommandOptions extends DatabaseOptions {
  expiresIn: number;
  id?: string;
  wait: boolean;
}

const RECENT = 20;
/** For the result of a write that began just before its expiry. */
const RESULT_WAIT_MS = 5000;

function runTable(runs: Run[]): string {
  return formatTable([
    ['ID', 'TIME', 'COMMAND', 'BY', 'OUTCOME', 'DETAIL'],
    ...runs.map(({ id, finished_at, requested_at, name, requested_by, alarm_name, source, outcome, detail }) => [
      id,
      (finished_at ?? requested_at)?.toISOString(),
      name,
      requested_by ?? alarm_name ?? source,
      outcome,
      detail,
    ]),
  ]);
}

async function show(device: string, options: DatabaseOptions): Promise<void> {
  const [commands, { items }] = await withDatabase(
    options,
    async (db) =>
      [await declaredCommands(db, device), await listRuns(db, device, { limit: RECENT }, (await clockOf(db)).now())] as const,
  );
  const declared = `Commands of ${device}: ${commands.map(({ name }) => name).join(', ') || "none. They are declared in its gateway's file"}`;
  printResult(options, { commands, results: items }, () => (items.length > 0 ? `${declared}\n\n${runTable(items)}` : declared));
}

async function run(device: string, name: string, options: CommandOptions): Promise<void> {
  const { expiresIn, id } = options;
  const result = await withDatabase(options, async (db) => {
    const clock = await clockOf(db);
    const asked = await requestCommand(db, { device, name, id, by: actor(), expiresInMs: expiresIn }, clock.now());
    if (!options.wait) return asked;
    console.error(`Waiting for command ${asked.id}. Interrupting this does not withdraw it.`);
    const isOpen = ({ outcome, finished_at }: Run): boolean => outcome !== 'expired' && finished_at === null;
    return whilePending(() => findRun(db, device, asked.id, clock.now()), isOpen, expiresIn + RESULT_WAIT_MS);
  });
  printResult(options, result, () => runTable([result]));
  if (result.outcome !== 'done' && (options.wait || result.outcome !== 'pending')) process.exitCode = 1;
}

export function addDeviceCommandCommand(program: Command): void {
  const { name, expires_in, id } = requestSchema.shape;
  cloudCommand(program, 'command', "run a write that a gateway's file declares, or list them and their results")
    .argument('<device>', 'its fleet-wide id')
    .argument('[name]', 'the command. Without it, nothing is run', parsedBy(name))
    .addOption(
      new Option('--expires-in <duration>', 'never run it later than this')
        .argParser(parsedBy(expires_in))
        .default(expires_in.parse(undefined), '60s'),
    )
    .option('--id <id>', 'your own id, which makes it safe to repeat this request', parsedBy(id))
    .option('--no-wait', 'return once it is queued')
    .addHelpText(
      'after',
      examples('holdfast-cloud command pump-07.pump', 'holdfast-cloud command pump-07.pump stop-pump --expires-in 10m'),
    )
    .action((device: string, name: string | undefined, options: CommandOptions) =>
      name === undefined ? show(device, options) : run(device, name, options),
    );
}
