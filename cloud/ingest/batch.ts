import { confirmationsOf } from '../../shared/clock/timeline.ts';
import type { Block } from '../../shared/codec/block.ts';
import { codeOf } from '../../shared/errors.ts';
import { countOf, gaps, type Range, union } from '../../shared/ranges.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';
import type { Database, Transaction } from '../platform/db/database.ts';
import type { StoredBatch } from '../platform/hooks.ts';
import { compareWithStored } from './duplicates.ts';
import { Overtaken } from './faults.ts';
import { registerLayouts } from './layouts.ts';
import { declareLost, type Epoch, lockEpoch, markStored, shareEpoch } from './ledger.ts';
import { progressOf } from './progress.ts';
import { type Parked, type StoreContext, storeRecords } from './records.ts';
import { learnTrueTime } from './true-time.ts';
import { storedByTwins } from './twins.ts';

const UNIQUE_VIOLATION = '23505';

export interface BatchOutcome extends StoredBatch {
  through: number;
  freshCount: number;
  conflicts: number;
  parked: Parked[];
}

/** A 0.1.0 gateway sends its offset with each batch. It is newer than the one that is stored: a crystal drifts by seconds a day. */
async function withOffset(tx: Transaction, epoch: Epoch, isLocked: boolean, offsetMs: number | undefined): Promise<Epoch> {
  if (offsetMs === undefined) return epoch;
  const isFirst = epoch.confirmations.length === 0;
  if (isFirst && !isLocked) throw new Overtaken();
  if (isFirst) await learnTrueTime(tx, epoch.gatewayKey, new Map([[epoch.bootId, offsetMs]]));
  const current = isFirst ? await lockEpoch(tx, epoch.gateway, epoch.id) : epoch;
  return { ...current, confirmations: confirmationsOf(null, offsetMs) };
}

async function storeInEpoch(context: StoreContext, batch: MessageOf<'batch'>, block: Block): Promise<BatchOutcome> {
  const { tx, epoch } = context;
  if (batch.layouts) await registerLayouts(tx, epoch, batch.layouts);

  const range: Range = [block.firstSeq, block.firstSeq + block.records.length - 1];
  const elsewhere = await storedByTwins(tx, epoch, block);
  await declareLost(tx, epoch, elsewhere, 'sent_under_earlier_id');
  const freshRanges = gaps(elsewhere.length > 0 ? union(epoch.stored, elsewhere) : epoch.stored, range);
  const freshCount = countOf(freshRanges);
  const resent =
    freshCount < block.records.length ? await compareWithStored(context, block, range) : { conflicts: 0, duplicates: [] };
  const fresh = freshRanges.map(([first, last]) => ({
    firstSeq: first,
    records: block.records.slice(first - block.firstSeq, last - block.firstSeq + 1),
  }));
  const { parked, devices, ...polled } = await storeRecords(context, fresh);
  return {
    epoch,
    fresh,
    freshCount,
    ...resent,
    parked,
    devices,
    through: await markStored(tx, epoch, range, freshRanges, context.receivedMs, progressOf(batch, block, polled)),
  };
}

/**
 * Everything that one batch changes, in one transaction. A batch of nothing but readings takes the
 * ledger's lock last, so that a gateway's backlog can be copied in by several connections at once. Should it collide
 * with a resend, it starts again with the lock first, as every other batch does.
 */
export async function storeBatch(
  db: Database,
  { gateway, ...rest }: Pick<StoreContext, 'receivedMs' | 'hooks'> & { gateway: string },
  batch: MessageOf<'batch'>,
  block: Block,
): Promise<BatchOutcome> {
  const attempt = (openEpoch: typeof lockEpoch): Promise<BatchOutcome> =>
    db.transaction(async (tx) => {
      const epoch = await openEpoch(tx, gateway, batch.epoch);
      if (epoch.hasTwin && openEpoch !== lockEpoch) throw new Overtaken();
      const dated = await withOffset(tx, epoch, openEpoch === lockEpoch, batch.trueOffsetMs);
      return storeInEpoch({ ...rest, tx, epoch: dated }, batch, block);
    });
  const isPlain = !batch.layouts && block.records.every(({ kind }) => kind === 'reading');
  if (!isPlain) return attempt(lockEpoch);
  return attempt(shareEpoch).catch((error: unknown) => {
    if (error instanceof Overtaken || codeOf(error) === UNIQUE_VIOLATION) return attempt(lockEpoch);
    throw error;
  });
}
