// Turns a vendor's register table into a profile. Whatever would have to be guessed is an error instead.
import { basename } from 'node:path';
import { stringify } from 'yaml';
import { messageOf, UsageError } from '../../shared/errors.ts';
import { MAX_POINTS, plainText, scaleSchema, type ValueType } from '../../shared/records/layout.ts';
import { columnKey, readSheet, type Sheet, type SheetRow } from '../../shared/text/spreadsheet.ts';
import { type Order, REGISTERS_OF } from '../modbus/registers.ts';
import { holdsBits, type Table } from '../modbus/request.ts';
import { parseProfile } from './profile.ts';
import { COLUMN_WORDS, NOT_A_NUMBER, ORDER_WORDS, SIGN_WORDS, TABLE_WORDS, TYPE_WORDS } from './vendor-words.ts';

export interface ImportOptions {
  /** What the table calls the first register: 0, 1, or 40001 and 30001. */
  base: '0' | '1' | 'modicon';
  radix?: '10' | '16';
  /** For a file without such a column. */
  table?: Table;
  order?: Order;
}

export interface Imported {
  yaml: string;
  points: number;
  /** What was left out or assumed. */
  notes: string[];
}

const MODICON_TABLES: Record<string, Table> = { 0: 'coil', 1: 'discrete', 3: 'input', 4: 'holding' };
const ENERGY_UNIT = /^[kMG]?(Wh|varh|VAh)$/i;
const CAN_GO_DOWN = /net|balance|remaining|capacity|today|daily|day|month|period/i;
const MAY_BE_SCALE = /gain|scal|factor|faktor|mult|divi|resol|coeff|weight|decimal.?(places|point)/i;
const MAX_LISTED_PROBLEMS = 50;

type Column = keyof typeof COLUMN_WORDS;

/** An address has no fraction, so a mark before three digits groups thousands. */
function plainDigits(address: string): string {
  return address.replace(/[.,]0{1,2}$/, '').replace(/^(\d{1,3})[.,'’\s](\d{3})$/, '$1$2');
}

class RegisterTable {
  readonly columns: Record<Column, number>;
  readonly #radix: ImportOptions['radix'];

  constructor(
    private readonly sheet: Sheet,
    private readonly options: ImportOptions,
  ) {
    const found = Object.entries(COLUMN_WORDS).map(([column, names]) => [column, sheet.column(...names)]);
    this.columns = Object.fromEntries(found);
    const heading = columnKey(sheet.header.cells[this.columns.address] ?? '');
    this.#radix = options.radix ?? (heading.includes('hex') ? '16' : heading.includes('dec') ? '10' : undefined);
    const unclear = sheet.header.cells.find((cell) => MAY_BE_SCALE.test(cell));
    if (unclear && this.columns.scale < 0 && this.columns.divisor < 0) {
      throw sheet.error(sheet.header, `does "${unclear}" multiply or divide? Rename the column to "multiplier" or "divisor".`);
    }
    if (this.columns.table < 0 && !options.table && options.base !== 'modicon') {
      throw sheet.error(
        sheet.header,
        'no column names the table. Add --table holding (function 3) or --table input (function 4).',
      );
    }
  }

  cell(row: SheetRow, column: Column): string {
    const text = row.cells[this.columns[column]] ?? '';
    return /^(-+|–|n\/?a)$/i.test(text) ? '' : text;
  }

  location(row: SheetRow): { table: Table; address: number } {
    const text = this.cell(row, 'address');
    const stated = this.#word(row, 'table', TABLE_WORDS) ?? this.options.table;
    if (this.options.base !== 'modicon') {
      if (!stated) throw this.sheet.error(row, 'names no table. Fill it in, or add --table.');
      return { table: stated, address: this.#number(row, text) - Number(this.options.base) };
    }
    const [, prefix = '', number] = /^(\d)x?(\d{4,5})$/i.exec(plainDigits(text)) ?? [];
    const table = MODICON_TABLES[prefix];
    if (!table) throw this.sheet.error(row, `"${text}" is not a Modicon address such as 40001 or 300001. Is --base right?`);
    if (stated && stated !== table)
      throw this.sheet.error(row, `${text} is in the ${table} table, not in ${stated}. Is --base right?`);
    return { table, address: Number(number) - 1 };
  }

  type(row: SheetRow, table: Table): ValueType {
    if (holdsBits(table)) return 'bool';
    const text = this.cell(row, 'type');
    const size = this.cell(row, 'size') ? this.sheet.number(row, this.columns.size) : null;
    const sign = SIGN_WORDS.get(columnKey(text));
    const type = TYPE_WORDS.get(sign ? `${sign}${16 * (size ?? 0)}` : columnKey(text));
    if (!type)
      throw this.sheet.error(
        row,
        `the type "${text}" is ${sign ? 'of unknown width' : 'unknown'}. Write u16, i16, u32, i32, u64, i64, f32 or f64.`,
      );
    if (size !== null && size !== REGISTERS_OF[type])
      throw this.sheet.error(row, `a ${type} takes ${REGISTERS_OF[type]} registers, not ${size}`);
    return type;
  }

  order(row: SheetRow): Order | undefined {
    return this.#word(row, 'order', ORDER_WORDS) ?? this.options.order;
  }

  /** Some tables give the scale as part of the unit: "0.1 V". */
  scaleAndUnit(row: SheetRow): { scale: number; unit: string } {
    const [, step, unit = this.cell(row, 'unit')] = /^(0[.,]0*1|10+) ?([\p{L}%°].*)$/u.exec(this.cell(row, 'unit')) ?? [];
    const [factor, divisor] = (['scale', 'divisor'] as const).map((column) =>
      this.cell(row, column) ? this.sheet.number(row, this.columns[column]) : null,
    );
    const stated = [factor, divisor == null ? null : 1 / divisor, step && Number(step.replace(',', '.'))];
    const [scale = 1, ...others] = new Set(stated.filter((value): value is number => typeof value === 'number' && value !== 1));
    if (others.length > 0) throw this.sheet.error(row, `two scales, ${scale} and ${others[0]}. Keep one.`);
    if (scale <= 0 || !scaleSchema.safeParse(scale).success)
      throw this.sheet.error(row, `the scale ${scale} is not a multiplier such as 0.1`);
    if (!plainText(32).safeParse(unit).success) throw this.sheet.error(row, 'the unit must be one line of at most 32 characters');
    return { scale, unit };
  }

  #word<T>(row: SheetRow, column: Column, valuesByWord: Map<string, T>): T | undefined {
    const text = this.cell(row, column);
    // "3/6/16" lists the read function first.
    const value = valuesByWord.get(columnKey(text.split(/[/,]/)[0] ?? '').replace(/^(\d)0+$/, '$1'));
    if (text && !value)
      throw this.sheet.error(row, `the ${column} "${text}" is unknown. Write ${[...new Set(valuesByWord.values())].join(', ')}.`);
    return value;
  }

  #number(row: SheetRow, text: string): number {
    const [, prefixed, suffixed] = /^(?:0x([\da-f]+)|([\da-f]+) ?h)$/i.exec(text) ?? [];
    const hex = prefixed ?? suffixed ?? (this.#radix === '16' && /^[\da-f]+$/i.test(text) ? text : undefined);
    if (hex) return Number.parseInt(hex, 16);
    if (!this.#radix && /^(0\d+|[\da-f]*[a-f][\da-f]*)$/i.test(text) && !/^0*\d$/.test(text)) {
      throw this.sheet.error(row, `the address "${text}" may be hexadecimal. Add --radix 16 or --radix 10.`);
    }
    const digits = plainDigits(text);
    if (!/^\d+$/.test(digits)) throw this.sheet.error(row, `"${text}" is not an address`);
    return Number(digits);
  }
}

function variableName(label: string, address: number, taken: Set<string>): string {
  const plain = label.normalize('NFKD').replace(/\p{M}/gu, '');
  const stem =
    plain
      .replace(/[^\w.-]+/g, '_')
      .replace(/^_|_$/g, '')
      .slice(0, 56) || 'register';
  let name = stem === 'register' || taken.has(stem) ? `${stem}_${address}` : stem;
  while (taken.has(name)) name += '_';
  taken.add(name);
  return name;
}

function reasonToSkip(table: RegisterTable, row: SheetRow): string | null {
  if (!table.cell(row, 'type') && !/^(\d|[\da-f]+h?$)/i.test(table.cell(row, 'address'))) return 'a heading';
  if (!table.cell(row, 'type') && /^(total|sum)$/i.test(table.cell(row, 'name'))) return 'a total';
  if (/^(reserved|unused|notused|spare)\d*$/.test(columnKey(table.cell(row, 'name')))) return 'reserved';
  if (NOT_A_NUMBER.test(columnKey(table.cell(row, 'type')))) return 'not a number';
  return /^(w|wo|write|writeonly)$/.test(columnKey(table.cell(row, 'access'))) ? 'write-only' : null;
}

/** Throws UsageError with the problems of all rows. */
export function importRegisterTable(path: string, text: string, options: ImportOptions): Imported {
  const sheet = readSheet(path, text, {
    matches: (keys) => (['name', 'address'] as const).every((column) => COLUMN_WORDS[column].some((word) => keys.includes(word))),
    description: 'the columns "name" and "address". Rename the columns to name, address, type, scale and unit.',
  });
  if (sheet.rows.length > 2 * MAX_POINTS)
    throw new UsageError(`${path}: a profile holds at most ${MAX_POINTS} points. Keep the rows you need.`);
  const table = new RegisterTable(sheet, options);
  const notes = new Set<string>();
  const problems: string[] = [];
  const taken = new Set<string>();
  const points: string[] = [];
  for (const row of sheet.rows) {
    const skipped = reasonToSkip(table, row);
    if (skipped) {
      if (skipped !== 'a heading') notes.add(`Left out "${table.cell(row, 'name')}": ${skipped}.`);
      continue;
    }
    try {
      const location = table.location(row);
      const type = table.type(row, location.table);
      if (location.address < 0 || location.address + REGISTERS_OF[type] > 0x10000) {
        throw sheet.error(row, `the address ${table.cell(row, 'address')} is out of range. Is --base right?`);
      }
      const order = table.order(row);
      const { scale, unit } = table.scaleAndUnit(row);
      const name = variableName(table.cell(row, 'name'), location.address, taken);
      const counter = ENERGY_UNIT.test(unit) && !CAN_GO_DOWN.test(name);
      if (!order && REGISTERS_OF[type] > 1)
        notes.add('No word order was given, so it is ABCD. Confirm that with `holdfast probe`.');
      const optional = {
        order: order === 'ABCD' ? undefined : order,
        scale: scale === 1 ? undefined : scale,
        unit: unit || undefined,
        counter: counter || undefined,
      };
      points.push(`  - ${stringify({ name, ...location, type, ...optional }, { collectionStyle: 'flow', lineWidth: 0 })}`);
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  if (problems.length > MAX_LISTED_PROBLEMS)
    problems.splice(MAX_LISTED_PROBLEMS, Infinity, `and ${problems.length - MAX_LISTED_PROBLEMS} more`);
  if (problems.length > 0) throw new UsageError(problems.join('\n'));
  if (points.length === 0 || points.length > MAX_POINTS)
    throw new UsageError(`${path}: ${points.length} registers, where a profile needs 1 to ${MAX_POINTS}`);
  const unused = sheet.header.cells.filter((cell, column) => cell && !Object.values(table.columns).includes(column));
  if (unused.length > 0) notes.add(`Columns not used: ${unused.join(', ')}.`);
  const heading = {
    description: 'Imported register table',
    checked_on_hardware: false,
    sources: [basename(path)],
    notes: [...notes],
  };
  const yaml = `${stringify(heading, { lineWidth: 0 })}points:\n${points.join('')}`;
  parseProfile('the imported profile', yaml);
  return { yaml, points: points.length, notes: [...notes] };
}
