// The one writer of exported readings, for both ends.
import { stringify } from 'csv-stringify/sync';

export const EXPORT_FORMATS = ['csv', 'jsonl'] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

/** What a spreadsheet would run as a formula, the full-width signs included. */
const FORMULA_START = /^[=+\-@\t\r＝＋－＠]/;

// The library's `escape_formulas` would also turn negative numbers into text.
const cast = {
  string: (text: string): string => (FORMULA_START.test(text) ? `'${text}` : text),
  date: (date: Date): string => date.toISOString(),
  boolean: String,
};

function csvLines(rows: unknown[][]): string {
  return stringify(rows, { cast, quoted_match: /[;\t\r]/ });
}

/** One piece of text for each batch, after a header for CSV. Dates become ISO 8601 in UTC; a missing value is empty, or null. */
export async function* exportText(
  format: ExportFormat,
  columns: string[],
  batches: AsyncIterable<object[]> | Iterable<object[]>,
): AsyncIterable<string> {
  const cellsOf = (row: object): unknown[] => columns.map((column) => (row as Record<string, unknown>)[column] ?? null);
  const jsonLine = (row: object): string => {
    const ordered: Record<string, unknown> = {};
    for (const column of columns) ordered[column] = (row as Record<string, unknown>)[column] ?? null;
    return `${JSON.stringify(ordered)}\n`;
  };
  if (format === 'csv') yield csvLines([columns]);
  for await (const rows of batches) {
    if (rows.length > 0) yield format === 'csv' ? csvLines(rows.map(cellsOf)) : rows.map(jsonLine).join('');
  }
}
