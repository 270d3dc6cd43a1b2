import type { Block } from '../../shared/codec/block.ts';
import type { Range } from '../../shared/ranges.ts';
import { digestOf } from '../../shared/records/digest.ts';
import type { StreamRecord } from '../../shared/records/record.ts';
import type { StoredBatch } from '../platform/hooks.ts';
import { keptCopy, type StoreContext } from './records.ts';

interface FirstCopy {
  seq: number;
  digest: number;
  device: string | null;
  receivedMs: number;
}

/**
 * Compares the records of `block` within `range` with those stored under the same identities, and keeps any that differ.
 * A seq that retention has removed has nothing to compare with, and counts as a plain duplicate.
 */
export async function compareWithStored(
  { tx, epoch, receivedMs }: StoreContext,
  block: Block,
  range: Range,
): Promise<{ conflicts: number; duplicates: StoredBatch['duplicates'] }> {
  const firstCopies = await tx.query<FirstCopy>(
    `select r.seq, r.digest, d.id as device, (extract(epoch from r.received_time) * 1000)::bigint as "receivedMs"
     from (
       select gateway_key, epoch_key, seq, digest, received_time, device_key from holdfast.polls
       union all select gateway_key, epoch_key, seq, digest, received_time, null from holdfast.events
       union all select gateway_key, epoch_key, seq, digest, received_time, null from holdfast.parked_records
     ) r left join holdfast.devices d on d.key = r.device_key
     where r.gateway_key = $1 and r.epoch_key = $2 and r.seq between $3 and $4`,
    [epoch.gatewayKey, epoch.key, ...range],
  );
  const conflicting: object[] = [];
  const duplicates = new Map<string, StoredBatch['duplicates'][number]>();
  for (const { seq, digest, device, receivedMs: firstMs } of firstCopies) {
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
