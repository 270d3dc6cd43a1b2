import type { Block } from '../../shared/codec/block.ts';
import { countOf, gaps, type Range } from '../../shared/ranges.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';
import { compareWithStored } from './duplicates.ts';
import type { StoredBatch } from './hooks.ts';
import { registerLayouts } from './layouts.ts';
import { markStored } from './ledger.ts';
import { type Parked, type StoreContext, storeRecords } from './records.ts';
import { learnTrueTime } from './true-time.ts';

export interface BatchOutcome extends StoredBatch {
  through: number;
  freshCount: number;
  conflicts: number;
  parked: Parked[];
}

/** Everything that one batch changes, in the caller's transaction and under the epoch's lock. */
export async function storeBatch(locked: StoreContext, batch: MessageOf<'batch'>, block: Block): Promise<BatchOutcome> {
  const { tx, epoch } = locked;
  if (epoch.trueOffsetMs === null && batch.trueOffsetMs !== undefined) {
    await learnTrueTime(tx, epoch.gatewayKey, epoch.bootId, batch.trueOffsetMs);
  }
  // The batch's own mapping is the newer one: a crystal drifts by seconds a day.
  const context = { ...locked, epoch: { ...epoch, trueOffsetMs: batch.trueOffsetMs ?? epoch.trueOffsetMs } };
  if (batch.layouts) await registerLayouts(tx, epoch, batch.layouts);

  const range: Range = [block.firstSeq, block.firstSeq + block.records.length - 1];
  const freshRanges = gaps(epoch.stored, range);
  const freshCount = countOf(freshRanges);
  const resent =
    freshCount < block.records.length ? await compareWithStored(context, block, range) : { conflicts: 0, duplicates: [] };
  const fresh = freshRanges.map(([first, last]) => ({
    firstSeq: first,
    records: block.records.slice(first - block.firstSeq, last - block.firstSeq + 1),
  }));
  const stored = await storeRecords(context, fresh);
  return {
    epoch: context.epoch,
    fresh,
    freshCount,
    ...resent,
    ...stored,
    through: await markStored(tx, epoch, range, context.receivedMs),
  };
}
