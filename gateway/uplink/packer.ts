// Turns a range of the outbox into one frame: a batch of about the wanted size, or a declared loss.
import { encodeBlock, MAX_BLOCK_VALUES, weightOf } from '../../shared/codec/block.ts';
import type { Log } from '../../shared/log.ts';
import type { Range } from '../../shared/ranges.ts';
import type { LossReason } from '../../shared/records/events.ts';
import { encodeFrame } from '../../shared/wire/frame.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import { quarantine } from '../outbox/files.ts';
import type { Found } from '../outbox/history.ts';
import type { Outbox } from '../outbox/outbox.ts';

export interface Parcel {
  frame: Buffer;
  range: Range;
  /** The layouts that it carries. */
  layouts: number[];
  isLoss: boolean;
}

/** Keeps one batch's records, decoded, to a few megabytes. */
const MAX_BATCH_WEIGHT = MAX_BLOCK_VALUES / 8;
/** Aims below the limit, so that a batch seldom has to be made twice. */
const FILL = 0.9;

export class Packer {
  /** The layouts that the cloud has acknowledged since the last welcome. */
  readonly #knownLayouts = new Map<Epoch, Set<number>>();
  #bytesPerWeight = 3;

  constructor(
    private readonly outbox: Outbox,
    private readonly log: Log,
  ) {}

  /** Only a single record may come out larger than `maxBytes`. */
  pack(id: number, epoch: Epoch, range: Range, wantedBytes: number, maxBytes: number): Parcel {
    const weight = Math.min(MAX_BATCH_WEIGHT, Math.min(wantedBytes, maxBytes * FILL) / this.#bytesPerWeight);
    const fetched = this.outbox.use(() => this.outbox.history.fetch(epoch, range, weight));
    if ('lost' in fetched) {
      for (const { lastSeq, data } of fetched.corrupt) this.#keep(epoch, lastSeq, data);
      return this.#loss(id, epoch, fetched.lost, fetched.reason);
    }
    for (let found = fetched; ; found = { records: found.records.slice(0, found.records.length >> 1), encoded: null }) {
      const parcel = this.#batch(id, epoch, range[0], found);
      if (parcel.frame.length <= maxBytes || found.records.length === 1) return parcel;
    }
  }

  /** Gives up on one record that the cloud cannot read. */
  packRejected(id: number, epoch: Epoch, seq: number): Parcel {
    const fetched = this.outbox.use(() => this.outbox.history.fetch(epoch, [seq, seq], 1));
    if ('records' in fetched) this.#keep(epoch, seq, encodeBlock(epoch.id, { firstSeq: seq, records: fetched.records }));
    return this.#loss(id, epoch, [seq, seq], 'unreadable_by_cloud');
  }

  delivered(epoch: Epoch, layouts: number[]): void {
    if (layouts.length > 0) this.#knownLayouts.set(epoch, new Set([...(this.#knownLayouts.get(epoch) ?? []), ...layouts]));
  }

  #batch(id: number, epoch: Epoch, firstSeq: number, { records, encoded }: Found): Parcel {
    const block = encoded ?? encodeBlock(epoch.id, { firstSeq, records });
    const known = this.#knownLayouts.get(epoch);
    const unknown = new Set<number>();
    let weight = 0;
    let isSynced = true;
    for (const record of records) {
      if (record.kind === 'reading' && !known?.has(record.layout)) unknown.add(record.layout);
      weight += weightOf(record);
      isSynced &&= record.synced;
    }
    // Small batches compress worse, and say little about large ones.
    if (block.length > 1024) this.#bytesPerWeight = block.length / weight;
    const layouts = [...unknown];
    const texts = layouts.map((number): [number, string] => [number, this.outbox.catalogue.layoutText(number, epoch) as string]);
    const trueOffsetMs = isSynced ? undefined : (epoch.trueOffsetMs ?? undefined);
    const frame = encodeFrame({
      type: 'batch',
      epoch: epoch.id,
      id,
      block,
      layouts: texts.length > 0 ? texts : undefined,
      trueOffsetMs,
    });
    return { frame, range: [firstSeq, firstSeq + records.length - 1], layouts, isLoss: false };
  }

  #loss(id: number, epoch: Epoch, range: Range, reason: LossReason): Parcel {
    this.log.warn(`Declaring records ${range.join(' to ')} of epoch ${epoch.id} lost: ${reason}`);
    return { frame: encodeFrame({ type: 'loss', epoch: epoch.id, id, range, reason }), range, layouts: [], isLoss: true };
  }

  #keep(epoch: Epoch, lastSeq: number, data: Buffer): void {
    quarantine(this.outbox.history.dataDir, `${epoch.id}-${lastSeq}.block`, data);
  }
}
