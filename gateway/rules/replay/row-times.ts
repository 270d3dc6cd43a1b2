// When each row of a CSV file was measured.
import { messageOf } from '../../../shared/errors.ts';
import { columnKey, type Sheet, type SheetRow } from '../../../shared/text/spreadsheet.ts';
import { AmbiguousDate, type DateOrder, dateOrderOf, parseSpreadsheetTime } from '../../../shared/text/time.ts';

export interface TimeColumnOptions {
  dateOrder?: DateOrder;
  utc?: boolean;
  warn(message: string): void;
}

export const TIME_COLUMN = /^(eventtime|timestamp|dateandtime|datetime|time|ts|date)(utc|gmt|local)?$/;

const DAY_MS = 86_400_000;
const MAX_EDGE_ROWS = 10;

function timeColumn(sheet: Sheet): { textOf(row: SheetRow): string; saysUtc: boolean } {
  const keys = sheet.header.cells.map(columnKey);
  const find = (name: RegExp): number => keys.findIndex((key) => name.test(TIME_COLUMN.exec(key)?.[1] ?? ''));
  const date = find(/^date$/);
  const time = [/^eventtime$/, /^(timestamp|date(and)?time|ts)$/, /^time$/].map(find).find((column) => column >= 0) ?? date;
  return {
    textOf({ cells }): string {
      const text = cells[time] ?? '';
      return date >= 0 && date !== time && /^\d\d?:/.test(text) ? `${cells[date]} ${text}` : text;
    },
    saysUtc: /(utc|gmt)$/.test(keys[time] ?? ''),
  };
}

/** Rows of units above the readings, and of totals below them. */
function dropEdgeRows({ rows, name }: Sheet, hasTime: (row: SheetRow) => boolean, warn: (message: string) => void): void {
  const [first, last] = [rows.findIndex(hasTime), rows.findLastIndex(hasTime)];
  if (first < 0 || first + (rows.length - 1 - last) > MAX_EDGE_ROWS) return;
  const below = rows.splice(last + 1);
  for (const { line } of [...rows.splice(0, first), ...below]) warn(`${name}:${line}: left out, since it has no time.`);
}

/** When this machine's clocks go back, by an hour or by half of one, some times come twice. */
function lastOccurrence(ms: number): number {
  const offsetMs = (atMs: number): number => new Date(atMs).getTimezoneOffset() * 60_000;
  const againMs = ms + offsetMs(ms + DAY_MS) - offsetMs(ms);
  return againMs > ms && offsetMs(againMs) !== offsetMs(ms) ? againMs : ms;
}

/** Also takes the rows that are not readings out of the sheet. Give the result each device's rows in the order of the file. */
export function timeReader(sheet: Sheet, { dateOrder, utc, warn }: TimeColumnOptions): (row: SheetRow) => number {
  const { textOf, saysUtc } = timeColumn(sheet);
  dropEdgeRows(sheet, (row) => /\d/.test(textOf(row)), warn);
  const telling = dateOrder
    ? undefined
    : sheet.rows.find((row) => /^\D*\d\d?[./-]/.test(textOf(row)) && dateOrderOf(textOf(row)));
  const order = telling ? dateOrderOf(textOf(telling)) : dateOrder;
  let warned = false;
  let last = { text: '\n', ms: 0 };

  function read(text: string): number {
    const utcMs = parseSpreadsheetTime(text, { dateOrder: order, zone: 'utc' });
    const ms = utc || saysUtc ? utcMs : parseSpreadsheetTime(text, { dateOrder: order });
    if (ms === utcMs) return ms;
    if (!warned)
      warn("The file's times name no zone. They were read as local, and are shown in UTC. If they are UTC, add --utc.");
    warned = true;
    return ms < last.ms ? lastOccurrence(ms) : ms;
  }

  return (row) => {
    const text = textOf(row);
    try {
      if (text !== last.text) last = { text, ms: read(text) };
      return last.ms;
    } catch (error) {
      throw sheet.error(row, `${messageOf(error)}${error instanceof AmbiguousDate ? ' Or give --date-order dmy or mdy.' : ''}`);
    }
  };
}
