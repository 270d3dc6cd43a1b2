// Each site's values for a template's placeholders, from and to a spreadsheet.
import * as z from 'zod';
import { InvalidFile, type Problem } from '../../../shared/config/yaml-file.ts';
import { exportText } from '../../../shared/text/export.ts';
import { columnKey, readSheet, Sheet, type SheetRow } from '../../../shared/text/spreadsheet.ts';
import { isGatewayFact, type Placeholder } from './placeholders.ts';

export const siteValuesSchema = z.array(z.object({ gateway: z.string(), values: z.record(z.string(), z.string()) }));
/** By id. A value is never empty. */
export type SiteValues = z.infer<typeof siteValuesSchema>;

const GATEWAY_HEADINGS = ['gateway', 'gateway id', 'site', 'site id', 'id'];
const MAX_VALUE_LENGTH = 1024;
/** Digits as a spreadsheet formats them. Several points alone make an address, such as 192.168.100.200. */
const FORMATTED_NUMBER = /^[+\u2212-]?(?![\d.]*\.\d+\.\d+$)[.,]?\d[\d.,'’\s]*(e[+-]?\d+)?$/i;

export function namesOf(placeholders: Placeholder[]): string[] {
  const own = placeholders.filter(({ name }) => !isGatewayFact(name));
  return [...new Map(own.map(({ name }) => [columnKey(name), name])).values()];
}

/** As with headings, letter case and punctuation do not count. */
export function lookUp(values: Record<string, string>, name: string): string | undefined {
  return Object.entries(values).find(([key]) => columnKey(key) === columnKey(name))?.[1];
}

/** The quote is what `valuesAsCsv` puts before text that a spreadsheet would run. */
function textIn(sheet: Sheet, row: SheetRow, column: number): string {
  const cell = (row.cells[column] ?? '').replace(/^'(?=[=+\-@＝＋－＠])/, '').replace(/\r\n?/g, '\n');
  const where = `column "${sheet.header.cells[column]}"`;
  if (cell.includes('\uFFFD')) throw sheet.error(row, `${where} is not UTF-8 text. Save the file as "CSV UTF-8".`);
  if (/(?![\t\n])[\p{Cc}\p{Cs}]/u.test(cell)) throw sheet.error(row, `${where} has a control character`);
  if (cell.length > MAX_VALUE_LENGTH) throw sheet.error(row, `${where} has more than ${MAX_VALUE_LENGTH} characters`);
  if (/^#(N\/A|REF!|VALUE!|NAME\?|DIV\/0!|NUM!)$/.test(cell))
    throw sheet.error(row, `${where} has the spreadsheet's error ${cell}`);
  return cell.normalize();
}

/** An empty cell gives an empty value. Throws UsageError. */
export function readValues(
  name: string,
  text: string,
  placeholders: Placeholder[],
  gatewayIds: Set<string>,
): { given: SiteValues; warnings: string[] } {
  const names = namesOf(placeholders);
  const keys = new Set(names.map(columnKey));
  const headings = GATEWAY_HEADINGS.filter((heading) => !keys.has(columnKey(heading)));
  const namesGateway = (cell: string): boolean => headings.some((heading) => columnKey(heading) === columnKey(cell));
  const sheet = readSheet(name, text, {
    matches: (cells) => cells.some(namesGateway) && cells.some((cell) => keys.has(columnKey(cell))),
    description: `a column "gateway" and one for a placeholder of the template, which has ${names.join(', ') || 'none'}`,
  });
  if (sheet.rows.length === 0) throw sheet.error(sheet.header, 'there is no row of values below the header');
  const idColumn = sheet.column(...headings);
  const columns = names.map((one) => ({ name: one, column: sheet.column(one) })).filter(({ column }) => column >= 0);
  const numeric = new Set(placeholders.flatMap((one) => (one.mayBeNumber ? sheet.column(one.name) : [])));
  const isNumber = (cell: string, column: number): boolean => numeric.has(column) && FORMATTED_NUMBER.test(cell);
  // Only these may settle what 1.250 means: an address would pass for thousands.
  const numberRows = sheet.rows.map(({ line, cells }) => ({ line, cells: cells.filter(isNumber) }));
  const numbers = new Sheet(name, sheet.separator, sheet.header, numberRows);
  const valueIn = (row: SheetRow, column: number): string => {
    const cell = textIn(sheet, row, column);
    return isNumber(cell, column) && !/^-?\d+$/.test(cell) ? String(numbers.numberIn(row, column, cell)) : cell;
  };

  const problems: Problem[] = [];
  const lines = new Map<string, number>();
  const given = sheet.rows.map((row) => {
    const gateway = textIn(sheet, row, idColumn);
    const report = (message: string): unknown => problems.push({ file: name, line: row.line, message });
    if (!gatewayIds.has(gateway)) report(gateway ? `there is no gateway ${JSON.stringify(gateway)}` : 'names no gateway');
    else if (lines.has(gateway)) report(`${gateway} is on line ${lines.get(gateway)} too`);
    lines.set(gateway, row.line);
    return { gateway, values: Object.fromEntries(columns.map((one) => [one.name, valueIn(row, one.column)])) };
  });
  if (problems.length > 0) throw new InvalidFile(problems);
  const unused = sheet.header.cells.filter((cell, column) => cell && column !== idColumn && !keys.has(columnKey(cell)));
  const warnings = unused.map((cell) => `The column ${JSON.stringify(cell)} is left out: the template has no such placeholder.`);
  return { given, warnings };
}

/** Gateways and names that are not given keep their values, and an empty one removes a value. */
export function mergeValues(stored: SiteValues, given: SiteValues): SiteValues {
  const merged = new Map(stored.map(({ gateway, values }) => [gateway, values]));
  for (const { gateway, values } of given) {
    const kept = Object.entries(merged.get(gateway) ?? {}).filter(([name]) => lookUp(values, name) === undefined);
    merged.set(gateway, Object.fromEntries([...kept, ...Object.entries(values).filter(([, value]) => value !== '')]));
  }
  return [...merged.keys()]
    .sort()
    .map((gateway) => ({ gateway, values: merged.get(gateway) ?? {} }))
    .filter(({ values }) => Object.keys(values).length > 0);
}

/** What `readValues` reads back. */
export async function valuesAsCsv(names: string[], sites: SiteValues): Promise<string> {
  // As a number, -5 needs no quote before it.
  const cell = (value?: string): unknown => (value !== undefined && String(Number(value)) === value ? Number(value) : value);
  const rows = sites.map(({ gateway, values }) => ({
    ...Object.fromEntries(names.map((name) => [name, cell(lookUp(values, name))])),
    gateway,
  }));
  let text = '';
  for await (const piece of exportText('csv', ['gateway', ...names], [rows])) text += piece;
  return text;
}
