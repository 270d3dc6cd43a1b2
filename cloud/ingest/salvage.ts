// Stores what can be stored of a batch that has met a fault of our own, and parks the rest.
import type { Block } from '../../shared/codec/block.ts';
import { gaps, numbersIn, type Range } from '../../shared/ranges.ts';
import type { StreamRecord } from '../../shared/records/record.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';
import type { Database } from '../platform/db/database.ts';
import { type BatchOutcome, storeBatch } from './batch.ts';
import { isOwnFault, OutOfStep, parkReasonOf } from './faults.ts';
import { markStored, withLockedEpoch } from './ledger.ts';
import { registerOrParkLayouts } from './parked-layouts.ts';
import { park, type StoreContext } from './records.ts';

type Arrival = Parameters<typeof storeBatch>[1];

/** Enough to single out three records of the largest batch. When all of them fail, more would only take time. */
const MAX_SPLITS = 40;

interface Attempts<Outcome> {
  maxSplits: number;
  /** Each is a transaction. */
  store(part: Block[]): Promise<Outcome>;
  park(part: Block[], reason: string): Promise<Outcome>;
}

/** None for a single record. */
function halvesOf(blocks: Block[]): Block[][] {
  if (blocks.length > 1) return [blocks.slice(0, blocks.length >> 1), blocks.slice(blocks.length >> 1)];
  const { firstSeq = 0, records = [] } = blocks[0] ?? {};
  const half = records.length >> 1;
  if (half === 0) return [];
  return [[{ firstSeq, records: records.slice(0, half) }], [{ firstSeq: firstSeq + half, records: records.slice(half) }]];
}

/** Halves what meets a fault of our own until the records at fault are alone. Each part has an outcome of its own. */
export function isolateFaults<Outcome>(whole: Block[], attempts: Attempts<Outcome>): Promise<Outcome[]> {
  let splits = 0;
  async function store(part: Block[]): Promise<Outcome[]> {
    try {
      return [await attempts.store(part)];
    } catch (error) {
      if (!isOwnFault(error)) throw error;
      const [earlier, later] = halvesOf(part);
      if (!earlier || !later || splits++ >= attempts.maxSplits) return [await attempts.park(part, parkReasonOf(error))];
      return [...(await store(earlier)), ...(await store(later))];
    }
  }
  return store(whole);
}

/** Shares as little as it can with the usual path, where the fault is. */
async function parkBlock(context: StoreContext, { firstSeq, records }: Block, reason: string): Promise<BatchOutcome> {
  const { tx, epoch } = context;
  const layouts = await tx.query<{ number: number; device: string | null }>(
    `select number, device_id as device from holdfast.epoch_layouts el join holdfast.layouts l on l.key = el.layout_key where epoch_key = $2
     union all select number, device_id from holdfast.parked_layouts where gateway_key = $1 and epoch_key = $2`,
    [epoch.gatewayKey, epoch.key],
  );
  const devices = new Map(layouts.map(({ number, device }) => [number, device]));
  const range: Range = [firstSeq, firstSeq + records.length - 1];
  const freshRanges = gaps(epoch.stored, range);
  const parked = numbersIn(freshRanges).map((seq) => {
    const record = records[seq - firstSeq] as StreamRecord;
    const device = record.kind === 'reading' ? devices.get(record.layout) : null;
    if (device === undefined) throw new OutOfStep('a layout is missing');
    return { seq, record, reason, device };
  });
  await park(context, parked);
  const through = await markStored(tx, epoch, range, freshRanges, context.receivedMs);
  const fresh = parked.map(({ seq, record }) => ({ firstSeq: seq, records: [record] }));
  return { epoch, through, fresh, freshCount: parked.length, parked, conflicts: 0, devices: [], duplicates: [] };
}

export async function salvageBatch(
  db: Database,
  arrival: Arrival,
  { layouts, ...batch }: MessageOf<'batch'>,
  whole: Block,
): Promise<BatchOutcome[]> {
  if (layouts) await withLockedEpoch(db, arrival.gateway, batch.epoch, (tx, epoch) => registerOrParkLayouts(tx, epoch, layouts));
  return isolateFaults([whole], {
    maxSplits: MAX_SPLITS,
    store: ([block]) => storeBatch(db, arrival, batch, block as Block),
    park: ([block], reason) =>
      withLockedEpoch(db, arrival.gateway, batch.epoch, (tx, epoch) =>
        parkBlock({ ...arrival, tx, epoch }, block as Block, reason),
      ),
  });
}
