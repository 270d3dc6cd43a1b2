import { createReadStream, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Command, Option } from 'commander';
import { UsageError } from '../../shared/errors.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { readUserBytes } from '../../shared/process/user-file.ts';
import { fingerprintSchema, releaseVersionSchema, TRIAL_SECONDS } from '../../shared/release/manifest.ts';
import { formatTable } from '../../shared/text/table.ts';
import { durationBetween, formatSize } from '../../shared/text/units.ts';
import { environment } from '../config.ts';
import { type GatewayBuild, gatewayBuilds } from '../remote/releases/builds.ts';
import type { Release } from '../remote/releases/releases.ts';
import { describeKeys } from '../remote/releases/words.ts';
import { withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions, listParsedBy } from './options.ts';
import { type RolloutOptions, reportRollout, rolloutRequestOf, withRolloutOptions } from './rollout.ts';
import { describePlan, describeRollout } from './rollout-text.ts';

interface SignOptions {
  key: string;
  out?: string;
  downgradeFrom?: string[];
  trust?: string[];
  distrust?: string[];
  trial: number;
  json?: boolean;
}

const PASSPHRASE_VARIABLE = 'HOLDFAST_KEY_PASSPHRASE';

const loadReleases = (): Promise<typeof import('../remote/releases/releases.ts')> => import('../remote/releases/releases.ts');
const loadRolling = (): Promise<typeof import('../remote/releases/roll.ts')> => import('../remote/releases/roll.ts');

function releaseTable(releases: Release[]): string {
  if (releases.length === 0) return 'There are no releases. To add one: holdfast-cloud release add';
  return formatTable([
    ['RELEASE', 'FOR', 'SIZE', 'KEY', 'MAY REPLACE', 'ADDED', 'BY'],
    ...releases.map((release) => [
      ...[release.version, release.architecture, formatSize(release.bytes), describeKeys(release)],
      ...[['older versions', ...release.downgrade_from].join(', '), release.added_at.toISOString(), release.added_by],
    ]),
  ]);
}

function buildTable(builds: GatewayBuild[]): string {
  return formatTable([
    ['GATEWAY', 'RUNS', 'ON', 'LAST UPDATE', 'DETAIL'],
    ...builds.map(({ gateway, version, architecture, obstacle, last_update: last }) => [
      ...[gateway, version, architecture],
      ...[last && `${last.version} ${last.state}`, obstacle ?? last?.detail],
    ]),
  ]);
}

async function sign(deb: string, options: SignOptions): Promise<void> {
  const { privateKeyIn, signDeb } = await import('../remote/releases/sign.ts');
  const key = privateKeyIn(readUserBytes(options.key), environment()[PASSPHRASE_VARIABLE], PASSPHRASE_VARIABLE);
  const { givenPublicKey, pemOf } = await import('../../shared/release/signature.ts');
  const { manifest, file } = signDeb(deb, key, {
    downgrade_from: options.downgradeFrom ?? [],
    trial_seconds: Math.round(options.trial / 1000),
    trust: (options.trust ?? []).map((path) => pemOf(givenPublicKey(readUserBytes(path)))),
    distrust: options.distrust ?? [],
  });
  const { version, architecture } = manifest;
  const path = options.out ?? join(dirname(deb), `holdfast_${version}_${architecture}.release`);
  writeFileSync(path, file);
  const result = { file: path, version, architecture, ...(await loadReleases()).termsOf(manifest) };
  printResult(options, result, () => `Signed with the key ${describeKeys(result)}. Next: holdfast-cloud release add ${path}`);
}

async function add(path: string, options: DatabaseOptions): Promise<void> {
  if (path !== '-' && !statSync(path, { throwIfNoEntry: false })?.isFile()) throw new UsageError(`There is no file ${path}.`);
  const { addRelease } = await loadReleases();
  const release = await withDatabase(options, (db) =>
    addRelease(db, path === '-' ? process.stdin : createReadStream(path), actor()),
  );
  printResult(
    options,
    release,
    () => `${releaseTable([release])}\n\nNext: holdfast-cloud release roll ${release.version} --tag TAG`,
  );
}

async function list(options: DatabaseOptions): Promise<void> {
  const { listReleases } = await loadReleases();
  const result = await withDatabase(options, async (db) => ({
    releases: await listReleases(db),
    gateways: await gatewayBuilds(db),
  }));
  printResult(options, result, ({ releases, gateways }) =>
    [releaseTable(releases), gateways.length > 0 && buildTable(gateways)].filter(Boolean).join('\n\n'),
  );
}

function roll(version: string, options: RolloutOptions): Promise<void> {
  return withDatabase(options, async (db) => {
    const { plan, rollout } = await (await loadRolling()).rollRelease(db, version, rolloutRequestOf(options), actor());
    if (rollout) await reportRollout(db, rollout, options);
    else printResult(options, plan, describePlan);
  });
}

async function halt(version: string, options: DatabaseOptions): Promise<void> {
  const rollouts = await withDatabase(options, async (db) => (await loadRolling()).haltRelease(db, version, actor()));
  printResult(options, rollouts, () => rollouts.map(describeRollout).join('\n\n'));
}

async function remove(version: string, options: DatabaseOptions): Promise<void> {
  await withDatabase(options, async (db) => (await loadReleases()).removeRelease(db, version, actor()));
  printResult(options, { version, removed: true }, () => `Removed release ${version}.`);
}

export function addReleaseCommand(program: Command): void {
  const release = program
    .command('release')
    .description('sign new versions of the gateway, and roll them out')
    .addHelpText(
      'after',
      examples(
        'holdfast-cloud release sign build/holdfast_0.2.0-1_arm64.deb --key release.key',
        'holdfast-cloud release add build/holdfast_0.2.0-1_arm64.release',
        'holdfast-cloud release roll 0.2.0-1 --tag north --wait',
      ),
    );
  const ofRelease = (name: string, description: string): Command =>
    cloudCommand(release, name, description).argument('<version>', 'as `list` shows it', parsedBy(releaseVersionSchema));
  release
    .command('sign')
    .description('make a release file from a .deb. Run it on your own machine: it needs no database')
    .argument('<deb>', 'from `npm run deb`')
    .requiredOption('--key <file>', `an Ed25519 private key in PEM; its passphrase, if any, goes in ${PASSPHRASE_VARIABLE}`)
    .option('--downgrade-from <versions...>', 'let it replace these newer versions', listParsedBy(releaseVersionSchema))
    .option('--trust <files...>', 'have gateways trust these public keys too, once they have confirmed it')
    .option('--distrust <fingerprints...>', 'and no longer these', listParsedBy(fingerprintSchema))
    .addOption(
      new Option('--trial <duration>', 'a gateway goes back unless it measures and reaches the cloud within this')
        .argParser(parsedBy(durationBetween(TRIAL_SECONDS.least * 1000, TRIAL_SECONDS.most * 1000)))
        .default(TRIAL_SECONDS.usual * 1000, '10m'),
    )
    .option('--out <file>', 'where to write it (default: beside the .deb)')
    .option('--json', 'print JSON')
    .action(sign);
  cloudCommand(release, 'add', 'store a signed release').argument('<file>', 'from `sign`, or - for standard input').action(add);
  cloudCommand(release, 'list', 'show the releases, and what each gateway runs').action(list);
  withRolloutOptions(ofRelease('roll', 'have gateways install it, in stages')).action(roll);
  ofRelease('halt', 'halt its rollouts; gateways that have begun its trial go on').action(halt);
  ofRelease('remove', 'remove it from the cloud; gateways that run it keep it').action(remove);
}
