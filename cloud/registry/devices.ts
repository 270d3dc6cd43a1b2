// Changes to devices. Each is one transaction; triggers raise the device's version and notify the other features.
import { UsageError } from '../../shared/errors.ts';
import type { CommandClock } from '../platform/clock/command-clock.ts';
import type { Database, Transaction } from '../platform/db/database.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { settingsContent, touchSettings } from '../settings/settings.ts';
import { noSuchDevice } from './detail.ts';
import { DEVICE_FIELDS, type DeviceChange, type DeviceFields } from './device-change.ts';
import { deleteRatio, putRatio, type RatioKind } from './ratios.ts';

interface Locked {
  key: number;
  gatewayKey: number;
  formerKeys: number[];
}

const COLUMNS = Object.keys(DEVICE_FIELDS) as (keyof DeviceFields)[];

/** Tells the gateways only if `work` changed what they are told: their data is paid for. */
async function updatingSettings(tx: Transaction, gatewayKeys: number[], work: () => Promise<unknown>): Promise<void> {
  // Gateways before devices, in the order that ingest takes its locks.
  await tx.query('select from holdfast.gateways where key = any($1::integer[]) order by key for no key update', [gatewayKeys]);
  const before = new Map<number, string>();
  for (const key of gatewayKeys) before.set(key, JSON.stringify(await settingsContent(tx, key)));
  await work();
  for (const [key, content] of before) {
    if (JSON.stringify(await settingsContent(tx, key)) !== content) await touchSettings(tx, [key]);
  }
}

async function findDevice(tx: Transaction, id: string): Promise<(Locked & { removed: boolean }) | undefined> {
  const [device] = await tx.query<Locked & { removed: boolean }>(
    `select key, gateway_key as "gatewayKey", former_gateway_keys as "formerKeys", removed_at is not null as removed
     from holdfast.devices where id = $1`,
    [id],
  );
  return device;
}

function changing(
  db: Database,
  id: string,
  work: (tx: Transaction, deviceKey: number) => Promise<unknown>,
  { evenRemoved = false } = {},
): Promise<void> {
  return db.transaction(async (tx) => {
    const device = await findDevice(tx, id);
    if (!device || (device.removed && !evenRemoved)) throw noSuchDevice(id);
    await updatingSettings(tx, [device.gatewayKey, ...device.formerKeys], () => work(tx, device.key));
  });
}

export async function changeDevice(db: Database, id: string, change: DeviceChange, clock: CommandClock): Promise<void> {
  const { fields = {}, ctRatio, vtRatio, fromMs, replaceLater } = change;
  const columns = COLUMNS.filter((column) => fields[column] !== undefined);
  if (ctRatio === undefined && vtRatio === undefined) {
    if (fromMs !== undefined || replaceLater)
      throw new UsageError('A validity start belongs to a ratio. Give the CT or VT ratio too.');
    if (columns.length === 0) throw new UsageError('Nothing to change was given.');
  } else if (fromMs === undefined && clock.isContradicted) {
    throw new UsageError(
      "The cloud's clocks are in doubt, so say from when the ratio applies, or first mend what `holdfast-cloud clock show` reports.",
    );
  }
  const nowMs = clock.nowMs();
  await changing(db, id, async (tx, key) => {
    if (columns.length > 0) {
      await tx.query(
        `update holdfast.devices set ${columns.map((column, n) => `${column} = $${n + 2}`).join(', ')} where key = $1`,
        [key, ...columns.map((column) => fields[column])],
      );
    }
    if (ctRatio !== undefined) await putRatio(tx, key, { kind: 'ct', ratio: ctRatio, fromMs, replaceLater }, nowMs);
    if (vtRatio !== undefined) await putRatio(tx, key, { kind: 'vt', ratio: vtRatio, fromMs, replaceLater }, nowMs);
  });
}

export function removeRatio(db: Database, id: string, kind: RatioKind, fromMs: number): Promise<void> {
  return changing(db, id, (tx, key) => deleteRatio(tx, key, kind, fromMs));
}

/** Its history stays, and its new records are parked. */
export function removeDevice(db: Database, id: string): Promise<void> {
  return changing(db, id, (tx, key) => tx.query('update holdfast.devices set removed_at = holdfast.now() where key = $1', [key]));
}

export function restoreDevice(db: Database, id: string): Promise<void> {
  const restore = (tx: Transaction, key: number): Promise<unknown> =>
    tx.query('update holdfast.devices set removed_at = null where key = $1', [key]);
  return changing(db, id, restore, { evenRemoved: true });
}

/**
 * Gives a device, with its history, to another gateway as of `now`, which is by default the cloud's time as the database has it.
 * It also takes an id that so far exists only in parked records.
 */
export function moveDevice(db: Database, id: string, gateway: string, now?: Date): Promise<void> {
  return db.transaction(async (tx) => {
    const target = await gatewayKeyOf(tx, gateway);
    const device = await findDevice(tx, id);
    const parked = await tx.query('select from holdfast.parked_records where device_id = $1 and gateway_key = $2 limit 1', [
      id,
      target,
    ]);
    if (device ? device.removed : parked.length === 0) throw noSuchDevice(id);
    await updatingSettings(tx, [target, device?.gatewayKey ?? target], async () => {
      // The new gateway may have sent its layout already, and will not send it again.
      await tx.query(
        `insert into holdfast.devices as d (id, gateway_key, layout_key, layout_place)
         select $1, $2, newest.key, coalesce(newest.place, '{0,0}') from (select) as one left join (
           select l.key, array[el.epoch_key, el.number] as place
           from holdfast.epochs e join holdfast.epoch_layouts el on el.epoch_key = e.key join holdfast.layouts l on l.key = el.layout_key
           where e.gateway_key = $2 and l.device_id = $1 order by place desc limit 1
         ) newest on true
         on conflict (id) do update set
           gateway_key = excluded.gateway_key, layout_key = coalesce(excluded.layout_key, d.layout_key), layout_place = excluded.layout_place`,
        [id, target],
      );
      if (!device || device.gatewayKey === target) return;
      await tx.query(
        `insert into holdfast.device_moves (gateway_key, device_key, moved_at) values ($1, $2, coalesce($3, holdfast.now()))
         on conflict (gateway_key, device_key) do update set moved_at = excluded.moved_at`,
        [device.gatewayKey, device.key, now ?? null],
      );
    });
  });
}
