// Turns a range of the outbox into one frame: a batch of about the wanted size, or a declared loss.
import { Malformed } from '../../shared/codec/bits.ts';
import { decodeBlocks, encodeBlock, MAX_BLOCK_RECORDS, MAX_BLOCK_VALUES, summarizeBlock } from '../../shared/codec/block.ts';
import type { Log } from '../../shared/log.ts';
import { numbersIn, type Range, union } from '../../shared/ranges.ts';
import type { LossReason } from '../../shared/records/events.ts';
import { decodeFrame, encodeFrame, MAX_FRAME_BLOCKS, MAX_FRAME_BYTES } from '../../shared/wire/frame.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import { quarantine } from '../outbox/files.ts';
import type { StoredBlock } from '../outbox/history.ts';
import type { Outbox } from '../outbox/outbox.ts';

export interface PackedFrame {
  frame: Buffer;
  /** What `frame` holds, unless that is a loss. */
  batch?: MessageOf<'batch'>;
  range: Range;
  /** The layouts that it carries. */
  layouts: number[];
  isLoss: boolean;
}

/** Half of what the cloud takes in one batch. */
const MAX_BATCH_WEIGHT = MAX_BLOCK_VALUES / 2;
/** Recoding holds the records in memory, and the thread for as long as it takes. */
const MAX_RECODED_WEIGHT = 8192;
const DENSE_WEIGHT = 4096;
/** Aims below the limit, so that a batch seldom has to be made twice. */
const FILL = 0.9;

export class Packer {
  /** The layouts that the cloud has acknowledged since the last welcome. */
  readonly #knownLayouts = new WeakMap<Epoch, Set<number>>();
  #bytesPerWeight = 3;

  constructor(
    private readonly outbox: Outbox,
    private readonly log: Log,
    private readonly isCloudUnaware: boolean,
  ) {}

  /** Only a single record may come out larger than `maxBytes`. */
  pack(id: number, epoch: Epoch, range: Range, wantedBytes: number, maxBytes: number): PackedFrame {
    const elsewhere = this.isCloudUnaware ? Math.min(range[1], epoch.sentElsewhereThrough) : 0;
    if (range[0] <= elsewhere) return this.#loss(id, epoch, [range[0], elsewhere], 'sent_under_earlier_id');
    const targetBytes = Math.min(wantedBytes, maxBytes * FILL);
    const { ready, last } = this.outbox.use(() => this.#readyBlocks(epoch, range, targetBytes));
    const asStored = ready.length > 0 ? this.#batch(id, epoch, ready) : null;
    if (asStored && asStored.frame.length <= maxBytes) return asStored;
    const weight = Math.min(MAX_RECODED_WEIGHT, targetBytes / this.#bytesPerWeight);
    const fetched = this.outbox.use(() => this.outbox.history.fetch(epoch, [range[0], last], weight));
    if ('lost' in fetched) {
      for (const { lastSeq, data } of fetched.corrupt) this.#keep(epoch, lastSeq, data);
      return this.#loss(id, epoch, fetched.lost, fetched.reason);
    }
    for (let { records } = fetched; ; records = records.slice(0, records.length >> 1)) {
      const data = encodeBlock(epoch.id, { firstSeq: range[0], records });
      const block = { ...summarizeBlock(epoch.id, data), data };
      // Small batches compress worse, and say little about large ones.
      if (data.length > 1024) this.#bytesPerWeight = data.length / block.weight;
      const packed = this.#batch(id, epoch, [block]);
      if (packed.frame.length <= maxBytes || records.length === 1) return packed;
    }
  }

  /** Whether this record, as it is sent, is beyond this gateway's own decoder. */
  isUnreadable(epoch: Epoch, seq: number): boolean {
    try {
      const message = decodeFrame(this.pack(0, epoch, [seq, seq], MAX_FRAME_BYTES, MAX_FRAME_BYTES).frame);
      if (message.type === 'batch') decodeBlocks(epoch.id, message.blocks);
      return false;
    } catch (error) {
      return error instanceof Malformed;
    }
  }

  /** Gives up on one record that neither end can read. */
  packRejected(id: number, epoch: Epoch, seq: number): PackedFrame {
    const fetched = this.outbox.use(() => this.outbox.history.fetch(epoch, [seq, seq], 1));
    if ('records' in fetched) this.#keep(epoch, seq, encodeBlock(epoch.id, { firstSeq: seq, records: fetched.records }));
    else for (const { lastSeq, data } of fetched.corrupt) this.#keep(epoch, lastSeq, data);
    return this.#loss(id, epoch, [seq, seq], 'unreadable_by_cloud');
  }

  delivered(epoch: Epoch, layouts: number[]): void {
    if (layouts.length > 0) this.#knownLayouts.set(epoch, new Set([...(this.#knownLayouts.get(epoch) ?? []), ...layouts]));
  }

  /**
   * The stored blocks that can go as they are: a live commit, or those that would gain little from being coded together.
   * When there are none, `last` ends the recoded batch where such blocks may begin.
   */
  #readyBlocks(epoch: Epoch, [first, last]: Range, targetBytes: number): { ready: StoredBlock[]; last: number } {
    const ready: StoredBlock[] = [];
    let [bytes, weight] = [0, 0];
    for (const block of this.outbox.history.storedFrom(epoch, first)) {
      const [from, to] = block.range;
      bytes += block.data.length;
      weight += block.weight;
      const isDense = block.weight >= DENSE_WEIGHT;
      const isWanted = from >= first && to <= last && (isDense || (from === first && to === last));
      if (ready.length === 0 && !(isWanted && bytes <= 2 * targetBytes))
        return { ready, last: isDense ? Math.min(last, to) : last };
      if (ready.length > 0 && !(isWanted && bytes <= targetBytes && weight <= MAX_BATCH_WEIGHT && to - first < MAX_BLOCK_RECORDS))
        break;
      if (ready.push(block) === MAX_FRAME_BLOCKS || to === last) break;
    }
    return { ready, last };
  }

  #batch(id: number, epoch: Epoch, blocks: StoredBlock[]): PackedFrame {
    const known = this.#knownLayouts.get(epoch);
    const layouts = numbersIn(
      union(
        blocks.flatMap((block) => block.layouts),
        [],
      ),
    ).filter((number) => !known?.has(number));
    const texts = layouts.map((number): [number, string] => [number, this.outbox.catalogue.layoutText(number, epoch) as string]);
    const batch: MessageOf<'batch'> = {
      type: 'batch',
      epoch: epoch.id,
      id,
      blocks: blocks.map(({ data }) => data),
      layouts: texts.length > 0 ? texts : undefined,
      trueOffsetMs: blocks.every(({ isSynced }) => isSynced) ? undefined : (epoch.trueOffsetMs ?? undefined),
    };
    const range: Range = [blocks[0]?.range[0] ?? 0, blocks.at(-1)?.range[1] ?? 0];
    return { frame: encodeFrame(batch), batch, range, layouts, isLoss: false };
  }

  #loss(id: number, epoch: Epoch, range: Range, reason: LossReason): PackedFrame {
    this.log.warn(`Declaring records ${range.join(' to ')} of epoch ${epoch.id} lost: ${reason}`);
    return { frame: encodeFrame({ type: 'loss', epoch: epoch.id, id, range, reason }), range, layouts: [], isLoss: true };
  }

  #keep(epoch: Epoch, lastSeq: number, data: Buffer): void {
    quarantine(this.outbox.history.dataDir, `${epoch.id}-${lastSeq}.block`, data);
  }
}
