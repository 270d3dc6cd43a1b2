import type { Block } from '../../shared/codec/block.ts';
import type { Range } from '../../shared/ranges.ts';
import { digestOf } from '../../shared/records/digest.ts';
import type { StreamRecord } from '../../shared/records/record.ts';
import { keptRecords } from '../history/store/kept-records.ts';
import type { StoredBatch } from '../platform/hooks.ts';
import { keptCopy, type StoreContext } from './records.ts';

/**
 * Compares the records of `block` within `range` with those stored under the same identities, and keeps any that differ.
 * A seq that retention has removed has nothing to compare with, and counts as a plain duplicate.
 */
export async function compareWithStored(
  { tx, epoch, receivedMs }: StoreContext,
  block: Block,
  range: Range,
): Promise<{ conflicts: number; duplicates: StoredBatch['duplicates'] }> {
  const conflicting: object[] = [];
  const duplicates = new Map<string, StoredBatch['duplicates'][number]>();
  for (const { seq, digest, device, receivedMs: firstMs } of await keptRecords(tx, epoch, range)) {
    const record = block.records[seq - block.firstSeq] as StreamRecord;
    if (digestOf(record) !== digest) {
      conflicting.push(keptCopy(epoch, seq, record));
    } else if (device) {
      const key = `${device} ${firstMs}`;
      duplicates.set(key, { device, ageMs: receivedMs - firstMs, count: (duplicates.get(key)?.count ?? 0) + 1 });
    }
  }
  if (conflicting.length > 0) {
    await tx.query(
      `insert into holdfast.conflicting_records (gateway_key, epoch_key, seq, digest, received_time, block)
       select $1, $2, seq, digest, $3, decode(block, 'base64')
       from jsonb_to_recordset($4::text::jsonb) as given (seq bigint, digest bigint, block text)
       on conflict do nothing`,
      [epoch.gatewayKey, epoch.key, new Date(receivedMs), JSON.stringify(conflicting)],
    );
  }
  return { conflicts: conflicting.length, duplicates: [...duplicates.values()] };
}
