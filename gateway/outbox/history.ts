// Reads accepted records back, from the store and from any damaged ones set aside, and explains each that is missing.
import { Malformed } from '../../shared/codec/bits.ts';
import {
  type BlockSummary,
  decodeBlock,
  MAX_BLOCK_RECORDS,
  MAX_SEQ,
  summarizeBlock,
  weightOf,
} from '../../shared/codec/block.ts';
import { numbersIn, type Range } from '../../shared/ranges.ts';
import type { LossReason } from '../../shared/records/events.ts';
import type { StreamRecord } from '../../shared/records/record.ts';
import { Catalogue, type Epoch, readCatalogueCopy } from './catalogue.ts';
import { setAsidePaths } from './files.ts';
import { type Notes, unseal } from './notes.ts';
import { RELEASES_KEY, type Releases, releaseCovering } from './releases.ts';
import { openDamaged, salvageBlocks, salvageNotes } from './salvage.ts';
import type { BlockRow, Store } from './store.ts';

export interface Found {
  records: StreamRecord[];
}

export interface StoredBlock extends BlockSummary {
  data: Buffer;
}

export interface Missing {
  lost: Range;
  reason: LossReason;
  corrupt: BlockRow[];
}

export type Fetched = Found | Missing;

/** A key with a flipped bit can look like a later epoch's, so one such row does not end an epoch. */
const ROWS_PAST_EPOCH = 3;
const MAX_CORRUPT_KEPT = 16;
const MAX_EPOCH_NUMBER = 2 ** 24;

/** The blocks of an epoch, or the rows that fail to be one. A block's own header is trusted over its key. */
function* blocksOf<Read>(
  rows: Iterable<BlockRow>,
  epoch: Epoch,
  read: (epoch: string, bytes: Buffer) => Read,
): Generator<{ row: BlockRow; block: Read | null }> {
  let rowsPast = 0;
  for (const row of rows) {
    let block: Read | null = null;
    try {
      if (Buffer.isBuffer(row.data)) block = read(epoch.id, row.data);
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
    }
    if (block || row.epoch === epoch.number) yield { row, block };
    else if (++rowsPast >= ROWS_PAST_EPOCH) return;
  }
}

export class History {
  readonly catalogue: Catalogue;
  releases: Releases;
  #damaged: Store[] = [];

  /** The notes of the store, or failing that of the newest damaged one. */
  readonly notes: Notes;
  /** Whether those notes came from somewhere other than the store. */
  readonly isSalvaged: boolean;
  /** By its blocks, which can outlive an epoch's note. */
  readonly newestStoredEpoch: number;

  constructor(
    readonly dataDir: string,
    public store: Store | null,
  ) {
    const own = store ? unseal(store.notes()) : new Map();
    const salvaged = this.reopenDamaged();
    if (own.size > 0) salvaged.clear();
    this.catalogue = new Catalogue([own, salvaged, readCatalogueCopy(dataDir)]);
    this.isSalvaged = own.size === 0 && this.catalogue.epochs.length > 0;
    this.notes = own.size > 0 ? own : salvaged;
    this.releases = (this.notes.get(RELEASES_KEY) as Releases | undefined) ?? [];
    this.newestStoredEpoch = store?.lastBlockThrough([MAX_EPOCH_NUMBER, MAX_SEQ])?.epoch ?? 0;
    for (const epoch of this.catalogue.epochs) if (epoch.running) this.#findEnd(epoch, own);
  }

  /** Returns the notes that can be read from the newest damaged store. */
  reopenDamaged(): Notes {
    for (const store of this.#damaged.splice(0)) store.close();
    this.#damaged = setAsidePaths(this.dataDir).flatMap((path) => openDamaged(path) ?? []);
    return this.#damaged[0] ? salvageNotes(this.#damaged[0]) : new Map();
  }

  /** The records from the start of `range`, up to about `maxWeight`; or else the stretch from there that is lost. */
  fetch(epoch: Epoch, [first, last]: Range, maxWeight: number): Fetched {
    const corrupt: BlockRow[] = [];
    let nextSeq = last + 1;
    for (const rows of this.#sources(epoch, first)) {
      const result = this.#readRun(rows, epoch, [first, last], maxWeight, corrupt);
      if (typeof result !== 'number') return result;
      nextSeq = Math.min(nextSeq, result);
    }
    const release = releaseCovering(this.releases, [epoch.number, first]);
    if (!release) return { lost: [first, nextSeq - 1], reason: corrupt.length > 0 ? 'corrupt_block' : 'store_damaged', corrupt };
    const releasedThrough = release.through[0] === epoch.number ? release.through[1] : last;
    return { lost: [first, Math.min(nextSeq - 1, releasedThrough)], reason: release.reason, corrupt: [] };
  }

  /** The store's blocks from the one that holds `first`, undecoded, for as long as they are sound and consecutive. */
  *storedFrom(epoch: Epoch, first: number): Generator<StoredBlock> {
    let next = first;
    for (const { row, block } of blocksOf(this.store?.blocksFrom([epoch.number, first]) ?? [], epoch, summarizeBlock)) {
      if (!block || block.range[0] > next || block.range[1] < next) return;
      if (numbersIn(block.layouts).some((number) => this.catalogue.layoutText(number, epoch) === undefined)) return;
      yield { ...block, data: row.data };
      next = block.range[1] + 1;
    }
  }

  close(): void {
    for (const store of [this.store, ...this.#damaged.splice(0)]) store?.close();
    this.store = null;
  }

  *#sources(epoch: Epoch, first: number): Generator<Iterable<BlockRow>> {
    if (this.store) yield this.store.blocksFrom([epoch.number, first]);
    for (const store of this.#damaged) yield salvageBlocks(store, [epoch.number, first]);
  }

  /** When this source lacks the first seq, returns the next one that it has. */
  #readRun(rows: Iterable<BlockRow>, epoch: Epoch, [first, last]: Range, maxWeight: number, corrupt: BlockRow[]): Found | number {
    const records: StreamRecord[] = [];
    let weight = 0;
    let next = first;
    const soFar = (nextHeld: number): Found | number => (records.length > 0 ? { records } : nextHeld);
    for (const { row, block } of blocksOf(rows, epoch, decodeBlock)) {
      if (!block) {
        if (next > first) return soFar(next);
        if (corrupt.length < MAX_CORRUPT_KEPT) corrupt.push(row);
        continue;
      }
      if (block.firstSeq > next) return soFar(block.firstSeq);
      for (const record of block.records.slice(next - block.firstSeq)) {
        // Without its layout a reading has no meaning, and is as good as lost.
        const isUsable = record.kind !== 'reading' || this.catalogue.layoutText(record.layout, epoch) !== undefined;
        if (next > first && isUsable !== records.length > 0) return soFar(next);
        if (isUsable) records.push(record);
        weight += weightOf(record);
        if (++next > last || weight >= maxWeight || records.length >= MAX_BLOCK_RECORDS) return soFar(next);
      }
    }
    return soFar(last + 1);
  }

  /** A running epoch's note lags behind its blocks. Its end is certain only if the store that it ran on is sound. */
  #findEnd(epoch: Epoch, own: Notes): void {
    const newest = this.store?.lastBlockThrough([epoch.number, MAX_SEQ]);
    const [releasedEpoch, releasedSeq] = this.releases.at(-1)?.through ?? [0, 0];
    if (releasedEpoch === epoch.number) epoch.lastSeq = Math.max(epoch.lastSeq, releasedSeq);
    const from = Math.max(epoch.lastSeq, newest?.epoch === epoch.number ? newest.lastSeq : 0);
    epoch.endKnown = [...own.values()].includes(epoch);
    for (const rows of this.#sources(epoch, from)) {
      for (const { row, block } of blocksOf(rows, epoch, summarizeBlock)) {
        epoch.lastSeq = Math.max(epoch.lastSeq, block?.range[1] ?? row.lastSeq);
      }
    }
  }
}
