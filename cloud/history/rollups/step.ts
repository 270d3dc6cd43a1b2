import type { Sql } from '../../platform/db/database.ts';

/** One kind of bounded work on history. Its items are named by ids that an operator knows. */
export interface Step {
  /** An item's name in the log is this, then its id. */
  name: string;
  /** The items that have work waiting, but for those in `skipped`. */
  find(sql: Sql, skipped: string[]): Promise<string[]>;
  /** Does some of the work of these items, if another replica has not. It may return a line to log once that is committed. */
  run(tx: Sql, ids: string[]): Promise<unknown>;
}

export async function idsFrom(sql: Sql, query: string, values: unknown[]): Promise<string[]> {
  return [...new Set((await sql.query<{ id: string }>(query, values)).map(({ id }) => id))];
}
