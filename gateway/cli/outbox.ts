import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import type { Layout } from '../../shared/records/layout.ts';
import type { Ratios } from '../../shared/records/values.ts';
import type { ExportFormat } from '../../shared/text/export.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Reader } from '../outbox/reader.ts';
import type { Verdict } from '../outbox/verify.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

interface ExportOptions extends CommonOptions {
  format: ExportFormat;
  device?: string;
  from?: string;
  to?: string;
  records?: boolean;
}

async function withHistory(options: CommonOptions, work: (history: Reader) => Promise<void>): Promise<void> {
  const [{ findDataDir }, { openReader }] = await Promise.all([import('../config/file.ts'), import('../outbox/reader.ts')]);
  const history = await openReader(findDataDir(options.config));
  try {
    await work(history);
  } finally {
    history.close();
  }
}

async function exportHistory(history: Reader, options: ExportOptions): Promise<void> {
  const [{ exportRows, READING_COLUMNS, RECORD_COLUMNS }, { exportText }, { timeSchema }, { parseOption }] = await Promise.all([
    import('../outbox/export.ts'),
    import('../../shared/text/export.ts'),
    import('../../shared/text/time.ts'),
    import('../commission/option-values.ts'),
  ]);
  const [from, to] = (['from', 'to'] as const).map((key) => parseOption(`--${key}`, timeSchema().optional(), options[key]));
  const [{ CloudSettings }, { stateIn }] = await Promise.all([
    import('../settings/settings.ts'),
    import('../outbox/recorder.ts'),
  ]);
  const settings = CloudSettings.load((prefix) => stateIn(history.notes, prefix));
  const ratiosOf = (layout: Layout, atMs: number): Ratios => settings.ratiosOf({ id: layout.device, layout }, atMs);
  const rows = exportRows(history, { ...options, from, to }, ratiosOf, (epoch, { lost, reason }) =>
    console.error(`Records ${lost.join(' to ')} of epoch ${epoch.id} are not here: ${reason}`),
  );
  for await (const text of exportText(
    options.json ? 'jsonl' : options.format,
    options.records ? RECORD_COLUMNS : READING_COLUMNS,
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

export function addOutboxCommands(program: Command): void {
  const outbox = program.command('outbox').description('look into the local history');
  gatewayCommand(outbox, 'export', 'print the readings that are still on this gateway')
    .addOption(new Option('--format <format>', '--json is the same as jsonl').choices(['csv', 'jsonl']).default('csv'))
    .option('--device <name>', 'only this device, by name or id')
    .option('--from <time>', 'from this time on')
    .option('--to <time>', 'before this time')
    .option('--records', 'one row for each record of any kind, with its digest')
    .addHelpText('after', examples('holdfast outbox export --device main --from 2027-01-01T00:00Z > main.csv'))
    .action((options: ExportOptions) => withHistory(options, (history) => exportHistory(history, options)));
  gatewayCommand(outbox, 'verify', 'check every block; exit status 1 if any is damaged').action((options: CommonOptions) =>
    withHistory(options, async (history) => {
      const verdict = await (await import('../outbox/verify.ts')).verify(history);
      if (history.isThroughDaemon) console.error("The disk is full, so every block was checked, but not SQLite's own structure.");
      printResult(options, verdict, verdictForPeople);
      if (!verdict.ok) process.exitCode = 1;
    }),
  );
}
