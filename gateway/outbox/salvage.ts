// A damaged store is not copied, which would take minutes and space that may not exist. It is read where it lies.
import { closeSync, openSync, readSync, writeSync } from 'node:fs';
import { MAX_SEQ } from '../../shared/codec/block.ts';
import { UsageError } from '../../shared/errors.ts';
import { type Notes, type SealedNote, unseal } from './notes.ts';
import type { Position } from './position.ts';
import { PAGE_BYTES, pristineFirstPage } from './schema.ts';
import { type BlockRow, isDamage, Store } from './store.ts';

const TABLE_PAGE_TYPES = [0x05, 0x0d];

/** Null when nothing of it can be read. Any other failure is thrown: it may pass, and must not become a loss. */
export function openDamaged(path: string): Store | null {
  try {
    return new Store(path, 'read');
  } catch (error) {
    if (isDamage(error) || error instanceof UsageError) return null;
    throw error;
  }
}

/** The first page is the one most often written, and without it no other can be found. */
export function mendFirstPage(path: string): void {
  const store = openDamaged(path);
  store?.close();
  if (store) return;
  const file = openSync(path, 'r+');
  try {
    // The fourth page is the root of `notes`, which SQLite keeps as an index, until a vacuum gives it to `reserve`.
    const pageType = Buffer.alloc(1);
    readSync(file, pageType, 0, 1, 3 * PAGE_BYTES);
    writeSync(file, pristineFirstPage(TABLE_PAGE_TYPES.includes(pageType[0] as number)));
  } finally {
    closeSync(file);
  }
}

export function salvageNotes(store: Store): Notes {
  const sealed: SealedNote[] = [];
  try {
    for (const note of store.notes()) sealed.push(note);
  } catch (error) {
    if (!isDamage(error)) throw error;
  }
  return unseal(sealed);
}

function canSeek(store: Store, position: Position): boolean {
  try {
    for (const _ of store.blocksFrom(position)) break;
    return true;
  } catch (error) {
    if (!isDamage(error)) throw error;
    return false;
  }
}

/** The first seq after a damaged stretch. Steps grow with the distance, and start again small from the last failure. */
function seqAfterDamage(store: Store, [epoch, seq]: Position): number | null {
  for (let origin = seq, failed = seq; failed < MAX_SEQ; ) {
    const probe = Math.min(MAX_SEQ, failed + 1 + Math.floor((failed - origin) / 16));
    if (!canSeek(store, [epoch, probe])) failed = probe;
    else if (probe === failed + 1) return probe;
    else origin = failed;
  }
  return null;
}

/** Like `Store.blocksFrom`, but it steps over the pages of this epoch that cannot be read. */
export function* salvageBlocks(store: Store, [epoch, seq]: Position): Generator<BlockRow> {
  for (let next: number | null = seq; next !== null; ) {
    try {
      for (const row of store.blocksFrom([epoch, next])) {
        if (row.epoch === epoch) next = Math.max(next, row.lastSeq + 1);
        yield row;
      }
      return;
    } catch (error) {
      if (!isDamage(error)) throw error;
      next = seqAfterDamage(store, [epoch, next]);
    }
  }
}
