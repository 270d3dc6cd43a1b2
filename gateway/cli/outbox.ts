import { once } from 'node:events';
import type { Command } from 'commander';
import * as z from 'zod';
import { option } from '../../shared/process/checked-option.ts';
import { checkTimeRange, examples, printResult } from '../../shared/process/command-line.ts';
import type { Layout } from '../../shared/records/layout.ts';
import type { Ratios } from '../../shared/records/values.ts';
import { type ExportFormat, exportText } from '../../shared/text/export.ts';
import { formatTable } from '../../shared/text/table.ts';
import { timeSchema } from '../../shared/text/time.ts';
import { findDataDir } from '../config/file.ts';
import { exportRows, RECORD_COLUMNS, readingColumnsOf, type Selection } from '../outbox/export.ts';
import { openReader, type Reader } from '../outbox/reader.ts';
import { stateIn } from '../outbox/recorder.ts';
import { type Verdict, verify } from '../outbox/verify.ts';
import { CloudSettings } from '../settings/settings.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

type ExportOptions = CommonOptions & Selection & { format: ExportFormat };

async function withHistory(options: CommonOptions, work: (history: Reader) => Promise<void>): Promise<void> {
  const history = await openReader(findDataDir(options.config));
  try {
    await work(history);
  } finally {
    history.close();
  }
}

async function exportHistory(history: Reader, options: ExportOptions): Promise<void> {
  checkTimeRange(options);
  const settings = CloudSettings.load((prefix) => stateIn(history.notes, prefix));
  const ratiosOf = (layout: Layout, atMs: number): Ratios => settings.ratiosOf({ id: layout.device, layout }, atMs);
  const rows = exportRows(history, options, ratiosOf, (epoch, { lost, reason }) =>
    console.error(`Records ${lost.join(' to ')} of epoch ${epoch.id} are not here: ${reason}`),
  );
  for await (const text of exportText(
    options.json ? 'jsonl' : options.format,
    options.records ? RECORD_COLUMNS : readingColumnsOf(history),
    rows,
  )) {
    if (!process.stdout.write(text)) await once(process.stdout, 'drain');
  }
}

function verdictForPeople({ ok, epochs, records, missing, structure }: Verdict): string {
  const rows = missing.map((range) => [
    range.epoch,
    range.first_seq,
    range.last_seq,
    range.reason,
    range.acknowledged ? 'yes' : 'no',
  ]);
  return [
    `Sound records: ${records}. Epochs: ${epochs}.`,
    ...(rows.length > 0 ? [formatTable([['EPOCH', 'FIRST', 'LAST', 'MISSING BECAUSE', 'ACKNOWLEDGED'], ...rows])] : []),
    ...structure,
    ...(ok ? [] : ['The outbox has damage. The daemon delivers the rest and declares these lost; consider a new card.']),
  ].join('\n');
}

export function addCommand(program: Command): void {
  const outbox = program.command('outbox').description('look into the local history');
  gatewayCommand(outbox, 'export', 'print the readings that are still on this gateway')
    .addOption(option('--format <format>', '--json is the same as jsonl', z.enum(['csv', 'jsonl']), 'csv'))
    .option('--device <name>', 'only this device, by name or id')
    .addOption(option('--from <time>', 'from this time on', timeSchema()))
    .addOption(option('--to <time>', 'before this time', timeSchema()))
    .option('--records', 'one row for each record of any kind, with its digest')
    .addHelpText('after', examples('holdfast outbox export --device main --from 2027-01-01T00:00Z > main.csv'))
    .action((options: ExportOptions) => withHistory(options, (history) => exportHistory(history, options)));
  gatewayCommand(outbox, 'verify', 'check every block; exit status 1 if any is damaged').action((options: CommonOptions) =>
    withHistory(options, async (history) => {
      const verdict = await verify(history);
      if (history.isThroughDaemon) console.error("The disk is full, so every block was checked, but not SQLite's own structure.");
      printResult(options, verdict, verdictForPeople);
      if (!verdict.ok) process.exitCode = 1;
    }),
  );
}
