import type { Command } from 'commander';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { formatTable } from '../../shared/text/table.ts';
import { keySchema } from '../platform/paging.ts';
import type { TemplateDetail } from '../remote/templates/detail.ts';
import { type Applied, templateNameSchema } from '../remote/templates/request.ts';
import type { Revision } from '../remote/templates/store.ts';
import { problemLines, sharedDiffs } from '../remote/templates/words.ts';
import { withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions } from './options.ts';
import { type RolloutOptions, reportRollout, rolloutRequestOf, withRolloutOptions } from './rollout.ts';
import { describePlan } from './rollout-text.ts';

interface ShowOptions extends DatabaseOptions {
  revision?: number;
}

interface ApplyOptions extends RolloutOptions, ShowOptions {
  values?: string;
  force?: boolean;
  skipInvalid?: boolean;
}

/** A gateway wrote some of it. */
const printable = (text: string): string => text.replace(/(?![\t\n])\p{Cc}/gu, ' ');

function describeDryRun({ sites, plan, refusal }: Applied): string {
  const diffs = sharedDiffs(sites).map(({ gateways, text }) => `At ${gateways.join(', ')}:\n${text.trimEnd()}`);
  const verdict = refusal ? `${refusal} So it would not start.` : 'This was a dry run: nothing was changed.';
  return printable([...diffs, describePlan(plan), problemLines(sites).join('\n'), verdict].filter(Boolean).join('\n\n'));
}

async function apply(name: string, path: string | undefined, options: ApplyOptions): Promise<void> {
  const { applyTemplate } = await import('../remote/templates/apply.ts');
  const { values, revision, force = false, skipInvalid: skip_invalid = false } = options;
  const [text, values_csv] = [path, values].map((file) => (file === undefined ? undefined : readUserFile(file)));
  const request = { ...rolloutRequestOf(options), text, values_csv, revision, force, skip_invalid };
  const { readProfileBeside } = await import('./site-file.ts');
  const files = { textName: path, valuesName: values, readProfile: path ? readProfileBeside.bind(null, path) : undefined };
  await withDatabase(options, async (db) => {
    const applied = await applyTemplate(db, name, request, actor(), files);
    for (const warning of applied.warnings) console.error(printable(warning));
    if (applied.rollout) return reportRollout(db, applied.rollout, options);
    printResult(options, applied, describeDryRun);
    if (applied.refusal) process.exitCode = 2;
  });
}

function listedRevisions(revisions: Revision[]): string {
  if (revisions.length === 0)
    return 'There are no site templates. To add one: holdfast-cloud site-template apply NAME FILE --tag TAG';
  return formatTable([
    ['NAME', 'REVISION', 'TAGS', 'SAVED', 'BY'],
    ...revisions.map((one) => [
      one.name,
      one.revision,
      one.tags.join(', ') || null,
      one.created_at.toISOString(),
      one.created_by,
    ]),
  ]);
}

function listedSites(sites: TemplateDetail['sites']): string {
  const rows = sites.map(({ gateway, revision, state }) => [gateway, revision, state.replace('_', ' ')]);
  return formatTable([['GATEWAY', 'REVISION', 'STATE'], ...rows]);
}

async function detailOf(name: string, options: ShowOptions): Promise<TemplateDetail> {
  const { templateDetail } = await import('../remote/templates/detail.ts');
  return withDatabase(options, (db) => templateDetail(db, name, options.revision));
}

export function addSiteTemplateCommand(program: Command): void {
  const parent = program
    .command('site-template')
    .description("configure many gateways from one file and each site's values")
    .addHelpText(
      'after',
      examples(
        'holdfast-cloud site-template apply pumps pumps.yaml --values sites.csv --tag pumps --dry-run',
        'holdfast-cloud site-template show pumps > pumps.yaml',
        'holdfast-cloud site-template apply pumps pumps.yaml --wait',
        'holdfast-cloud site-template apply pumps --revision 3',
      ),
    );
  const named = (name: string, description: string): Command =>
    cloudCommand(parent, name, description).argument('<name>', "the template's name", parsedBy(templateNameSchema));
  const ofRevision = (name: string, description: string): Command =>
    named(name, description).option('--revision <number>', 'an earlier revision, with its values', parsedBy(keySchema));

  withRolloutOptions(ofRevision('apply', 'save it and roll it out in stages, by default to the tags that it last went to'))
    .argument('[file]', 'a site configuration with {{placeholders}} (default: the one that is stored)')
    .option('--values <file>', 'CSV with a column "gateway" and one for each placeholder; other stored values stay')
    .option('--force', 'overwrite what was changed at a site apart from the template')
    .option('--skip-invalid', 'leave out the sites at which it is not valid, which otherwise stop it all')
    .action(apply);
  cloudCommand(parent, 'list', 'show every site template').action(async (options: DatabaseOptions) => {
    const { listTemplates } = await import('../remote/templates/store.ts');
    printResult(options, await withDatabase(options, listTemplates), listedRevisions);
  });
  ofRevision('show', 'print its text').action(async (name: string, options: ShowOptions) =>
    printResult(options, await detailOf(name, options), ({ text }) => printable(text).replace(/\n$/, '')),
  );
  ofRevision('values', "print its sites' values as CSV").action(async (name: string, options: ShowOptions) => {
    const { values, values_csv } = await detailOf(name, options);
    // Excel reads a file as UTF-8 only if it starts with a byte order mark.
    printResult(options, values, () => `${/\P{ASCII}/u.test(values_csv) ? '\uFEFF' : ''}${values_csv.trimEnd()}`);
  });
  named('sites', 'show which revision each gateway runs, and which were changed since').action(
    async (name: string, options: DatabaseOptions) => printResult(options, (await detailOf(name, options)).sites, listedSites),
  );
  named('history', 'show its revisions').action(async (name: string, options: DatabaseOptions) =>
    printResult(options, (await detailOf(name, options)).revisions, listedRevisions),
  );
  named('remove', 'forget it; its gateways keep their configurations').action(async (name: string, options: DatabaseOptions) => {
    const { removeTemplate } = await import('../remote/templates/store.ts');
    await withDatabase(options, (db) => db.transaction((tx) => removeTemplate(tx, name, actor())));
    printResult(options, { name, removed: true }, () => `Removed ${name}. Its gateways keep their configurations.`);
  });
}
