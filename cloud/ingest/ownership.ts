// Whose records a device takes: those of its gateway, and what a former one measured before the device was moved.
import { eventMsOf, trustOf } from '../../shared/clock/timeline.ts';
import type { Stamp } from '../../shared/records/record.ts';
import type { Transaction } from '../platform/db/database.ts';
import type { Epoch } from './ledger.ts';

/** SQL: when the device `d` left the gateway with key `$1`, in ms. Null unless that is all that speaks against its records. */
export const MOVED_AT_SQL = `case when d.gateway_key <> $1 and d.removed_at is null and d.status = 'active' then (
  select holdfast.to_ms(m.moved_at) from holdfast.device_moves m where m.gateway_key = $1 and m.device_key = d.key) end`;

/** SQL: why records of the left-joined device `d` are parked when the gateway with key `$1` sends them, or null. */
export const PARK_REASON_SQL = `case
  when d.gateway_key is distinct from $1 then 'device_of_other_gateway'
  when d.removed_at is not null then 'device_removed'
  when d.status <> 'active' then 'device_inactive' end`;

export interface Ownership {
  deviceKey: number | null;
  /** Why its records are parked, but for those from before a move. */
  parkReason: string | null;
  movedAtMs?: number | null;
  isBeforeMove?(record: Stamp): boolean;
}

export function parkReasonAt({ parkReason, isBeforeMove }: Ownership, record: Stamp): string | null {
  return isBeforeMove?.(record) ? null : parkReason;
}

/**
 * For records with no true time, whose own date proves nothing: the latest that their boot can have begun, and their
 * epoch have ended. The cloud knows that from hearing of this boot or of a later one.
 */
async function latestTimes(tx: Transaction, epoch: Epoch): Promise<{ bootMs: number | null; endMs: number | null }> {
  const [row] = await tx.query<{ bootMs: number | null; endMs: number | null }>(
    `select min(began_ms) filter (where boot_id = $3) as "bootMs",
       least(min(began_ms) filter (where key > $2 and boot_id <> $3), min(holdfast.to_ms(ended_at)) filter (where key = $2 and held_through > 0)) as "endMs"
     from (
       select key, boot_id, ended_at, held_through,
         coalesce(true_offset_ms, (timeline #>> '{confirmations,0,1}')::bigint, holdfast.to_ms(last_alive_at) - last_mono_ms) as began_ms
       from holdfast.epochs where gateway_key = $1 and (key >= $2 or boot_id = $3)
     ) heard`,
    [epoch.gatewayKey, epoch.key, epoch.bootId],
  );
  return row ?? { bootMs: null, endMs: null };
}

/** Adds `isBeforeMove` to those that need it. A record that may be from either side of the move counts as after it. */
export async function withMoves<Owned extends Ownership>(tx: Transaction, epoch: Epoch, devices: Owned[]): Promise<Owned[]> {
  if (devices.every(({ movedAtMs }) => !movedAtMs)) return devices;
  const { bootMs, endMs } = await latestTimes(tx, epoch);
  const latestMs = (record: Stamp): number =>
    trustOf(record, epoch.confirmations) === 'unsynced'
      ? Math.min(record.monoMs + (bootMs ?? Number.POSITIVE_INFINITY), endMs ?? Number.POSITIVE_INFINITY)
      : eventMsOf(record, epoch.confirmations);
  return devices.map((device) => {
    const { movedAtMs } = device;
    return movedAtMs ? { ...device, isBeforeMove: (record: Stamp) => latestMs(record) <= movedAtMs } : device;
  });
}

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

export async function claimDevice(tx: Transaction, epoch: Epoch, id: string, event?: Stamp): Promise<Ownership> {
  await registerDevices(tx, epoch, [id]);
  const rows = await tx.query<Ownership>(
    `select d.key as "deviceKey", ${PARK_REASON_SQL} as "parkReason", ${MOVED_AT_SQL} as "movedAtMs"
     from (select) as one left join holdfast.devices d on d.id = $2`,
    [epoch.gatewayKey, id],
  );
  const [device] = (await withMoves(tx, epoch, rows)) as [Ownership];
  return event ? { ...device, parkReason: parkReasonAt(device, event) } : device;
}
