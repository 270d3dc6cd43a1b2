// Stores what can be stored of a batch that has met a fault of our own, and parks the rest.
import type { Block } from '../../shared/codec/block.ts';
import { gaps, type Range } from '../../shared/ranges.ts';
import type { StreamRecord } from '../../shared/records/record.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';
import type { Database, Transaction } from '../db/database.ts';
import { type BatchOutcome, storeBatch } from './batch.ts';
import { isOwnFault, OutOfStep, parkReasonOf } from './faults.ts';
import { type Epoch, lockEpoch, markStored } from './ledger.ts';
import { registerOrParkLayouts } from './parked-layouts.ts';
import { type Parked, park } from './records.ts';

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
async function parkBlock(tx: Transaction, epoch: Epoch, arrival: Arrival, block: Block, reason: string): Promise<BatchOutcome> {
  const layouts = await tx.query<{ number: number; device: string | null }>(
    `select number, device_id as device from holdfast.epoch_layouts el join holdfast.layouts l on l.key = el.layout_key where epoch_key = $2
     union all select number, device_id from holdfast.parked_layouts where gateway_key = $1 and epoch_key = $2`,
    [epoch.gatewayKey, epoch.key],
  );
  const devices = new Map(layouts.map(({ number, device }) => [number, device]));
  const range: Range = [block.firstSeq, block.firstSeq + block.records.length - 1];
  const freshRanges = gaps(epoch.stored, range);
  const parked: Parked[] = [];
  for (const [first, last] of freshRanges) {
    for (let seq = first; seq <= last; seq++) {
      const record = block.records[seq - block.firstSeq] as StreamRecord;
      const device = record.kind === 'reading' ? devices.get(record.layout) : null;
      if (device === undefined) throw new OutOfStep('a layout is missing');
      parked.push({ seq, record, reason, device });
    }
  }
  await park({ ...arrival, tx, epoch }, parked);
  const through = await markStored(tx, epoch, range, freshRanges, arrival.receivedMs);
  const fresh = parked.map(({ seq, record }) => ({ firstSeq: seq, records: [record] }));
  return { epoch, through, fresh, freshCount: parked.length, parked, conflicts: 0, devices: [], duplicates: [] };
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
