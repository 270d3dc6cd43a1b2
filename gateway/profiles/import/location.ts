// Where a row's value is, and how wide: its table, address, type and order.

import type { Order } from '../../../shared/modbus/registers.ts';
import { holdsBits, type Table } from '../../../shared/modbus/request.ts';
import { columnKey, type SheetRow } from '../../../shared/text/spreadsheet.ts';
import { type Columns, tableSpelledAs } from './columns.ts';
import { goesBelowZero } from './hints.ts';
import type { ImportOptions } from './options.ts';
import { BIT, BIT_AS_TYPE, type TypeSpelling, typeSpelledAs } from './types.ts';
import { ORDER_WORDS, TRUTH_WORDS } from './words.ts';

export interface Location {
  table: Table;
  address: number;
  type: string;
  registers: number;
  order: Order | undefined;
  bits: [lowest: number, highest: number] | undefined;
  /** The type itself says that the value only counts up. */
  counter: boolean;
}

const MODICON_TABLES: Record<string, Table> = { 0: 'coil', 1: 'discrete', 3: 'input', 4: 'holding' };
const SPAN = /\s*(?:[-–~]|\.{2,3}|…|\bto\b)\s*/;

/** An address has no fraction, so a mark before three digits groups thousands. */
function plainDigits(address: string): string {
  return address.replace(/[.,]0{1,2}$/, '').replace(/^(\d{1,3})[.,'’\s](\d{3})$/, '$1$2');
}

function registersOf({ type, bits }: TypeSpelling): number | undefined {
  const width = bits ?? Number({ bool: 16, pf4q: 32 }[type] ?? /\d+$/.exec(type)?.[0]);
  return width ? Math.ceil(width / 16) : undefined;
}

export class Locations {
  readonly #radix: ImportOptions['radix'];
  readonly #isModicon: boolean;
  /** How many of the size column's units make a register, where the heading or the rows of known type show it. */
  readonly #perRegister: number | undefined;
  /** Registers that some row names a part of, as in 31.b8. */
  readonly #divided: Set<string | undefined>;
  /** One address such as 100A puts 1010 in doubt too, or leaving out the bad rows would keep the wrong ones. */
  readonly #hasBareHex: boolean;

  constructor(
    private readonly columns: Columns,
    private readonly options: ImportOptions,
  ) {
    const { sheet } = columns;
    const heading = columnKey(columns.heading('address'));
    this.#radix = options.radix ?? (heading.includes('hex') ? '16' : heading.includes('dec') ? '10' : undefined);
    this.#isModicon = options.base.startsWith('modicon');
    this.#perRegister = this.#sizeUnit();
    const addresses = sheet.rows.map((row) => columns.cell(row, 'address'));
    this.#divided = new Set(addresses.map((text) => /^(\w+)[.:]b?[1-9]\d?$/i.exec(text)?.[1]));
    this.#hasBareHex = addresses.some((text) => /^(?=.*\d)[\da-f]*[a-f][\da-f]*$/i.test(text));
    if (!columns.has('table') && !options.table && !this.#isModicon)
      throw sheet.error(
        sheet.header,
        'no column names the table. Add --table holding (function 3) or --table input (function 4).',
      );
    if (!columns.has('type') && !options.type && !columns.has('table') && !holdsBits(options.table ?? 'holding'))
      throw sheet.error(
        sheet.header,
        'no column names the types. Say which does with --column "HEADING=type", or add --type u16.',
      );
  }

  /** A row before the first register shows that the base is wrong for all, so it is never just a bad row. */
  checkBase(rows: SheetRow[]): void {
    const { base } = this.options;
    const zero = { 1: /^(0?x)?0+ ?h?$/i, modicon: /^[0134]x?0{4,5}$/i }[base as string];
    const addressOf = (row: SheetRow): string => plainDigits(this.columns.cell(row, 'address').split(SPAN)[0] ?? '');
    const first = rows.find((row) => zero?.test(addressOf(row)));
    if (first)
      throw this.columns.sheet.error(
        first,
        `the address ${addressOf(first)} shows that this table counts from 0. Use --base ${base === '1' ? '0' : 'modicon0'}.`,
      );
  }

  /** The row's first address, as the table writes it. */
  written(row: SheetRow): number {
    return this.#number(row, this.#addressCell(row).first.replace(/^([134])x(?=\d{4})/i, '$1'));
  }

  of(row: SheetRow): Location {
    const { sheet } = this.columns;
    const { first, last, bit } = this.#addressCell(row);
    const { table, address } = this.#place(row, first);
    const bits = holdsBits(table) ? undefined : this.#bits(row, bit);
    if (this.#divided.has(first) && !bits && /8|byte|bool|bit$/i.test(this.columns.cell(row, 'type')))
      throw sheet.error(row, `other rows hold parts of ${first}, and this one does not say which part is its own`);
    const spanned = last === undefined ? undefined : this.#place(row, last).address - address + 1;
    if (spanned !== undefined && (spanned < 1 || (holdsBits(table) && spanned > 1)))
      throw sheet.error(row, `"${this.columns.cell(row, 'address')}" is not the address of one value`);
    const form = holdsBits(table) ? { type: 'bool', registers: 1, order: undefined, counter: false } : this.#form(row, spanned);
    if (address < 0 || address + form.registers > 0x10000)
      throw sheet.error(row, `the address ${first} is out of range. Is --base right?`);
    // A whole register of the type "bit" is a word of flags.
    const isFlags = !holdsBits(table) && !bits && columnKey(this.columns.cell(row, 'type')) === 'bit';
    return { table, address, ...form, type: isFlags ? 'u16' : form.type, bits };
  }

  #addressCell(row: SheetRow): { first: string; last?: string; bit?: string } {
    const text = this.columns.cell(row, 'address');
    const isFlag = /^(bool|bit$)/.test(columnKey(this.columns.cell(row, 'type')));
    const [, register, bit] = (isFlag && /^(\w+)[.:]b?(\d\d?)$/i.exec(text)) || [];
    const [first = '', last, ...more] = (register ?? text).split(SPAN);
    if (first === '' || more.length > 0) throw this.columns.sheet.error(row, `"${text}" is not an address`);
    return { first, last: last ?? (this.columns.cell(row, 'last') || undefined), bit };
  }

  #place(row: SheetRow, text: string): { table: Table; address: number } {
    const { sheet } = this.columns;
    const stated = this.columns.word(row, 'table', tableSpelledAs, 'holding, input, coil or discrete') ?? this.options.table;
    if (!this.#isModicon) {
      if (!stated) throw sheet.error(row, 'names no table. Fill it in, or add --table.');
      return { table: stated, address: this.#number(row, text) - Number(this.options.base) };
    }
    const [, prefix = '', number] = /^(\d)x?(\d{4,5})$/i.exec(plainDigits(text)) ?? [];
    const table = MODICON_TABLES[prefix];
    if (!table) throw sheet.error(row, `"${text}" is not a Modicon address such as 40001 or 300001. Is --base right?`);
    if (stated && stated !== table)
      throw sheet.error(row, `${text} is in the ${table} table, not in ${stated}. Is --base right?`);
    return { table, address: Number(number) - Number(this.options.base === 'modicon') };
  }

  #number(row: SheetRow, text: string): number {
    const { sheet } = this.columns;
    const [, prefixed, suffixed] = /^(?:0?x([\da-f]+)|([\da-f]+) ?h)$/i.exec(text) ?? [];
    const hex = prefixed ?? suffixed ?? (this.#radix === '16' && /^[\da-f]+$/i.test(text) ? text : undefined);
    if (hex) return Number.parseInt(hex, 16);
    const digits = plainDigits(text);
    if (!this.#radix && !this.#isModicon && this.#mayBeHex(text))
      throw sheet.error(row, `the address "${text}" may be hexadecimal. Add --radix 16 or --radix 10.`);
    if (/^\w+[.:]b\d+$/i.test(text))
      throw sheet.error(row, `"${text}" is a part of a register. Give its bits, such as 8-15, in a column "bits".`);
    if (!/^\d+$/.test(digits)) throw sheet.error(row, `"${text}" is not an address`);
    return Number(digits);
  }

  #mayBeHex(text: string): boolean {
    return /^[\da-f]+$/i.test(text) && !/^0*\d$/.test(text) && (this.#hasBareHex || /^0|[a-f]/i.test(text));
  }

  #form(row: SheetRow, spanned: number | undefined): Pick<Location, 'type' | 'registers' | 'order' | 'counter'> {
    const { columns } = this;
    const refuse = (message: string): Error => columns.sheet.error(row, message);
    const text = columns.cell(row, 'type') || this.options.type;
    if (!text) throw refuse('names no type. Fill it in, or add --type u16.');
    const spelling = typeSpelledAs(text);
    const advice = 'Write u16, i16, u32, i32, u64, i64, f32 or f64.';
    if (!spelling || /^\d+$/.test(text)) throw refuse(`the type "${text}" is unknown. ${advice}`);
    const own = registersOf(spelling);
    const [registers, other] = new Set([own, spanned, this.#size(row, own)].filter((count) => count !== undefined));
    if (registers === undefined) throw refuse(`the type "${text}" is of unknown width. ${advice}`);
    if (other !== undefined) throw refuse(`a ${text} here would take ${registers} registers, and also ${other}`);
    const truth = (column: 'signed' | 'swapped'): string | undefined =>
      columns.word(row, column, (word) => TRUTH_WORDS.get(columnKey(word)), 'yes or no');
    const statedSign = { yes: 'i', no: 'u' }[truth('signed') ?? ''];
    let { type } = spelling;
    // A type for all rows is a default, which a row's own range outweighs.
    if (!columns.cell(row, 'type') && goesBelowZero(columns, row)) type = type.replace(/^u/, 'i');
    if (type.length === 1) type = `${statedSign ?? type}${spelling.bits ?? 16 * registers}`;
    if (type.startsWith('n')) throw refuse(`the type "${text}" does not say whether it is signed. ${advice}`);
    if (statedSign && /^[ui]\d/.test(type) && !type.startsWith(statedSign))
      throw refuse(`the type "${text}" and the column "${columns.heading('signed')}" disagree on the sign`);
    const stated = columns.word(row, 'order', (word) => ORDER_WORDS.get(columnKey(word)), 'ABCD, CDAB, BADC or DCBA');
    const swapped = ({ yes: 'CDAB', no: 'ABCD' } as const)[truth('swapped') ?? ''];
    return {
      type,
      registers,
      order: stated ?? swapped ?? spelling.order ?? this.options.order,
      counter: spelling.counter ?? false,
    };
  }

  /** In registers. */
  #size(row: SheetRow, expected: number | undefined): number | undefined {
    const text = this.columns.cell(row, 'size');
    if (!text) return undefined;
    if (BIT.test(text)) return expected ?? 1;
    const [, digits, word = ''] = /^(\d+)(?:[.,]0+)? ?(byte|bit|wor|reg|$)/i.exec(text) ?? [];
    if (!digits) throw this.columns.sheet.error(row, `"${text}" in column "${this.columns.heading('size')}" is not a size`);
    const perRegister = { byte: 2, bit: 16, wor: 1, reg: 1 }[word.toLowerCase()] ?? this.#perRegister;
    return perRegister ? Math.ceil(Number(digits) / perRegister) : expected;
  }

  #sizeUnit(): number | undefined {
    const { columns } = this;
    const heading = columnKey(columns.heading('size'));
    if (/word|reg|byte/.test(heading)) return heading.includes('byte') ? 2 : 1;
    const ratios = columns.sheet.rows.flatMap((row) => {
      const spelling = typeSpelledAs(columns.cell(row, 'type'));
      const ratio = Number(columns.cell(row, 'size')) / ((spelling && registersOf(spelling)) ?? Number.NaN);
      return ratio ? [ratio] : [];
    });
    return [1, 2, 16].find((unit) => 2 * ratios.filter((ratio) => ratio === unit).length > ratios.length);
  }

  #bits(row: SheetRow, ofAddress: string | undefined): Location['bits'] {
    const elsewhere = [this.columns.cell(row, 'size'), this.columns.cell(row, 'unit')].find((cell) => BIT.test(cell));
    const [, inBrackets, ofType = inBrackets] = BIT_AS_TYPE.exec(this.columns.cell(row, 'type')) ?? [];
    const text = ofAddress ?? (this.columns.cell(row, 'bit') || elsewhere || ofType);
    if (!text) return undefined;
    const [, one, another = one] = /^(?:bits? ?|b)?(\d\d?)(?: ?(?:[-–~:]|\.\.) ?(\d\d?))?$/i.exec(text) ?? [];
    if (!one) throw this.columns.sheet.error(row, `"${text}" in column "${this.columns.heading('bit')}" is not a bit`);
    return [Math.min(Number(one), Number(another)), Math.max(Number(one), Number(another))];
  }
}
