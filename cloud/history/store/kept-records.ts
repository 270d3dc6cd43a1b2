import type { Range } from '../../../shared/ranges.ts';
import type { Sql } from '../../platform/db/database.ts';

export interface KeptRecord {
  seq: number;
  digest: number;
  receivedMs: number;
  /** Null unless it is a stored poll. */
  device: string | null;
  parkReason: string | null;
}

/** The polls, events and parked records of an epoch within `range`. Those that retention has removed are not among them. */
export function keptRecords(sql: Sql, epoch: { gatewayKey: number; key: number }, range: Range): Promise<KeptRecord[]> {
  return sql.query(
    `select r.seq, r.digest, holdfast.to_ms(r.received_time) as "receivedMs", d.id as device, r.reason as "parkReason"
     from (
       select gateway_key, epoch_key, seq, digest, received_time, device_key, null::text as reason from holdfast.polls
       union all select gateway_key, epoch_key, seq, digest, received_time, null, null from holdfast.events
       union all select gateway_key, epoch_key, seq, digest, received_time, null, reason from holdfast.parked_records
     ) r left join holdfast.devices d on d.key = r.device_key
     where r.gateway_key = $1 and r.epoch_key = $2 and r.seq between $3 and $4`,
    [epoch.gatewayKey, epoch.key, ...range],
  );
}
