/**
 * Both drivers give bigint and numeric as numbers, timestamps as Dates and JSON parsed.
 * Pass JSON as text, and write its parameter `$1::text::jsonb`.
 */
export interface Sql {
  query<Row = unknown>(text: string, values?: unknown[]): Promise<Row[]>;
}

export interface Transaction extends Sql {
  /** Runs several statements that take no parameters. */
  script(text: string): Promise<void>;
  /** `COPY target FROM STDIN (FORMAT binary)`. */
  copy(target: string, chunks: Iterable<Buffer>): Promise<void>;
}

export interface Database extends Sql {
  /** Resolves only after a durable COMMIT. Inside `work` use `tx` alone: PGlite has one connection and would wait for ever. */
  transaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T>;
  /** Calls back for each NOTIFY, and with null whenever listening (re)starts and some may have been missed. */
  listen(channel: string, onNotice: (payload: string | null) => void): void;
  close(): Promise<void>;
}

export function isAnswering(sql: Sql): Promise<boolean> {
  return sql.query('select').then(
    () => true,
    () => false,
  );
}
