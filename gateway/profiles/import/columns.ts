// Which column of a register table holds what, by its heading and, where headings are used for several things, by its cells.

import type { Table } from '../../../shared/modbus/request.ts';
import { columnKey, Sheet, type SheetHeader, type SheetRow } from '../../../shared/text/spreadsheet.ts';
import type { ImportOptions } from './options.ts';
import { BIT, NOT_A_NUMBER, typeSpelledAs } from './types.ts';
import { COLUMN_WORDS, type Column, TABLE_WORDS, TRUTH_WORDS } from './words.ts';

const COLUMNS = Object.keys(COLUMN_WORDS) as Column[];
const MAY_CHANGE_VALUES =
  /gain|scal|skal|factor|faktor|mult|divi|resol|coeff|weight|precision|accuracy|ratio\b|decimal.?(place|point)|formul|transform|conver|endian|swap|mask/i;
const LOOSE_HEADINGS =
  /^(type|size|format|data|encoding|registertype|(modbus)?register|registers|area|id|start|quantity|count|content|item)$/;
/** A row with one is data, whatever its other cells say. */
const IS_ADDRESS = /^(\d+|0x[\da-f]+)$/i;
/** FIX2 and DEC 2 have two decimals, and SMA's TEMP has one. */
export const FIXED_POINT = /^(?:(?:FIX|DEC) ?(\d)|TEMP)$/i;
/** "Volttron Point Name" and "dbus-unit" end in the word that says what they hold. */
const BY_LAST_WORD: Column[] = ['name', 'unit', 'address'];

export function isBlank(text: string): boolean {
  return /^([-–—/\\]*|n\/?a|none)$/i.test(text);
}

/** "3/6/16" lists the read function first, and a spreadsheet may save 3 as 3.0. */
export function tableSpelledAs(text: string): Table | undefined {
  const first = text.split(/[/,;]|(?<=\d|\dh)\s+(?=\d)/i)[0] ?? '';
  return TABLE_WORDS.get(columnKey(first.replace(/\.0+$/, '')).replace(/^(modbus|read)/, ''));
}

const FITS: Partial<Record<Column, (text: string) => boolean>> = {
  type: (text) => (typeSpelledAs(text) !== undefined && !/^\d+$/.test(text)) || NOT_A_NUMBER.test(columnKey(text)),
  table: (text) => tableSpelledAs(text) !== undefined,
  address: (text) => /^(\d|[\da-f]+h?$|x[\da-f])/i.test(text),
  size: (text) => /^\d/.test(text) || BIT.test(text),
  name: (text) => /\p{L}/u.test(text),
  signed: (text) => TRUTH_WORDS.has(columnKey(text)),
};

/** Lower is likelier, and Infinity is no match. */
function rankOf(heading: string, column: Column): number {
  const words = COLUMN_WORDS[column];
  const lastWord = BY_LAST_WORD.includes(column) ? heading.split(/[\s_-]+/).at(-1) : undefined;
  const bare = heading.replace(/[([].*[)\]]/s, '');
  const ranks = [
    words.indexOf(columnKey(heading)),
    words.indexOf(columnKey(bare)),
    columnKey(lastWord ?? '') === column ? 0 : -1,
  ];
  // The station's address is not the register's.
  if (/slave|device|station|unit.?id/i.test(heading) && column !== 'name') return Number.POSITIVE_INFINITY;
  return Math.min(...ranks.map((rank, way) => (rank < 0 ? Number.POSITIVE_INFINITY : rank + 100 * way)));
}

function toldOf(heading: string, { column = [] }: ImportOptions): Column | 'ignore' | undefined {
  return column.find(([named]) => columnKey(named) === columnKey(heading))?.[1];
}

export function registerHeader(options: ImportOptions): SheetHeader {
  const lacks = (cells: string[]): Column[] =>
    (['name', 'address'] as const).filter(
      (column) => !cells.some((cell) => toldOf(cell, options) === column || Number.isFinite(rankOf(cell, column))),
    );
  return {
    matches: (cells) =>
      lacks(cells).length === 0 && cells.filter((cell) => cell !== '').length > 1 && !cells.some((cell) => IS_ADDRESS.test(cell)),
    description: 'the columns "name" and "address"',
    missingFrom(cells): string {
      if (cells.some((cell) => IS_ADDRESS.test(cell)))
        return 'Add a first row of headings, such as name, address, type, scale and unit.';
      const flags = lacks(cells).map((column) => `--column "HEADING=${column}"`);
      return `Say which is which: ${flags.join(' ')}.`;
    },
    keepsAllRows: true,
  };
}

/** A table that changes its header on the way down is several. Those with the same header are one. */
export function sectionsOf(sheet: Sheet, options: ImportOptions): Sheet[] {
  const { matches } = registerHeader(options);
  const sections = new Map<string, Sheet>();
  const isHeader = ({ cells }: SheetRow): boolean =>
    cells.some((cell) => COLUMN_WORDS.address.includes(columnKey(cell)) || toldOf(cell, options) === 'address') && matches(cells);
  let section: Sheet | undefined;
  for (const row of [sheet.header, ...sheet.rows]) {
    if (section && !isHeader(row)) section.rows.push(row);
    else {
      const key = row.cells.join('\n').trim();
      section = sections.get(key) ?? new Sheet(sheet.name, sheet.separator, row, []);
      sections.set(key, section);
    }
  }
  const headings = [...sections.values()].flatMap(({ header }) => header.cells.map(columnKey));
  const unknown = options.column?.find(([named]) => !headings.includes(columnKey(named)));
  if (unknown) throw sheet.error(sheet.header, `no column is headed "${unknown[0]}"`);
  return [...sections.values()].filter(({ rows }) => rows.length > 0);
}

export class Columns {
  readonly #positions = new Map<Column, number[]>();
  /** Those that nothing was taken from. */
  readonly unused: number[];

  constructor(
    readonly sheet: Sheet,
    options: ImportOptions,
  ) {
    const headings = sheet.header.cells;
    let free = [...headings.keys()].filter((at) => !toldOf(headings[at] ?? '', options));
    for (const column of COLUMNS) {
      const told = [...headings.keys()].filter((at) => toldOf(headings[at] ?? '', options) === column);
      const found = [...told, ...this.#candidates(column, free)];
      // A row with an empty name takes the next name-like cell, such as its description.
      const taken = column === 'name' ? found : found.slice(0, 1);
      const [first = -1, second = -1] = found;
      if (column !== 'name' && told.length === 0 && second >= 0 && headings[first] === headings[second])
        throw sheet.error(sheet.header, `two columns are named "${headings[first]}"`);
      this.#positions.set(column, taken);
      free = free.filter((at) => !taken.includes(at));
    }
    this.unused = free;
    if (!this.has('address') || !this.has('name'))
      throw sheet.error(sheet.header, 'the columns of names and addresses are empty, or hold something else. See --column.');
    this.#refuseUnclear();
  }

  has(column: Column): boolean {
    return this.position(column) >= 0;
  }

  position(column: Column): number {
    return this.#positions.get(column)?.[0] ?? -1;
  }

  heading(column: Column): string {
    return this.sheet.header.cells[this.position(column)] ?? '';
  }

  /** Every filled cell of this kind. Only names can be several. */
  cells(row: SheetRow, column: Column): string[] {
    return (this.#positions.get(column) ?? []).map((at) => row.cells[at] ?? '').filter((text) => !isBlank(text));
  }

  cell(row: SheetRow, column: Column): string {
    return this.cells(row, column)[0] ?? '';
  }

  number(row: SheetRow, column: Column, text = this.cell(row, column)): number {
    return this.sheet.numberIn(row, this.position(column), text);
  }

  /** Throws when the cell is filled and is none of the words. */
  word<T>(row: SheetRow, column: Column, meaningOf: (text: string) => T | undefined, choices: string): T | undefined {
    const text = this.cell(row, column);
    const meaning = meaningOf(text);
    if (text && meaning === undefined)
      throw this.sheet.error(row, `"${text}" in column "${this.heading(column)}" is unknown. Write ${choices}.`);
    return meaning;
  }

  /** What was taken from where, for the user to check. */
  describe(): string {
    const used = COLUMNS.filter((column) => this.has(column)).map((column) => `${column} from "${this.heading(column)}"`);
    const unused = this.unused.flatMap((at) => this.sheet.header.cells[at] || []);
    return `Read ${used.join(', ')}.${unused.length > 0 ? ` Columns not used: ${unused.join(', ')}.` : ''}`;
  }

  question(at: number): Error {
    const heading = this.sheet.header.cells[at];
    return this.sheet.error(
      this.sheet.header,
      `the column "${heading}" may change the values. Say what it holds, such as --column "${heading}=multiplier", ` +
        'or divisor, decimals, formula, order or ignore.',
    );
  }

  #filled(at: number): string[] {
    return this.sheet.rows.map(({ cells }) => cells[at] ?? '').filter((text) => !isBlank(text));
  }

  #candidates(column: Column, free: number[]): number[] {
    const rank = (at: number): number => rankOf(this.sheet.header.cells[at] ?? '', column);
    const ranked = free.filter((at) => Number.isFinite(rank(at))).sort((a, b) => rank(a) - rank(b));
    if (column === 'decimals' && ranked.length === 0)
      return free.filter((at) => this.#filled(at).some((text) => FIXED_POINT.exec(text)?.[1]));
    const fits = FITS[column];
    if (!fits) return ranked;
    const fitting = ranked.filter((at) => {
      const cells = this.#filled(at);
      return 2 * cells.filter(fits).length > cells.length;
    });
    // A heading that can mean nothing else is kept whatever it holds, so that its rows say what is wrong with them.
    const hasOneMeaning = (at: number): boolean =>
      rank(at) === 0 || !LOOSE_HEADINGS.test(columnKey(this.sheet.header.cells[at] ?? ''));
    return fitting.length > 0 ? fitting : ranked.filter(hasOneMeaning);
  }

  /** A column that may hold scales or orders is never passed over in silence. */
  #refuseUnclear(): void {
    for (const at of this.unused) {
      const heading = this.sheet.header.cells[at] ?? '';
      const matters = (text: string): boolean => (/endian|swap/i.test(heading) ? true : /\d/.test(text) && !/^[01]$/.test(text));
      const cells = this.#filled(at);
      const holdsSteps =
        2 * cells.filter((text) => /^0[.,]0*1$/.test(text)).length > cells.length && !/max|default|version/i.test(heading);
      if (heading && (holdsSteps || (MAY_CHANGE_VALUES.test(heading) && cells.some(matters)))) throw this.question(at);
    }
  }
}
