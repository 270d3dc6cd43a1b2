// Tells a failure of the database, which passes, from a fault of our own, which the same input would meet again.
import { Malformed } from '../../shared/codec/bits.ts';
import { codeOf } from '../../shared/errors.ts';
import type { Database, Transaction } from '../platform/db/database.ts';
import { UnencodableText } from '../platform/db/remedies.ts';

/** The gateway took for granted an epoch or a layout that this database does not have. It has to say hello again. */
export class OutOfStep extends Error {}

/** Another transaction stored some of the same records first, or learnt of another time or a twin for them. */
export class Overtaken extends Error {}

/** The batch is sound, and can be stored once some holes have healed. */
export class TooFragmented extends Error {}

/** Where an error first showed. Its code cannot tell: a hook may have a socket of its own. */
const origins = new WeakMap<object, 'database' | 'code'>();

/**
 * SQLSTATEs that blame the statement or its data. Not an exhausted sequence (2200H), a withdrawn privilege (42501) or a
 * table that is gone (42P01), which the operator can put right.
 */
const WRONG_STATEMENT = /^((0A|2[01F]|23|3[89B]|44|P0)...|22(?!00H)...|25P02|42(?!501|P01)...|540(01|11|23))$/;
/** Their codes are also those of a broken connection, and of the stop before transaction id wraparound. */
const WRONG_STATEMENT_IN = /^(exec_bind_message|index_form_tuple\w*|_bt_check_third_page)$/;

function noting(origin: 'database' | 'code'): (error: unknown) => never {
  return (error) => {
    const thrown = error instanceof Object ? error : new Error(String(error));
    if (!origins.has(thrown)) origins.set(thrown, origin);
    throw thrown;
  };
}
const [fromDatabase, fromCode] = [noting('database'), noting('code')];

function* watchChunks(chunks: Iterable<Buffer>): Generator<Buffer> {
  const iterator = chunks[Symbol.iterator]();
  const next = (): IteratorResult<Buffer> => {
    try {
      return iterator.next();
    } catch (error) {
      return fromCode(error);
    }
  };
  for (let step = next(); !step.done; step = next()) yield step.value;
}

export function watchTransaction(tx: Transaction): Transaction {
  return {
    query: <Row>(text: string, values?: unknown[]) => tx.query<Row>(text, values).catch(fromDatabase),
    script: (text) => tx.script(text).catch(fromDatabase),
    copy: (target, chunks) => tx.copy(target, watchChunks(chunks)).catch(fromDatabase),
  };
}

/** The same database, with errors whose origin `isDatabaseFailure` knows. */
export function watchDatabase(db: Database): Database {
  return {
    ...db,
    query: <Row>(text: string, values?: unknown[]) => db.query<Row>(text, values).catch(fromDatabase),
    transaction: (work) => db.transaction((tx) => work(watchTransaction(tx)).catch(fromCode)).catch(fromDatabase),
  };
}

/** Nothing is acknowledged after one of these, and the message may safely come again. */
export function isDatabaseFailure(error: unknown): boolean {
  if (error instanceof Overtaken) return true;
  // The driver throws a TypeError for a parameter that it cannot send.
  if (!(error instanceof Object) || origins.get(error) !== 'database' || error instanceof TypeError) return false;
  return !WRONG_STATEMENT.test(codeOf(error)) && !WRONG_STATEMENT_IN.test((error as { routine?: string }).routine ?? '');
}

/** A bug, or text that the database's encoding lacks. Neither the gateway nor waiting can mend it. */
export function isOwnFault(error: unknown): boolean {
  return !(
    error instanceof Malformed ||
    error instanceof OutOfStep ||
    error instanceof TooFragmented ||
    isDatabaseFailure(error)
  );
}

export const ENCODING_REASON = 'database_encoding';

export function parkReasonOf(fault: unknown): string {
  return fault instanceof UnencodableText ? ENCODING_REASON : 'internal_error';
}

/** Undoes `work` if it meets a fault of our own, and returns that fault. The transaction can then go on. */
export async function faultOf(tx: Transaction, work: (tx: Transaction) => Promise<void>): Promise<{ fault: unknown } | null> {
  const watched = watchTransaction(tx);
  await watched.script('savepoint attempt');
  try {
    await work(watched);
    await watched.script('release attempt');
    return null;
  } catch (fault) {
    if (!isOwnFault(fault)) throw fault;
    await watched.script('rollback to attempt; release attempt');
    return { fault };
  }
}
