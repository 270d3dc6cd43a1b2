import { type Command, Option } from 'commander';
import * as z from 'zod';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import type { Database, Transaction } from '../platform/db/database.ts';
import { keySchema } from '../platform/paging.ts';
import { tagSchema } from '../platform/tags.ts';
import type { RolloutRequest } from '../remote/rollouts/plan.ts';
import { paceSchema } from '../remote/rollouts/stages.ts';
import { listRollouts, type RolloutDetail, rolloutDetail } from '../remote/rollouts/status.ts';
import { DEFAULT_STAGES, describeCounts, describeProgress } from '../remote/rollouts/words.ts';
import { whilePending, withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions, listParsedBy, noteOlder, type PageOptions, withPaging } from './options.ts';
import { describeRollout, listedRollouts } from './rollout-text.ts';

interface WaitOptions extends DatabaseOptions {
  wait?: boolean;
}

export interface RolloutOptions extends WaitOptions {
  tag?: string[];
  gateway?: string[];
  stages: string;
  maxFailures: number;
  dryRun?: boolean;
}

const waitOption = (): Option =>
  new Option('--wait', 'follow it until it halts, or only gateways that are not online are left; exit 0 only if all have it');

/** For a command that starts a rollout. */
export function withRolloutOptions(command: Command): Command {
  const count = z
    .string()
    .regex(/^\d+$/, 'must be a whole number')
    .transform(Number)
    .pipe(paceSchema.shape.max_failures.unwrap());
  return command
    .option('--tag <tags...>', 'the gateways that have any of these tags', listParsedBy(tagSchema))
    .option('--gateway <ids...>', 'these gateways', listParsedBy(gatewayIdSchema))
    .option(
      '--stages <list>',
      'how many have it by the end of each stage, before the rest',
      parsedBy(paceSchema.shape.stages),
      DEFAULT_STAGES,
    )
    .option('--max-failures <count>', 'halt when more gateways than this have failed', parsedBy(count), 0)
    .option('--dry-run', 'show what would happen, and change nothing')
    .addOption(waitOption());
}

export function rolloutRequestOf({
  tag = [],
  gateway = [],
  stages,
  maxFailures,
  dryRun = false,
}: RolloutOptions): RolloutRequest {
  return { tags: tag, gateways: gateway, stages, max_failures: maxFailures, dry_run: dryRun };
}

function follow(db: Database, id: number): Promise<RolloutDetail> {
  console.error(`Following rollout ${id}. Interrupting this does not halt it: holdfast-cloud rollout halt ${id} does.`);
  let said = '';
  const isRunning = (rollout: RolloutDetail): boolean => {
    const line = `${describeProgress(rollout)}: ${describeCounts(rollout)}`;
    if (rollout.state === 'running' && line !== said) console.error(line);
    said = line;
    return rollout.state === 'running';
  };
  return whilePending(() => rolloutDetail(db, id), isRunning, Infinity);
}

/** Prints a rollout, after following it if `--wait` was given. */
export async function reportRollout(db: Database, started: RolloutDetail, options: WaitOptions): Promise<void> {
  const rollout = options.wait ? await follow(db, started.id) : started;
  printResult(options, rollout, describeRollout);
  if (options.wait && rollout.counts.succeeded + rollout.counts.unchanged < rollout.targets.length) process.exitCode = 1;
}

type Changes = typeof import('../remote/rollouts/rollouts.ts');

function change(options: WaitOptions, work: (tx: Transaction, changes: Changes) => Promise<RolloutDetail>): Promise<void> {
  return withDatabase(options, async (db) => {
    const changes = await import('../remote/rollouts/rollouts.ts');
    await reportRollout(db, await db.transaction((tx) => work(tx, changes)), options);
  });
}

export function addRolloutCommand(program: Command): void {
  const rollout = program
    .command('rollout')
    .description('follow, halt and resume the staged rollouts of templates and releases')
    .addHelpText(
      'after',
      examples(
        'holdfast-cloud rollout list',
        'holdfast-cloud rollout show 12 --wait',
        'holdfast-cloud rollout halt 12',
        'holdfast-cloud rollout resume 12 --retry',
      ),
    );
  const ofRollout = (name: string, description: string): Command =>
    cloudCommand(rollout, name, description).argument('<id>', 'its number', parsedBy(keySchema));
  withPaging(cloudCommand(rollout, 'list', 'show rollouts, newest first'))
    .option('--gateway <id>', 'only those that include this gateway', parsedBy(gatewayIdSchema))
    .action(async (options: DatabaseOptions & PageOptions & { gateway?: string }) => {
      const { items, next } = await withDatabase(options, (db) => listRollouts(db, { ...options, cursor: options.before }));
      printResult(options, items, listedRollouts);
      noteOlder(next);
    });
  ofRollout('show', 'show what became of it at each gateway')
    .addOption(waitOption())
    .action((id: number, options: WaitOptions) =>
      withDatabase(options, async (db) => reportRollout(db, await rolloutDetail(db, id), options)),
    );
  ofRollout('halt', 'let no more gateways take it; those that have it keep it').action((id: number, options: DatabaseOptions) =>
    change(options, (tx, { haltRollout }) => haltRollout(tx, id, actor())),
  );
  ofRollout('resume', 'go on with a halted one, in spite of its failures so far')
    .option('--retry', 'try the gateways that failed again')
    .addOption(waitOption())
    .action((id: number, options: WaitOptions & { retry?: boolean }) =>
      change(options, (tx, { resumeRollout }) => resumeRollout(tx, id, actor(), options.retry ?? false)),
    );
}
