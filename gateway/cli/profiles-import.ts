import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import * as z from 'zod';
import { codeOf, UsageError } from '../../shared/errors.ts';
import { ORDERS } from '../../shared/modbus/registers.ts';
import { TABLES } from '../../shared/modbus/request.ts';
import { listOf, option } from '../../shared/process/checked-option.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { readUserBytes } from '../../shared/process/user-file.ts';
import { readSheet, type Sheet } from '../../shared/text/spreadsheet.ts';
import { registerHeader } from '../profiles/import/columns.ts';
import { importRegisterTable } from '../profiles/import/import.ts';
import { BASES, FACTOR_MEANINGS, type ImportOptions } from '../profiles/import/options.ts';
import { typeSpelledAs } from '../profiles/import/types.ts';
import { COLUMN_WORDS, type Column } from '../profiles/import/words.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

const HOLDS = [...(Object.keys(COLUMN_WORDS) as Column[]), 'ignore' as const];
const columnSchema = z
  .string()
  .transform((text) => text.split(/=(?=[^=]*$)/))
  .pipe(z.tuple([z.string(), z.enum(HOLDS, `must end in one of ${HOLDS.join(', ')}`)], 'must be like "Gain=divisor"'));
const spanSchema = z
  .string()
  .regex(/^(\d+|0x[\da-f]+)(-(\d+|0x[\da-f]+))?$/i, 'must be addresses such as 100-199,300')
  .transform((text) => [Number(text.split('-')[0]), Number(text.split('-').at(-1))]);
const typeSchema = z.string().refine((type) => typeSpelledAs(type), 'must be a type such as u16');

async function readTable(path: string, options: ImportOptions & { sheet?: string }): Promise<Sheet> {
  const [bytes, header] = [readUserBytes(path), registerHeader(options)];
  if (!/\.xls[xm]$/i.test(path)) return readSheet(path, bytes.toString(), header);
  const { readWorkbook } = await import('../../shared/text/workbook.ts');
  const { sheet, note } = await readWorkbook(path, bytes, header, options.sheet);
  if (note) console.error(note);
  return sheet;
}

async function importTable(path: string, given: CommonOptions & Partial<ImportOptions> & { output?: string }): Promise<void> {
  const { base, output } = given;
  if (!base) {
    throw new UsageError(
      'Say how the table numbers its first register: --base 0, --base 1, --base modicon for 40001, or --base modicon0 for 40000. Its manual tells.',
    );
  }
  const options = { ...given, base };
  const imported = importRegisterTable(await readTable(path, options), options);
  for (const note of [...imported.notes, ...imported.bad_rows.map((problem) => `Left out ${problem}`)])
    console.error(note.replace(/\p{Cc}/gu, ' '));
  try {
    if (output) writeFileSync(output, imported.yaml, { flag: 'wx' });
  } catch (error) {
    throw codeOf(error) === 'EEXIST' ? new UsageError(`${output} already exists. Remove it, or name another file.`) : error;
  }
  printResult(options, imported, ({ yaml, points }) => (output ? `Wrote ${points} points to ${output}.` : yaml.trimEnd()));
}

export function addImportCommand(profiles: Command): void {
  gatewayCommand(profiles, 'import <file>', "make a profile from a maker's register table, in CSV or .xlsx")
    .addOption(option('--base <base>', 'how the table numbers its first register (required)', z.enum(BASES)))
    .addOption(
      option('--factor <meaning>', 'what the column of factors does, where the table does not show it', z.enum(FACTOR_MEANINGS)),
    )
    .addOption(option('--table <table>', 'for rows that name no table', z.enum(TABLES)))
    .addOption(option('--type <type>', 'for rows that name no type', typeSchema))
    .addOption(option('--order <order>', 'for rows that name no word order', z.enum(ORDERS)))
    .addOption(option('--radix <radix>', 'for addresses such as 0010 that could be either', z.enum(['10', '16'])))
    .addOption(
      option('--pairs <pairs>', 'whether rows such as "Power H" and "Power L" are one number', z.enum(['join', 'apart'])),
    )
    .option(
      '--column <heading=kind>',
      'what a column holds, such as "Gain=divisor"; can be repeated',
      (text, earlier: unknown[] = []) => [...earlier, parsedBy(columnSchema)(text)],
    )
    .addOption(
      option(
        '--only <addresses>',
        'only these addresses, as the table writes them, such as 100-199,300',
        listOf(spanSchema, [[0, Number.POSITIVE_INFINITY]]),
      ),
    )
    .option('--sheet <name>', 'which sheet of an .xlsx file')
    .option('--skip-bad-rows', 'list the rows that cannot be read, and import the others')
    .option('--standard-names', 'use the proposed standard variables, in their units')
    .option('-o, --output <file>', 'write the profile to a new file')
    .addHelpText(
      'after',
      examples(
        'holdfast profiles import map.csv --base modicon -o my-meter.yaml',
        'holdfast profiles import map.xlsx --base 0 --table input --factor divides --skip-bad-rows',
      ),
    )
    .action(importTable);
}
