import type { Command } from 'commander';
import * as z from 'zod';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { getRetention, keepDaysSchema, type Retention, setRetention, whyLastHeldBack } from '../history/retention/retention.ts';
import { withDatabase } from './database.ts';
import { cloudCommand, type DatabaseOptions } from './options.ts';

// Only days are taken: "6m" meant as months must not remove all but six minutes.
const keepSchema = z
  .string()
  .regex(/^\d+ ?d(ays?)?$/i, 'must be a number of days, such as 90d')
  .transform((text) => Number.parseInt(text, 10))
  .pipe(keepDaysSchema);

function describe({ keep_days }: Retention): string {
  if (keep_days === null) return 'Retention is off: readings are kept for ever.';
  return `Readings are kept for ${keep_days} days. Older ones are removed while "serve" runs; charts and consumption stay.`;
}

async function change(options: DatabaseOptions, retention: Retention): Promise<void> {
  await withDatabase(options, (db) => setRetention(db, retention));
  printResult(options, retention, describe);
}

async function show(options: DatabaseOptions): Promise<void> {
  const [retention, heldBack] = await withDatabase(
    options,
    async (db) => [await getRetention(db), await whyLastHeldBack(db)] as const,
  );
  printResult(options, { ...retention, ...(heldBack && { held_back: heldBack }) }, () =>
    [describe(retention), heldBack].filter(Boolean).join('\n'),
  );
}

export function addRetentionCommand(program: Command): void {
  const retention = program
    .command('retention')
    .description('choose how long readings are kept')
    .addHelpText('after', examples('holdfast-cloud retention set 400d', 'holdfast-cloud retention off'));
  cloudCommand(retention, 'show', 'how long they are kept now, and whether their removal is held back').action(show);
  cloudCommand(retention, 'set', 'remove older readings for good, and keep their rollups')
    .argument('<days>', 'such as 400d', parsedBy(keepSchema))
    .action((days: number, options: DatabaseOptions) => change(options, { keep_days: days }));
  cloudCommand(retention, 'off', 'keep them for ever, which is the default').action((options: DatabaseOptions) =>
    change(options, { keep_days: null }),
  );
}
