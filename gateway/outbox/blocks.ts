// How records are cut into blocks, and how small blocks that have to wait are merged.
import { encodeBlock, weightOf } from '../../shared/codec/block.ts';
import type { StreamRecord } from '../../shared/records/record.ts';
import type { Epoch } from './catalogue.ts';
import type { History } from './history.ts';
import type { Position } from './position.ts';
import type { NewBlock } from './store.ts';

/** Together, the most that one bad sector can cost. */
const BLOCK_WEIGHT = 8192;
const MAX_COMMITS_MERGED = 64;

export interface CutBlock extends NewBlock {
  firstSeq: number;
  weight: number;
}

/** For the next seqs of the epoch. */
export function cutIntoBlocks({ id, number, lastSeq }: Epoch, records: StreamRecord[]): CutBlock[] {
  const blocks: CutBlock[] = [];
  for (let start = 0, end = 0; start < records.length; start = end) {
    let weight = 0;
    for (; end < records.length && weight < BLOCK_WEIGHT; end++) weight += weightOf(records[end] as StreamRecord);
    const block = { firstSeq: lastSeq + start + 1, records: records.slice(start, end) };
    const urgent = block.records.some(({ kind }) => kind !== 'reading') ? end - start : null;
    blocks.push({
      epoch: number,
      firstSeq: block.firstSeq,
      lastSeq: lastSeq + end,
      weight,
      urgent,
      data: encodeBlock(id, block),
    });
  }
  return blocks;
}

interface Loose extends Pick<CutBlock, 'firstSeq' | 'lastSeq' | 'weight'> {
  bytes: number;
}

/**
 * The newest commits, while they are unacknowledged. In an outage they are merged into one block, which takes half the
 * space, and which is later sent as it is. Blocks with events stay apart, so that they can go first.
 */
export class LooseBlocks {
  #open: Loose[] = [];
  #openWeight = 0;
  #complete: Loose[] = [];

  add(blocks: CutBlock[]): void {
    for (const { firstSeq, lastSeq, weight, urgent, data } of blocks) {
      if (urgent === null && weight < BLOCK_WEIGHT) {
        this.#open.push({ firstSeq, lastSeq, weight, bytes: data.length });
        this.#openWeight += weight;
        if (this.#openWeight < BLOCK_WEIGHT && this.#open.length < MAX_COMMITS_MERGED) continue;
      }
      if (this.#open.length > 1) this.#complete = this.#open;
      this.#open = [];
      this.#openWeight = 0;
    }
  }

  /** A merge to go with the next commit, if one is due. It is offered once: blocks that stay apart are as good. */
  takeMerge(history: History, epoch: Epoch): { replacing: [Position, Position]; block: NewBlock; savedBytes: number } | null {
    const run = this.#complete.splice(0).filter(({ firstSeq }) => firstSeq > epoch.acked);
    const [first, last] = [run[0]?.firstSeq ?? 0, run.at(-1)?.lastSeq ?? 0];
    // An ack that is merely on its way is no reason to write the same records twice.
    if (run.length < 4) return null;
    const fetched = history.fetch(epoch, [first, last], Number.POSITIVE_INFINITY);
    if ('lost' in fetched || fetched.records.length <= last - first) return null;
    const data = encodeBlock(epoch.id, { firstSeq: first, records: fetched.records });
    return {
      replacing: [
        [epoch.number, first],
        [epoch.number, last],
      ],
      block: { epoch: epoch.number, lastSeq: last, urgent: null, data },
      savedBytes: run.reduce((sum, { bytes }) => sum + bytes, -data.length),
    };
  }
}
