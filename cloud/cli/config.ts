import { Argument, type Command } from 'commander';
import { InvalidFile } from '../../shared/config/yaml-file.ts';
import { UsageError } from '../../shared/errors.ts';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { printable } from '../../shared/text/printable.ts';
import { durationBetween } from '../../shared/text/units.ts';
import type { Database, Transaction } from '../platform/db/database.ts';
import { NotFound } from '../platform/errors.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { keySchema } from '../platform/paging.ts';
import type { SetResult } from '../remote/config/set.ts';
import { currentVersion, findVersion, isPending, listVersions, noteSchema, versionSchema } from '../remote/config/versions.ts';
import { describeReview, describeVersion, listedVersions, overviewNotes } from './config-text.ts';
import { whilePending, withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions, noteOlder, type PageOptions, withPaging } from './options.ts';

interface ChangeOptions extends DatabaseOptions {
  wait?: boolean;
  timeout?: number;
  note?: string;
  force?: boolean;
}

type Changes = typeof import('../remote/config/set.ts');

/** Longer than the longest trial. */
const WAIT_MS = 900_000;
const versionNumber = parsedBy(keySchema);

function withWaiting(command: Command): Command {
  return command
    .option('--wait', 'wait for the outcome; exit 0 only when the gateway runs it')
    .option('--timeout <duration>', 'wait no longer than this (default: 15m)', parsedBy(durationBetween(1000, 604_800_000)));
}

function withChangeOptions(command: Command): Command {
  return withWaiting(command)
    .option('--note <text>', 'why, for the history', parsedBy(noteSchema))
    .option('--force', 'overwrite a change that was made at the site');
}

async function outcomeOf(db: Database, id: string, { version }: SetResult, limitMs = WAIT_MS): Promise<SetResult['version']> {
  if (isPending(version))
    console.error(`Waiting for ${id} to try version ${version.version}. Interrupting this does not withdraw it.`);
  const key = await gatewayKeyOf(db, id);
  return versionSchema.parse(await whilePending(() => findVersion(db, key, version.version), isPending, limitMs));
}

function change(
  id: string,
  options: ChangeOptions,
  work: (tx: Transaction, changes: Changes) => Promise<SetResult>,
): Promise<void> {
  return withDatabase(options, async (db) => {
    const changes = await import('../remote/config/set.ts');
    const result = await db.transaction((tx) => work(tx, changes));
    if (!options.json && result.diff) console.log(printable(result.diff.trimEnd()));
    const waits = options.wait || options.timeout !== undefined;
    const version = waits ? await outcomeOf(db, id, result, options.timeout) : result.version;
    printResult(options, { ...result, version }, () => `${result.changed ? '' : 'Nothing changes. '}${describeVersion(version)}`);
    if (waits && version.ran_at === null) process.exitCode = 1;
  });
}

async function set(id: string, path: string, options: ChangeOptions & { dryRun?: boolean }): Promise<void> {
  const { seenVersion, shownFrom = id, ...proposal } = (await import('./site-file.ts')).readSiteFile(path, id);
  // Sites are alike, so another's file would pass its trial, and give wrong values under its ratios and units.
  if (shownFrom !== id)
    throw new UsageError(
      printable(
        `${proposal.name} was shown from ${shownFrom}, not ${id}. To copy it on purpose, delete its "# Shown from" line.`,
      ),
    );
  // A file may be set again and again, so the version that it was shown from acknowledges an edit, and never forbids anything.
  const basedOnIn = async (tx: Transaction): Promise<number | undefined> =>
    (await currentVersion(tx, await gatewayKeyOf(tx, id)))?.version === seenVersion ? seenVersion : undefined;
  const { note, force } = options;
  if (!options.dryRun)
    return change(id, options, async (tx, { setVersion }) =>
      setVersion(tx, id, { ...proposal, basedOn: await basedOnIn(tx), author: actor(), note, force }),
    );
  const { reviewDocument, reviewSchema } = await import('../remote/config/review.ts');
  const review = await withDatabase(options, (db) =>
    db.transaction(async (tx) => reviewSchema.parse(await reviewDocument(tx, id, { ...proposal, basedOn: await basedOnIn(tx) }))),
  );
  if (options.json || review.problems.length === 0) printResult(options, review, describeReview);
  if (review.problems.length > 0) throw new InvalidFile(review.problems);
  if (review.obstacle || (review.changed && review.conflict && !force)) process.exitCode = 1;
}

async function show(id: string, version: number | undefined, options: DatabaseOptions & { profile?: string }): Promise<void> {
  const [{ configOverview, wholeVersionSchema }, { shownFrom }] = await Promise.all([
    import('../remote/config/overview.ts'),
    import('./site-file.ts'),
  ]);
  await withDatabase(options, async (db) => {
    const key = await gatewayKeyOf(db, id);
    const overview = await configOverview(db, key);
    const shown = version ? wholeVersionSchema.parse(await findVersion(db, key, version)) : overview.current;
    if (options.json) return printResult(options, version ? shown : overview, String);
    if (!shown)
      throw new NotFound(`There is no copy of ${id}'s configuration: ${overview.obstacle ?? 'it has not reported one yet'}.`);
    const { text, profiles } = shown;
    const names = Object.keys(profiles).join(', ');
    if (options.profile && !Object.hasOwn(profiles, options.profile))
      throw new UsageError(printable(`Version ${shown.version} has no such custom profile. It has ${names || 'none'}.`));
    const output = options.profile
      ? (profiles[options.profile] ?? '')
      : `${text.replace(/\n?$/, '\n')}${shownFrom(id, shown.version)}\n`;
    process.stdout.write(process.stdout.isTTY ? printable(output) : output);
    const notes = version ? [describeVersion(shown)] : overviewNotes(id, overview);
    if (names && !options.profile) notes.push(printable(`Custom profiles, which --profile NAME shows: ${names}`));
    console.error(notes.join('\n'));
  });
}

async function diff(id: string, first: number | undefined, second: number | undefined, options: DatabaseOptions): Promise<void> {
  const { compareVersion } = await import('../remote/config/overview.ts');
  const compared = await withDatabase(options, async (db) => {
    const key = await gatewayKeyOf(db, id);
    const version = second ?? first ?? (await currentVersion(db, key))?.version ?? 1;
    return compareVersion(db, key, version, second && first);
  });
  printResult(options, compared, () => printable(compared.diff.trimEnd()) || 'There is no difference.');
}

export function addConfigCommand(program: Command): void {
  const config = program
    .command('config')
    .description("see and change a gateway's buses, devices and rules from here")
    .addHelpText(
      'after',
      examples(
        'holdfast-cloud config show pump-07 > pump-07.yaml',
        'holdfast-cloud config set pump-07 pump-07.yaml --dry-run',
        'holdfast-cloud config set pump-07 pump-07.yaml --note "Add the flow meter" --wait',
        'holdfast-cloud config rollback pump-07 --wait',
      ),
    );
  const ofGateway = (name: string, description: string): Command =>
    cloudCommand(config, name, description).argument('<gateway>', 'its id', parsedBy(gatewayIdSchema));
  ofGateway('show', 'print its configuration, and say where it stands')
    .argument('[version]', 'another than the current one', versionNumber)
    .option('--profile <name>', 'print this custom profile instead')
    .action(show);
  withChangeOptions(ofGateway('set', 'give it a new version, which it tries and keeps or undoes'))
    .argument('<file>', 'YAML with buses, devices, rules and so on, or - for standard input. Custom profiles are read beside it')
    .option('--dry-run', 'check it and show the difference, and change nothing')
    .action(set);
  withPaging(ofGateway('history', 'show its versions, newest first, with their authors and outcomes')).action(
    async (id: string, options: DatabaseOptions & PageOptions) => {
      const page = { ...options, cursor: options.before };
      const { items, next } = await withDatabase(options, async (db) => listVersions(db, await gatewayKeyOf(db, id), page));
      printResult(options, items, listedVersions);
      noteOlder(next);
    },
  );
  ofGateway('diff', 'show what a version changed, or how two differ')
    .argument('[version]', 'by default, the current one', versionNumber)
    .argument('[other]', 'show the way from the first to this one', versionNumber)
    .action(diff);
  withChangeOptions(ofGateway('rollback', 'set an earlier version again'))
    .argument('[version]', 'by default, the one that ran before the current one', versionNumber)
    .action((id: string, version: number | undefined, options: ChangeOptions) =>
      change(id, options, (tx, { rollBack }) =>
        rollBack(tx, id, { version, note: options.note, force: options.force, author: actor() }),
      ),
    );
  withWaiting(ofGateway('use', "settle a conflict with an edit of the gateway's file"))
    .addArgument(
      new Argument('<which>', 'cloud keeps what the gateway runs; file puts the edit in force').choices(['cloud', 'file']),
    )
    .action((id: string, keep: 'cloud' | 'file', options: ChangeOptions) =>
      change(id, options, (tx, { settleConflict }) => settleConflict(tx, id, keep, actor())),
    );
}
