// Stores what can be stored of a batch that has met a fault of our own, and parks the rest.
import type { Block } from '../../shared/codec/block.ts';
import { gaps, type Range } from '../../shared/ranges.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';
import type { Database, Transaction } from '../platform/db/database.ts';
import { type BatchOutcome, storeBatch } from './batch.ts';
import { faultOf, isOwnFault, OutOfStep, parkReasonOf } from './faults.ts';
import { type Epoch, lockEpoch, markStored } from './ledger.ts';
import { registerOrParkLayouts } from './parked-layouts.ts';
import { type Parked, park, type StoreContext, storeRecords } from './records.ts';

type Arrival = Parameters<typeof storeBatch>[1];

/** Enough to single out three records of the largest batch. When all of them fail, more would only take time. */
const MAX_SPLITS = 40;

function withEpoch<T>(
  db: Database,
  gateway: string,
  id: string,
  work: (tx: Transaction, epoch: Epoch) => Promise<T>,
): Promise<T> {
  return db.transaction(async (tx) => {
    const epoch = await lockEpoch(tx, gateway, id);
    if (!epoch) throw new OutOfStep('the epoch is not known');
    return work(tx, epoch);
  });
}

/** Shares as little as it can with the usual path, where the fault is. */
async function parkForFault(context: StoreContext, records: Pick<Parked, 'seq' | 'record'>[], reason: string): Promise<Parked[]> {
  const layouts = await context.tx.query<{ number: number; device: string | null }>(
    `select number, device_id as device from holdfast.epoch_layouts el join holdfast.layouts l on l.key = el.layout_key where epoch_key = $2
     union all select number, device_id from holdfast.parked_layouts where gateway_key = $1 and epoch_key = $2`,
    [context.epoch.gatewayKey, context.epoch.key],
  );
  const devices = new Map(layouts.map(({ number, device }) => [number, device]));
  const parked = records.map(({ seq, record }) => {
    const device = record.kind === 'reading' ? devices.get(record.layout) : null;
    if (device === undefined) throw new OutOfStep('a layout is missing');
    return { seq, record, reason, device };
  });
  await park(context, parked);
  return parked;
}

async function parkBlock(tx: Transaction, epoch: Epoch, arrival: Arrival, block: Block, reason: string): Promise<BatchOutcome> {
  const { firstSeq, records } = block;
  const range: Range = [firstSeq, firstSeq + records.length - 1];
  const freshRanges = gaps(epoch.stored, range);
  const unstored = freshRanges.flatMap(([first, last]) =>
    records.slice(first - firstSeq, last - firstSeq + 1).map((record, index) => ({ seq: first + index, record })),
  );
  const parked = await parkForFault({ ...arrival, tx, epoch }, unstored, reason);
  const through = await markStored(tx, epoch, range, freshRanges, arrival.receivedMs);
  const fresh = parked.map(({ seq, record }) => ({ firstSeq: seq, records: [record] }));
  return { epoch, through, fresh, freshCount: parked.length, parked, conflicts: 0, devices: [], duplicates: [] };
}

/** As `storeRecords`, for a replay: a record whose fault is not mended yet is parked again, and stops no other. */
export async function storeRecordsApart(context: StoreContext, blocks: Block[]): ReturnType<typeof storeRecords> {
  let stored: Awaited<ReturnType<typeof storeRecords>> = { parked: [], devices: [] };
  const failed = await faultOf(context.tx, async (tx) => {
    stored = await storeRecords({ ...context, tx }, blocks);
  });
  if (!failed) return stored;
  if (blocks.length > 1) {
    const earlier = await storeRecordsApart(context, blocks.slice(0, blocks.length >> 1));
    const later = await storeRecordsApart(context, blocks.slice(blocks.length >> 1));
    return { parked: [...earlier.parked, ...later.parked], devices: [...new Set([...earlier.devices, ...later.devices])] };
  }
  const [{ firstSeq, records }] = blocks as [Block];
  const numbered = records.map((record, index) => ({ seq: firstSeq + index, record }));
  return { parked: await parkForFault(context, numbered, parkReasonOf(failed.fault)), devices: [] };
}

/** Halves the batch until the records at fault are alone. Each part is a transaction, and has an outcome of its own. */
export async function salvageBatch(
  db: Database,
  arrival: Arrival,
  batch: MessageOf<'batch'>,
  whole: Block,
): Promise<BatchOutcome[]> {
  const { layouts, ...rest } = batch;
  if (layouts) await withEpoch(db, arrival.gateway, batch.epoch, (tx, epoch) => registerOrParkLayouts(tx, epoch, layouts));
  let splits = 0;

  async function store(block: Block): Promise<BatchOutcome[]> {
    try {
      return [await storeBatch(db, arrival, rest, block)];
    } catch (error) {
      if (!isOwnFault(error)) throw error;
      const { firstSeq, records } = block;
      if (records.length === 1 || splits++ >= MAX_SPLITS)
        return [
          await withEpoch(db, arrival.gateway, batch.epoch, (tx, epoch) =>
            parkBlock(tx, epoch, arrival, block, parkReasonOf(error)),
          ),
        ];
      const half = records.length >> 1;
      const earlier = await store({ firstSeq, records: records.slice(0, half) });
      return [...earlier, ...(await store({ firstSeq: firstSeq + half, records: records.slice(half) }))];
    }
  }
  return store(whole);
}
