// Turns a maker's register table into a profile. Whatever would have to be guessed is a question, or a bad row.
import { basename } from 'node:path';
import { stringify } from 'yaml';
import { InvalidFile } from '../../../shared/config/yaml-file.ts';
import { UsageError } from '../../../shared/errors.ts';
import { parseProfile } from '../../../shared/profiles/profile.ts';
import { MAX_POINTS } from '../../../shared/records/layout.ts';
import { decimalProduct } from '../../../shared/records/values.ts';
import { firstLines } from '../../../shared/text/phrases.ts';
import type { Sheet, SheetRow } from '../../../shared/text/spreadsheet.ts';
import { sectionsOf } from './columns.ts';
import { isSeldomWhole } from './hints.ts';
import { type Proposal, proposeStandardNames, variableName } from './names.ts';
import { isHighByte, type ScaledRow, withoutCollisions } from './neighbours.ts';
import type { ImportOptions } from './options.ts';
import { readRows } from './rows.ts';

export interface Imported {
  yaml: string;
  points: number;
  /** What was left out or assumed. */
  notes: string[];
  /** Each with its line and reason. Only with `skipBadRows`. */
  bad_rows: string[];
}

const ENERGY_UNIT = /^[kMG]?(Wh|varh|VAh)$/i;
/** An energy with one of these in its name is no counter: it can fall, it starts again each period, or it is a rating. */
const NO_COUNTER = [
  /net|balance|remaining/i,
  /day|daily|week|month|year|(?<!up)date|(?<!(watt|var|va).?)hour|period|session|heute|tages|monat|jahr/i,
  /capacity|limit|setp|rat(ed|ing)|rtg|nominal/i,
];
const MAX_ROWS = 20_000;
const MAX_LISTED_PROBLEMS = 50;

function pointOf(row: ScaledRow, name: string, standard: Proposal | undefined): object {
  const { table, address, bits, mod10k, registers, states } = row;
  const inStandardUnit = (value: number): number => decimalProduct(value, Number(`1e${standard?.exponent ?? 0}`));
  const [scale, offset] = [inStandardUnit(row.scale), inStandardUnit(row.offset)];
  const type = mod10k ? 'mod10k' : row.type;
  const order = /^[ui]8$/.test(type) ? undefined : (mod10k ?? row.order);
  const countsUp =
    row.counter || (ENERGY_UNIT.test(row.unit) && !row.labels.some((label) => NO_COUNTER.some((words) => words.test(label))));
  return {
    ...{ name, table, address, type },
    registers: type === 'mod10k' ? registers : undefined,
    order: order === 'ABCD' ? undefined : order,
    byte: isHighByte(row) ? 'high' : undefined,
    ...(bits && (bits[0] === bits[1] ? { bit: bits[0] } : { bits })),
    scale: scale === 1 ? undefined : scale,
    offset: offset || undefined,
    scale_factor: row.scaleFactor,
    unit: standard?.unit ?? (row.unit || undefined),
    counter: (countsUp && scale > 0) || undefined,
    states: scale === 1 ? states : undefined,
  };
}

function listed(problems: string[]): string {
  return firstLines(problems, MAX_LISTED_PROBLEMS).join('\n');
}

/** Throws UsageError with a question about the whole table, or with the problems of all rows. */
export function importRegisterTable(sheet: Sheet, options: ImportOptions): Imported {
  if (sheet.rows.length > MAX_ROWS) throw new UsageError(`${sheet.name}: more than the limit of ${MAX_ROWS} rows`);
  const notes = new Set<string>();
  const problems = new Map<SheetRow, string>();
  const found = sectionsOf(sheet, options).flatMap((section) => readRows(section, options, notes, problems));
  const rows = withoutCollisions(found, (row, message) => problems.set(row, sheet.error(row, message).message));
  rows.sort((a, b) => a.row.line - b.row.line);
  if (rows.length > MAX_POINTS)
    throw new UsageError(
      `${sheet.name}: ${rows.length} registers, where a profile holds ${MAX_POINTS}. Choose some with --only 100-199,300.`,
    );
  const proposals = proposeStandardNames(rows);
  const taken = new Set(options.standardNames ? [...proposals.values()].map(({ name }) => name) : []);
  const proposed: string[] = [];
  const lines = rows.flatMap((row) => {
    const proposal = proposals.get(row);
    const standard = options.standardNames ? proposal : undefined;
    const name = standard?.name ?? variableName(row.labels[0] ?? '', row.address, taken);
    const line = `  - ${stringify(pointOf(row, name, standard), { collectionStyle: 'flow', lineWidth: 0 })}`;
    try {
      parseProfile('', `points:\n${line}`);
    } catch (error) {
      if (!(error instanceof InvalidFile)) throw error;
      problems.set(
        row.row,
        sheet.error(row.row, error.problems.map(({ message }) => message.replace(/^points\S*?\./, '')).join('; ')).message,
      );
      return [];
    }
    if (/^[ui]8$/.test(row.type)) notes.add('An 8-bit value is the low byte of its register, unless its row says otherwise.');
    if (proposal && row.labels[0] !== proposal.name) proposed.push(`${proposal.name} for "${row.labels[0]}"`);
    if (!row.order && !row.mod10k && row.registers > 1)
      notes.add('No word order was given, so it is ABCD. Confirm that with `holdfast probe`.');
    return [line];
  });
  const bad = [...problems].sort(([a], [b]) => a.line - b.line).map(([, message]) => message);
  if (bad.length > 0 && (!options.skipBadRows || lines.length === 0)) {
    const advice =
      lines.length > 0
        ? `\nMend these rows, or add --skip-bad-rows to import the other ${lines.length}.`
        : `\n${[...notes][0]} If a column was mistaken, correct it with --column "HEADING=KIND".`;
    throw new UsageError(listed(bad) + advice);
  }
  if (lines.length === 0) throw new UsageError(`${sheet.name}: no registers to import`);
  if (proposed.length > 0)
    notes.add(
      `Standard names: ${proposed.join(', ')}. ${options.standardNames ? 'Check their signs.' : 'Add --standard-names to use them.'}`,
    );
  const counted = rows.filter(isSeldomWhole);
  if (counted.length > 0 && rows.every(({ scale, scaleFactor }) => scale === 1 && scaleFactor === undefined))
    notes.add(
      `The table gives no scale at all, so "${counted[0]?.labels[0]}" is in whole ${counted[0]?.unit}. Check that in the manual.`,
    );
  if (!options.base.startsWith('modicon') && rows.every(({ written }) => /^[34]\d{4,5}$/.test(String(written))))
    notes.add('Every address looks like a Modicon number. If the first register is 40001 or 30001, use --base modicon.');
  const heading = {
    description: 'Imported register table',
    checked_on_hardware: false,
    sources: [basename(sheet.name)],
    notes: [...notes, ...bad.map((problem) => `Left out ${problem.replace(sheet.name, basename(sheet.name))}`)],
  };
  return {
    yaml: `${stringify(heading, { lineWidth: 0 })}points:\n${lines.join('')}`,
    points: lines.length,
    notes: [...notes],
    bad_rows: bad,
  };
}
