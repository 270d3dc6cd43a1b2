// Lists that grow without end are read newest first, a page at a time.
import * as z from 'zod';

export const MAX_PAGE = 1000;
export const keySchema = z.coerce.number('must be a whole number').int().positive();

export const pageQuery = {
  limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(100),
  before: keySchema.optional().describe('The `next` of the previous page'),
};

export const nextSchema = z.number().nullable().describe('Pass it as `before` for older entries. Null on the last page');

export interface Page {
  limit: number;
  before?: number;
}

/** `rows` were asked for with a limit of one more than the page's. */
export function pageOf<Row extends { key: number }>(
  rows: Row[],
  { limit }: Page,
): { items: Omit<Row, 'key'>[]; next: number | null } {
  const kept = rows.slice(0, limit);
  return { items: kept.map(({ key: _key, ...item }) => item), next: rows.length > limit ? (kept.at(-1)?.key ?? null) : null };
}

/** A `where` clause of those conditions that have a value. `?` stands for it. */
export function whereOf(conditions: [sql: string, value: unknown][]): { where: string; values: unknown[] } {
  const given = conditions.filter(([, value]) => value !== undefined);
  const where = given.map(([sql], index) => sql.replaceAll('?', () => `$${index + 1}`)).join(' and ') || 'true';
  return { where, values: given.map(([, value]) => value) };
}
