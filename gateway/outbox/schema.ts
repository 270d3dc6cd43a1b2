// The store's tables, and the steps that bring an older store up to date.
import Database from 'better-sqlite3';
import { codeOf, messageOf, UsageError } from '../../shared/errors.ts';
import { isOnTrial } from '../platform/install.ts';

/** The smallest there is. A commit rewrites three or four pages, so this sets the wear on the card. */
export const PAGE_BYTES = 512;

// Format 1, which is never edited. A block's key is its epoch's number and its last seq, so a commit appends one row and
// updates nothing else. `urgent` is the number of records in a block that holds an event, and null for readings alone.
const BLOCKS = 'create table blocks (key integer primary key, urgent integer, data blob not null)';
const URGENT_BLOCKS = 'create index urgent_blocks on blocks (key) where urgent is not null';
const NOTES = 'create table notes (key text primary key, text text not null, checksum integer not null) without rowid';
const RESERVE = 'create table reserve (key integer primary key, filler blob)';
const FIRST_TABLES = ['blocks', 'notes', 'reserve'];

/**
 * The first step turns format 1 into format 2, and so on; a new store takes them all. Append only, and only for a change that
 * the last release could not run on, since it ends the way back. A step keeps the columns of format 1 as they are: read-only
 * commands and stores that were set aside are read without being migrated. It must be small, as the card may be full.
 * A release on trial takes no step, so the code must also run on a store that has not taken it.
 */
export const MIGRATIONS: ((db: Database.Database) => void)[] = [];

export const currentFormat = (): number => 1 + MIGRATIONS.length;

export class StoreDamaged extends Error {}

/** The store is whole, in the format of the last step that succeeded. */
export class MigrationFailed extends Error {}

function createFormatOne(db: Database.Database, statements: string[]): void {
  db.pragma(`page_size = ${PAGE_BYTES}`);
  db.pragma('journal_mode = WAL');
  db.transaction(() => db.exec([...statements, 'pragma user_version = 1'].join(';')))();
}

/**
 * A first page that leads to the blocks and notes of a store in any format, with the size and free list left for SQLite to
 * ignore. The reserve is cut short so that the schema needs no second page. A vacuum puts tables before indexes.
 */
export function pristineFirstPage(wasVacuumed: boolean): Buffer {
  const db = new Database(':memory:');
  const reserve = 'create table reserve (key)';
  createFormatOne(db, wasVacuumed ? [BLOCKS, NOTES, reserve] : [BLOCKS, URGENT_BLOCKS, NOTES, reserve]);
  const page = db.serialize().subarray(0, PAGE_BYTES).fill(0, 28, 40);
  db.close();
  return page;
}

/** Reads only the header. A newer schema may be beyond this SQLite, which would call it damaged. */
export function knownFormatOf(db: Database.Database, path: string): number {
  const format = db.pragma('user_version', { simple: true }) as number;
  if (format <= currentFormat()) return format;
  throw new UsageError(`${path} was written by a newer Holdfast (format ${format}). It is untouched: upgrade Holdfast again.`);
}

/** Each step is one transaction with its format number, so a power cut or a full disk leaves one format or the next. */
function migrate(db: Database.Database, from: number): void {
  for (let format = from; format < currentFormat(); format++) {
    try {
      db.transaction(() => {
        MIGRATIONS[format - 1]?.(db);
        db.pragma(`user_version = ${format + 1}`);
      }).immediate();
    } catch (error) {
      // Anything else, a step's own broken constraint included, must not get a sound store set aside.
      if (codeOf(error).startsWith('SQLITE_CORRUPT')) throw error;
      throw new MigrationFailed(`it could not be migrated from format ${format}, and is kept as it is (${messageOf(error)})`, {
        cause: error,
      });
    }
  }
}

/** A writer also creates an empty store, and migrates an older one. A release on trial leaves the way back open. */
export function checkSchema(db: Database.Database, format: number): void {
  const tables = db.prepare("select name from sqlite_schema where type = 'table'").pluck().all();
  if (tables.length === 0 && !db.readonly) createFormatOne(db, [BLOCKS, URGENT_BLOCKS, NOTES, RESERVE]);
  else if (format < 1 || FIRST_TABLES.some((table) => !tables.includes(table))) throw new StoreDamaged('it is not an outbox');
  if (!db.readonly && !isOnTrial()) migrate(db, tables.length === 0 ? 1 : format);
}
