// Whether the database would take a write now. A server that is read-only or out of disk still answers `select`.
import { codeOf } from '../../../shared/errors.ts';
import type { Database } from '../../platform/db/database.ts';

const OVER_TEMP_FILE_LIMIT = '53400';

/** Meets the locks, privileges and read-only state that a batch would, and the stop before wraparound. It stores nothing. */
const WRITE = 'insert into holdfast.polls select * from holdfast.polls where false; select pg_current_xact_id()';

/**
 * Takes a megabyte on the disk that has the readings, and gives it back: a function's rows spill into a temporary file.
 * A row written to a table would show nothing, since it fits into a page that is already there.
 */
const TAKE_SPACE = `set local work_mem = '64kB';
  select set_config('temp_tablespaces', coalesce(
    (select quote_ident(tablespace) from pg_tables where schemaname = 'holdfast' and tablename = 'polls'), ''), true);
  select count(*) from unnest(array_fill(repeat('x', 1000), array[1000]))`;

export async function requireWritable(db: Database): Promise<void> {
  try {
    await db.transaction((tx) => tx.script(`${WRITE}; ${TAKE_SPACE}`));
  } catch (error) {
    if (codeOf(error) !== OVER_TEMP_FILE_LIMIT) throw error;
  }
}
