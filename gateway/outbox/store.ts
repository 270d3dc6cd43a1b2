// One SQLite file of blocks and notes. All of the outbox's SQL is here, and in schema.ts.
import { appendFileSync, statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import Database from 'better-sqlite3';
import { MAX_SEQ } from '../../shared/codec/block.ts';
import { codeOf } from '../../shared/errors.ts';
import { type Notes, type SealedNote, seal } from './notes.ts';
import type { Position } from './position.ts';
import { checkSchema, knownFormatOf, PAGE_BYTES, StoreDamaged } from './schema.ts';

// The binding reads this as it opens its first database. A reader on a full disk needs a `file:` URI.
process.env.SQLITE_USE_URI = '1';

export const RESERVE_ROW_BYTES = 8192;
/** The last of the reserve is kept from records, for the counts of refusals and for deleting what has been acknowledged. */
export const BOOKKEEPING_ROWS = 2;
const MEMORY_PAGE_BYTES = 4096;

const KEY = '(? << 38 | ?)';
const POSITION = `key >> 38 as epoch, key & ${MAX_SEQ} as lastSeq`;

export interface BlockKey {
  epoch: number;
  lastSeq: number;
}

export interface BlockRow extends BlockKey {
  data: Buffer;
}

export interface SizedBlock extends BlockKey {
  bytes: number;
}

export interface NewBlock extends BlockRow {
  urgent: number | null;
}

export interface Change {
  blocks?: NewBlock[];
  /** Removes the blocks that end from the first position to the second, which `blocks` then replaces. */
  replacing?: [Position, Position];
  /** Undefined removes a note. */
  notes?: Notes;
  /** Removes the blocks that end at or before this position. */
  releaseThrough?: Position;
  /** How many rows of reserve to add, or to give up when negative. */
  reserveRows?: number;
  /** It may use the last of the reserve, as a release always may. Only for notes of bounded size. */
  isBookkeeping?: boolean;
}

export function isDamage(error: unknown): boolean {
  return error instanceof StoreDamaged || /^SQLITE_(CORRUPT|NOTADB|CONSTRAINT)/.test(codeOf(error));
}

export class Store {
  /** The disk was too full for SQLite's shared-memory file, and a writer without one shuts out every reader. */
  isExclusive = false;
  #connection: Database.Database | null = null;
  readonly #statements = new Map<string, Database.Statement>();
  #walSettings: string[] = [];
  #apply: ((change: Change) => void) | null = null;
  #isClosed = false;
  #pageLimit = 0;
  #reserveRows: number | null = null;

  constructor(
    readonly path: string,
    private readonly mode: 'read' | 'write',
  ) {
    this.#connect();
  }

  /** Lets readers in again, once the disk has room for the shared-memory file. The next use opens the store anew. */
  share(): void {
    this.#disconnect();
    this.isExclusive = false;
  }

  /** One durable transaction. */
  write(change: Change): void {
    const { reserveRows = 0 } = change;
    if (!change.isBookkeeping && !change.releaseThrough) {
      // What bookkeeping has drawn is put back first, so that records never get those pages.
      // A store that has never had room for a reserve works without one.
      const held = this.reserveRows();
      this.#commit(change, held === 0 ? reserveRows : Math.max(reserveRows, BOOKKEEPING_ROWS - held));
      return;
    }
    try {
      this.#commit(change, reserveRows);
    } catch (error) {
      if (codeOf(error) !== 'SQLITE_FULL' || this.reserveRows() === 0) throw error;
      this.#commit(change, -1);
    }
  }

  /** Blocks that end at or after `from`, in order. Finish or abandon the iteration before using the store again. */
  blocksFrom(from: Position): IterableIterator<BlockRow> {
    return this.#sql(`select ${POSITION}, data from blocks where key >= ${KEY} order by key`).iterate(
      ...from,
    ) as IterableIterator<BlockRow>;
  }

  lastBlockThrough(through: Position): BlockKey | undefined {
    return this.#sql(`select ${POSITION} from blocks where key <= ${KEY} order by key desc limit 1`).get(...through) as
      | BlockKey
      | undefined;
  }

  oldestBlocks(limit: number): SizedBlock[] {
    return this.#sql(`select ${POSITION}, length(data) as bytes from blocks order by key limit ?`).all(limit) as [];
  }

  urgentBlocksAfter(after: Position, limit: number): (BlockKey & { count: number })[] {
    const query = `select ${POSITION}, urgent as count from blocks indexed by urgent_blocks
      where urgent is not null and key > ${KEY} order by key limit ?`;
    return this.#sql(query).all(...after, limit) as [];
  }

  notes(): IterableIterator<SealedNote> {
    return this.#sql('select key, text, checksum from notes').iterate() as IterableIterator<SealedNote>;
  }

  reserveRows(): number {
    this.#reserveRows ??= this.#number('select count(*) from reserve');
    return this.#reserveRows;
  }

  sizes(): { fileBytes: number; freeBytes: number; walBytes: number } {
    return {
      fileBytes: this.#number('pragma page_count') * PAGE_BYTES,
      freeBytes: this.#number('pragma freelist_count') * PAGE_BYTES,
      walBytes: this.#walBytes(),
    };
  }

  /** Past this size a write fails as if the disk were full, but cleanly, before anything reaches the WAL. */
  limitFile(bytes: number): void {
    const pages = Math.max(1, Math.floor(bytes / PAGE_BYTES));
    if (pages !== this.#pageLimit) this.#db.pragma(`max_page_count = ${pages}`);
    this.#pageLimit = pages;
  }

  /** The WAL keeps its size between checkpoints, so that writing to it needs no new space on the disk. */
  sizeWal(checkpointBytes: number, keptBytes: number): void {
    this.#walSettings = [
      `wal_autocheckpoint = ${Math.floor(checkpointBytes / PAGE_BYTES)}`,
      `journal_size_limit = ${Math.floor(keptBytes)}`,
    ];
    for (const setting of this.#walSettings) this.#db.pragma(setting);
  }

  /** Claims the WAL's space ahead of need, as far as the disk allows. SQLite takes the zeros for unused frames. */
  allocateWal(bytes: number): void {
    const walBytes = this.#walBytes();
    // Zeros in place of its header would be damage.
    if (walBytes === 0) return;
    const page = Buffer.alloc(MEMORY_PAGE_BYTES);
    try {
      // Linux caches one long write as one piece, all of which then counts as written by each commit.
      for (let size = walBytes; size < bytes; size += page.length)
        appendFileSync(`${this.path}-wal`, page.subarray(0, bytes - size), { flush: size + page.length >= bytes });
    } catch (error) {
      if (!/^(ENOSPC|EDQUOT)$/.test(codeOf(error))) throw error;
    }
  }

  /** False when a reader kept it from finishing. */
  checkpoint(): boolean {
    const [result] = this.#db.pragma('wal_checkpoint(RESTART)') as { busy: number }[];
    return result?.busy === 0;
  }

  shrink(): void {
    this.#db.exec('vacuum');
    this.checkpoint();
  }

  /** What SQLite finds wrong with the file's structure. */
  structuralProblems(): string[] {
    return (this.#sql('pragma quick_check(20)').pluck().all() as string[]).filter((line) => line !== 'ok');
  }

  /** The last writer to close would delete the WAL, whose space a restart on a full disk needs. A reader outlives it. */
  close(): void {
    let reader: Store | undefined;
    try {
      if (this.mode === 'write' && this.#connection && !this.isExclusive && this.checkpoint()) {
        // Any write now starts the WAL afresh, so that its old frames can never be replayed over the database.
        this.#db.pragma(`user_version = ${knownFormatOf(this.#db, this.path)}`);
        reader = new Store(this.path, 'read');
      }
    } catch {
      // Everything is in the WAL already.
    }
    this.#disconnect();
    this.#isClosed = true;
    reader?.close();
  }

  get #db(): Database.Database {
    if (this.#isClosed) throw new Error('The outbox is closed');
    return this.#connection ?? this.#connect();
  }

  #connect(): Database.Database {
    try {
      return this.#open(true);
    } catch (error) {
      if (!codeOf(error).startsWith('SQLITE_IOERR_SHM')) throw error;
      return this.#open(false);
    }
  }

  /** Without shared memory SQLite indexes the WAL on the heap: for a reader, only until a writer has made that file. */
  #open(hasSharedMemory: boolean): Database.Database {
    const isReader = this.mode === 'read';
    const name = isReader && !hasSharedMemory ? `${pathToFileURL(this.path)}?readonly_shm=1` : this.path;
    // No waiting for locks in the daemon: the same thread runs the buses.
    const db = new Database(name, { readonly: isReader, timeout: isReader ? 200 : 0 });
    this.#connection = db;
    this.isExclusive = !isReader && !hasSharedMemory;
    try {
      if (this.isExclusive) db.pragma('locking_mode = EXCLUSIVE');
      const format = knownFormatOf(db, this.path);
      // In WAL mode this library falls back to NORMAL unless told, and NORMAL loses commits in a power cut.
      db.pragma('synchronous = FULL');
      for (const setting of ['cache_size = -256', ...this.#walSettings]) db.pragma(setting);
      checkSchema(db, format);
    } catch (error) {
      this.#disconnect();
      throw error;
    }
    return db;
  }

  #disconnect(): void {
    this.#connection?.close();
    this.#connection = null;
    this.#statements.clear();
    this.#apply = null;
    this.#pageLimit = 0;
  }

  #commit(change: Change, reserveRows: number): void {
    if (reserveRows !== 0) this.#reserveRows = null;
    this.#apply ??= this.#db.transaction((change: Change) => this.#run(change)).immediate;
    this.#apply({ ...change, reserveRows });
  }

  #run({ blocks = [], notes = new Map(), replacing, releaseThrough, reserveRows = 0 }: Change): void {
    if (replacing) this.#sql(`delete from blocks where key between ${KEY} and ${KEY}`).run(...replacing.flat());
    if (releaseThrough) this.#sql(`delete from blocks where key <= ${KEY}`).run(...releaseThrough);
    if (reserveRows < 0) this.#sql('delete from reserve where key in (select key from reserve limit ?)').run(-reserveRows);
    for (const { epoch, lastSeq, urgent, data } of blocks) {
      this.#sql(`insert into blocks values (${KEY}, ?, ?)`).run(epoch, lastSeq, urgent, data);
    }
    for (const [key, value] of notes) {
      if (value === undefined) this.#sql('delete from notes where key = ?').run(key);
      else this.#sql('insert or replace into notes values (:key, :text, :checksum)').run(seal(key, value));
    }
    for (let row = 0; row < reserveRows; row++)
      this.#sql(`insert into reserve (filler) values (zeroblob(${RESERVE_ROW_BYTES}))`).run();
  }

  #walBytes(): number {
    return statSync(`${this.path}-wal`, { throwIfNoEntry: false })?.size ?? 0;
  }

  #number(query: string): number {
    return this.#sql(query).pluck().get() as number;
  }

  #sql(query: string): Database.Statement {
    let statement = this.#statements.get(query);
    if (!statement) {
      statement = this.#db.prepare(query);
      this.#statements.set(query, statement);
    }
    return statement;
  }
}
