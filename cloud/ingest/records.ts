// Stores records that the ledger says are new: each becomes a poll, an event, or a parked record.
import { type Block, encodeBlock } from '../../shared/codec/block.ts';
import { digestOf } from '../../shared/records/digest.ts';
import { hasValue } from '../../shared/records/quality.ts';
import type { StreamRecord } from '../../shared/records/record.ts';
import { copyChunks, misfit, POLLS_TARGET, type PollRow } from '../history/store/poll-rows.ts';
import { noteSlowPolls } from '../history/store/slow-polls.ts';
import type { Transaction } from '../platform/db/database.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { storeEvent } from './events.ts';
import { OutOfStep } from './faults.ts';
import type { ResolvedLayout } from './layouts.ts';
import type { Epoch } from './ledger.ts';
import { parkReasonAt } from './ownership.ts';
import { resolveEvenParked } from './parked-layouts.ts';
import type { PollProgress } from './progress.ts';
import { isStorableTime } from './true-time.ts';

export interface StoreContext {
  tx: Transaction;
  epoch: Epoch;
  receivedMs: number;
  hooks: IngestHooks[];
}

export interface Parked {
  seq: number;
  record: StreamRecord;
  reason: string;
  device: string | null;
  /** What a hook threw, for the caller to report. */
  hookError?: unknown;
}

/** A record as JSON for `jsonb_to_recordset`, whole enough to be decoded again. */
export function keptCopy(epoch: Epoch, seq: number, record: StreamRecord): { seq: number; digest: number; block: string } {
  return { seq, digest: digestOf(record), block: encodeBlock(epoch.id, { firstSeq: seq, records: [record] }).toString('base64') };
}

async function layoutsOf({ tx, epoch }: StoreContext, blocks: Block[]): Promise<Map<number, ResolvedLayout>> {
  const numbers = new Set<number>();
  for (const { records } of blocks) for (const record of records) if (record.kind === 'reading') numbers.add(record.layout);
  const layouts = await resolveEvenParked(tx, epoch, [...numbers]);
  if (layouts.size < numbers.size) throw new OutOfStep('a layout is missing');
  return layouts;
}

/** A record that a replay parks again keeps the time at which it first arrived. */
export async function park({ tx, epoch, receivedMs }: StoreContext, parked: Parked[]): Promise<void> {
  const rows = parked.map(({ seq, record, reason, device }) => ({
    ...keptCopy(epoch, seq, record),
    kind: record.kind,
    reason,
    device,
  }));
  await tx.query(
    `insert into holdfast.parked_records (gateway_key, epoch_key, seq, kind, device_id, reason, received_time, digest, block)
     select $1, $2, seq, kind, device, reason, $3, digest, decode(block, 'base64')
     from jsonb_to_recordset($4::text::jsonb) as given (seq bigint, kind text, device text, reason text, digest bigint, block text)
     on conflict (gateway_key, epoch_key, seq) do update set reason = excluded.reason, device_id = excluded.device_id`,
    [epoch.gatewayKey, epoch.key, new Date(receivedMs), JSON.stringify(rows)],
  );
}

/** The caller answers for the ledger. Returns what was parked, the devices that have new readings, and what the polls show. */
export async function storeRecords(
  context: StoreContext,
  blocks: Block[],
): Promise<{ parked: Parked[]; devices: string[] } & PollProgress> {
  const layouts = await layoutsOf(context, blocks);
  const polls: PollRow[] = [];
  const parked: Parked[] = [];
  for (const { firstSeq, records } of blocks) {
    for (let index = 0; index < records.length; index++) {
      const record = records[index] as StreamRecord;
      const seq = firstSeq + index;
      if (!isStorableTime(record)) {
        parked.push({ seq, record, reason: 'time_out_of_range', device: null });
      } else if (record.kind === 'reading') {
        const layout = layouts.get(record.layout) as ResolvedLayout;
        const reason = parkReasonAt(layout, record) ?? misfit(record, layout);
        if (reason) parked.push({ seq, record, reason, device: layout.device });
        else polls.push({ seq, reading: record, layout });
      } else {
        const refusal = await storeEvent(context, seq, record);
        if (refusal) parked.push({ seq, record, ...refusal });
      }
    }
  }
  if (polls.length > 0) await context.tx.copy(POLLS_TARGET, copyChunks(polls, context.epoch, context.receivedMs));
  await noteSlowPolls(context.tx, polls, context.epoch);
  if (parked.length > 0) await park(context, parked);
  const devices = [...layouts.values()].flatMap(({ device, parkReason, movedAtMs }) =>
    device && (!parkReason || movedAtMs) ? [device] : [],
  );
  const newestValueSeq = polls.findLast(({ reading }) => reading.qualities?.some(hasValue) ?? true)?.seq ?? null;
  const known = [...layouts.values()].filter(({ device }) => device !== null);
  const recordEveryMs = known.some(({ isThinned }) => isThinned) ? Math.min(...known.map(({ everyMs }) => everyMs)) : 0;
  return { parked, devices: [...new Set(devices)], newestValueSeq, recordEveryMs };
}
