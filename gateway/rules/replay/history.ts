// Readings from a CSV file: an export with a row for each value, or a spreadsheet with a column for each variable.

import { UsageError } from '../../../shared/errors.ts';
import { OVER_RANGE } from '../../../shared/rules/over-range.ts';
import { findDevice } from '../../../shared/site/lookup.ts';
import type { Device } from '../../../shared/site/site.ts';
import { columnKey, readSheet, type Sheet, type SheetRow } from '../../../shared/text/spreadsheet.ts';
import { rejoinZoneHeading, type TimeColumnOptions, timeReader } from './row-times.ts';
import { withSlowValues } from './slow-values.ts';

export interface Sample {
  timeMs: number;
  /** Names the run of the daemon. Empty when the file does not say. */
  epoch: string;
  /** In the order of the variables asked for. NaN where there is no good value. */
  values: number[];
  anyGood: boolean;
}

export interface History {
  /** Oldest first. */
  samples: Sample[];
  /** The variables that the file has at all. */
  present: Set<string>;
}

export interface HistoryOptions extends TimeColumnOptions {
  /** Every device of the gateway. */
  devices: Device[];
  /** The devices to read, and the variables needed of each. */
  wanted: Map<Device, string[]>;
  /** Whether the user chose the one device in `wanted`. */
  chosen: boolean;
}

const NO_VALUE = /^(|-+|–|—|#?n\/?a|nan|null|none|#[a-z/0]+[!?])$/i;
const TRUTH: Record<string, number> = { true: 1, false: 0, on: 1, off: 0, yes: 1, no: 0 };

/** VRMS_R, "VRMS_R (V)", "VRMS_R (Avg)" or main.VRMS_R. A column in another unit is not taken for the variable. */
function columnNames(device: Device, variable: string): string[] {
  const unit = device.points.find(({ name }) => name === variable)?.unit;
  const endings = ['', 'avg', 'average', 'mean'].flatMap((mean) => [mean, `${mean} ${unit}`, `${unit} ${mean}`]);
  return endings.flatMap((ending) => [`${device.name}.${variable} ${ending}`, `${variable} ${ending}`]);
}

function openSheet(name: string, text: string, wanted: HistoryOptions['wanted']): Sheet {
  const known = new Set(
    [...wanted.keys()].flatMap((device) => device.points.flatMap((point) => columnNames(device, point.name).map(columnKey))),
  );
  const needed = [...new Set([...wanted.values()].flat())].slice(0, 5).join(', ');
  const sheet = readSheet(name, text, {
    matches(cells): boolean {
      const keys = cells.map(columnKey);
      return keys.length > 1 && ((keys.includes('variable') && keys.includes('value')) || keys.some((key) => known.has(key)));
    },
    description: `a "time" column, and either "variable" and "value" or columns named after variables${needed && ` (${needed})`}`,
    missingFrom: () => 'None of these is a variable, alone or with its own unit in brackets.',
  });
  rejoinZoneHeading(sheet);
  return sheet;
}

/** Words that stand for a variable's numbers, in lower case: the names of its states, and the likes of on and off. */
function wordsOf(device: Device, variable: string): Map<string, number> {
  const names = Object.entries(device.points.find(({ name }) => name === variable)?.stateNames ?? {});
  return new Map([
    ...Object.entries(TRUTH),
    ...names.reverse().map(([code, name]) => [name.toLowerCase(), Number(code)] as const),
  ]);
}

function valueIn(sheet: Sheet, row: SheetRow, column: number, words: Map<string, number> | undefined): number {
  const cell = (row.cells[column] ?? '').toLowerCase();
  // A state may be named "none".
  return words?.get(cell) ?? (NO_VALUE.test(cell) ? Number.NaN : (sheet.number(row, column) ?? Number.NaN));
}

/** The rows of each device. `has` says whether a file that names no device has any of this one's variables. */
function rowsByDevice(sheet: Sheet, options: HistoryOptions, has: (device: Device) => boolean): Map<Device, SheetRow[]> {
  const wanted = [...options.wanted.keys()];
  const column = sheet.column('device_id', 'device');
  if (column < 0) {
    const fitting = options.chosen ? wanted : wanted.filter(has);
    const keys = sheet.header.cells.map(columnKey);
    const hasOwnColumns = (device: Device): boolean => keys.some((key) => key.startsWith(columnKey(device.name)));
    if (fitting.length > 1 && !fitting.every(hasOwnColumns)) {
      throw new UsageError(
        `${sheet.name} does not name its device. Choose one with --device: ${fitting.map(({ name }) => name).join(', ')}`,
      );
    }
    return new Map(fitting.map((device) => [device, sheet.rows]));
  }
  const byName = new Map<string, SheetRow[]>();
  for (const row of sheet.rows) {
    const name = row.cells[column] ?? '';
    if (name === '') throw sheet.error(row, 'this row names no device');
    if (!byName.get(name)?.push(row)) byName.set(name, [row]);
  }
  const found = new Map<Device, SheetRow[]>();
  for (const [name, rows] of byName) {
    // The history of one device at another site can stand in for the one chosen.
    const standsFor = findDevice(name, options.devices) ?? (options.chosen && byName.size === 1 && wanted[0]);
    if (standsFor && options.wanted.has(standsFor)) found.set(standsFor, (found.get(standsFor) ?? []).concat(rows));
  }
  if (found.size > 0) return found;
  const named = [...byName.keys()].slice(0, 10).join(', ');
  throw new UsageError(
    `${sheet.name} has readings of ${named}, but the rules are for ${wanted.map(({ id }) => id).join(', ')}. ` +
      'To replay the readings of one device as those of another, name that one with --device.',
  );
}

interface RowReader {
  sheet: Sheet;
  warn(message: string): void;
  isGood(row: SheetRow): boolean;
  sampleAt(row: SheetRow, size: number): Sample;
}

function readLong({ sheet, isGood, sampleAt }: RowReader, rows: SheetRow[], variables: string[], device: Device): History {
  const words = variables.map((variable) => wordsOf(device, variable));
  const [variableColumn, valueColumn, qualityColumn] = [sheet.column('variable'), sheet.column('value'), sheet.column('quality')];
  const slots = new Map(variables.flatMap((name, slot) => [[name.toLowerCase(), slot] as const]));
  for (const [slot, name] of variables.entries()) slots.set(name, slot);
  const present = new Set<string>();
  // A spreadsheet that drops the seconds gives several polls one time: a variable's nth value belongs to the nth of them.
  const atTime = new Map<number, { samples: Sample[]; taken: number[] }>();
  for (const row of rows) {
    const blank = sampleAt(row, variables.length);
    const moment = atTime.get(blank.timeMs) ?? { samples: [], taken: [] };
    atTime.set(blank.timeMs, moment);
    const name = row.cells[variableColumn] ?? '';
    const slot = slots.get(name) ?? slots.get(name.toLowerCase());
    const nth = slot === undefined ? Math.max(0, moment.samples.length - 1) : (moment.taken[slot] ?? 0);
    const sample = moment.samples[nth] ?? blank;
    moment.samples[nth] = sample;
    sample.anyGood ||= isGood(row) && !NO_VALUE.test(row.cells[valueColumn] ?? '');
    if (slot === undefined) continue;
    moment.taken[slot] = nth + 1;
    present.add(variables[slot] as string);
    if (isGood(row)) sample.values[slot] = valueIn(sheet, row, valueColumn, words[slot]);
    else if (row.cells[qualityColumn] === 'over_range') sample.values[slot] = OVER_RANGE;
    sample.anyGood ||= Number.isFinite(sample.values[slot]);
  }
  return { samples: [...atTime.values()].flatMap(({ samples }) => samples), present };
}

function columnsOf(sheet: Sheet, device: Device, variables: string[]): number[] {
  return variables.map((variable) => {
    const { cells } = sheet.header;
    const exact = cells.indexOf(variable);
    return exact >= 0 && exact === cells.lastIndexOf(variable) ? exact : sheet.column(...columnNames(device, variable));
  });
}

function allColumnsOf(sheet: Sheet, device: Device): number[] {
  const names = device.points.map(({ name }) => name);
  return columnsOf(sheet, device, names).filter((column) => column >= 0);
}

function readWide({ sheet, isGood, sampleAt, warn }: RowReader, rows: SheetRow[], variables: string[], device: Device): History {
  const columns = columnsOf(sheet, device, variables);
  const all = allColumnsOf(sheet, device);
  const words = variables.map((variable) => wordsOf(device, variable));
  for (const variable of variables.filter((_, slot) => columns[slot] === -1)) {
    const near = sheet.header.cells.filter((cell) => columnKey(cell.split(/[\s([]/)[0] ?? '') === columnKey(variable));
    for (const cell of near)
      warn(`The column "${cell}" was not taken for ${variable}: it names another unit, or is not the value itself.`);
  }
  const samples = rows.map((row) => {
    const sample = sampleAt(row, variables.length);
    if (!isGood(row)) return sample;
    sample.values = columns.map((column, slot) => valueIn(sheet, row, column, words[slot]));
    sample.anyGood = sample.values.some(Number.isFinite) || all.some((column) => !NO_VALUE.test(row.cells[column] ?? ''));
    return sample;
  });
  return { samples, present: new Set(variables.filter((_, slot) => columns[slot] !== -1)) };
}

export function readHistory(name: string, text: string, options: HistoryOptions): Map<Device, History> {
  const sheet = openSheet(name, text, options.wanted);
  const timeOf = timeReader(sheet, options);
  if (sheet.rows.length === 0) throw new UsageError(`${name} has no readings below its header.`);
  const [variableColumn, qualityColumn, epochColumn] = [sheet.column('variable'), sheet.column('quality'), sheet.column('epoch')];
  const isLong = variableColumn >= 0 && sheet.column('value') >= 0;
  const reader: RowReader = {
    sheet,
    warn: options.warn,
    isGood: ({ cells }) => /^(good|ok|)$/i.test(cells[qualityColumn] ?? ''),
    sampleAt: (row, size) => ({
      timeMs: timeOf(row),
      epoch: row.cells[epochColumn] ?? '',
      values: new Array<number>(size).fill(Number.NaN),
      anyGood: false,
    }),
  };
  const listed = new Set(isLong ? sheet.rows.map(({ cells }) => cells[variableColumn]?.toLowerCase()) : []);
  const has = (device: Device): boolean =>
    isLong ? device.points.some((point) => listed.has(point.name.toLowerCase())) : allColumnsOf(sheet, device).length > 0;
  const histories = new Map<Device, History>();
  for (const [device, rows] of rowsByDevice(sheet, options, has)) {
    const variables = options.wanted.get(device) ?? [];
    const read = (some: SheetRow[]): History => {
      const history = (isLong ? readLong : readWide)(reader, some, variables, device);
      history.samples.sort((a, b) => a.timeMs - b.timeMs);
      return history;
    };
    histories.set(device, withSlowValues(device, variables, rows, read, isLong ? variableColumn : null));
  }
  return histories;
}
