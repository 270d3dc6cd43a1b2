import type { Transaction } from '../db/database.ts';
import type { Epoch } from './ledger.ts';

/** SQL: why records of the left-joined device `d` are parked when the gateway with key `$1` sends them, or null. */
export const PARK_REASON_SQL = `case
  when d.gateway_key is distinct from $1 then 'device_of_other_gateway'
  when d.removed_at is not null then 'device_removed'
  when d.status <> 'active' then 'device_inactive' end`;

/** Registers devices that are new. An id that starts with another gateway's id and a dot is kept for that gateway. */
export async function registerDevices(tx: Transaction, epoch: Epoch, ids: string[]): Promise<void> {
  await tx.query(
    `insert into holdfast.devices (id, gateway_key)
     select given.id, $1 from unnest($2::text[]) as given (id)
     where not exists (select from holdfast.devices d where d.id = given.id)
       and not exists (select from holdfast.gateways g where g.id = substring(given.id from '^([^.]*)[.]') and g.key <> $1)
     order by given.id
     on conflict (id) do nothing`,
    [epoch.gatewayKey, [...new Set(ids)]],
  );
}

export interface Ownership {
  deviceKey: number | null;
  parkReason: string | null;
}

export async function claimDevice(tx: Transaction, epoch: Epoch, id: string): Promise<Ownership> {
  await registerDevices(tx, epoch, [id]);
  const [row] = await tx.query<Ownership>(
    `select d.key as "deviceKey", ${PARK_REASON_SQL} as "parkReason" from (select) as one left join holdfast.devices d on d.id = $2`,
    [epoch.gatewayKey, id],
  );
  return row as Ownership;
}
