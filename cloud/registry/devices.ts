// Changes to devices. Each is one transaction; triggers raise the device's version and notify the other features.
import { UsageError } from '../../shared/errors.ts';
import { describeDifferences, recordChange } from '../platform/changes.ts';
import type { CommandClock } from '../platform/clock/command-clock.ts';
import type { Database, Sql, Transaction } from '../platform/db/database.ts';
import { gatewayKeyOf, missingDevice } from '../platform/lookup.ts';
import { settingsContent, touchSettings } from '../settings/settings.ts';
import { DEVICE_FIELDS, type DeviceChange, type DeviceFields } from './device-change.ts';
import type { RatioEdit, RatioEffect } from './ratio-timeline.ts';
import { applyRatioEdit, planRatioEdit } from './ratios.ts';

interface Locked {
  key: number;
  gatewayKey: number;
  gatewayId: string;
  formerKeys: number[];
}

const COLUMNS = Object.keys(DEVICE_FIELDS) as (keyof DeviceFields)[];

/** Tells the gateways only if `work` changed what they are told: their data is paid for. */
async function updatingSettings<T>(tx: Transaction, gatewayKeys: number[], work: () => Promise<T>): Promise<T> {
  // Gateways before devices, in the order that ingest takes its locks.
  await tx.query('select from holdfast.gateways where key = any($1::integer[]) order by key for no key update', [gatewayKeys]);
  const before = new Map<number, string>();
  for (const key of gatewayKeys) before.set(key, JSON.stringify(await settingsContent(tx, key)));
  const result = await work();
  for (const [key, content] of before) {
    if (JSON.stringify(await settingsContent(tx, key)) !== content) await touchSettings(tx, [key]);
  }
  return result;
}

async function findDevice(sql: Sql, id: string): Promise<(Locked & { removed: boolean }) | undefined> {
  const [device] = await sql.query<Locked & { removed: boolean }>(
    `select key, gateway_key as "gatewayKey", former_gateway_keys as "formerKeys", removed_at is not null as removed,
       (select id from holdfast.gateways where key = d.gateway_key) as "gatewayId"
     from holdfast.devices d where id = $1`,
    [id],
  );
  return device;
}

async function requireDevice(sql: Sql, id: string, { evenRemoved = false } = {}): Promise<Locked> {
  const device = await findDevice(sql, id);
  if (!device || (device.removed && !evenRemoved)) throw await missingDevice(sql, id);
  return device;
}

function changing<T>(
  db: Database,
  id: string,
  work: (tx: Transaction, deviceKey: number) => Promise<T>,
  options?: { evenRemoved: boolean },
): Promise<T> {
  return db.transaction(async (tx) => {
    const device = await requireDevice(tx, id, options);
    return updatingSettings(tx, [device.gatewayKey, ...device.formerKeys], () => work(tx, device.key));
  });
}

function checkStarts(edits: RatioEdit[], clock: CommandClock): void {
  if (!clock.isContradicted || edits.every(({ fromMs, replacesMs }) => (fromMs ?? replacesMs) !== undefined)) return;
  throw new UsageError(
    "The cloud's clocks are in doubt, so say from when the ratio applies, or first mend what `holdfast-cloud clock show` reports.",
  );
}

/** Returns what it did to the ratios. */
export async function changeDevice(
  db: Database,
  id: string,
  { fields = {}, ratios = [] }: DeviceChange,
  clock: CommandClock,
  actor: string,
): Promise<RatioEffect[]> {
  const columns = COLUMNS.filter((column) => fields[column] !== undefined);
  if (columns.length + ratios.length === 0) throw new UsageError('Nothing to change was given.');
  checkStarts(ratios, clock);
  const nowMs = clock.nowMs();
  return changing(db, id, async (tx, key) => {
    const [before = {}] = await tx.query<DeviceFields>(`select ${COLUMNS} from holdfast.devices where key = $1`, [key]);
    const detail = describeDifferences(before, fields);
    if (detail) {
      await tx.query(
        `update holdfast.devices set ${columns.map((column, n) => `${column} = $${n + 2}`).join(', ')} where key = $1`,
        [key, ...columns.map((column) => fields[column])],
      );
      await recordChange(tx, actor, { kind: 'device', subject: id, action: 'changed', detail });
    }
    const effects: RatioEffect[] = [];
    for (const edit of ratios) effects.push(await applyRatioEdit(tx, key, edit, nowMs, actor));
    return effects;
  });
}

/** What `changeDevice` would do with this edit, or why it would refuse. */
export async function previewRatioEdit(sql: Sql, id: string, edit: RatioEdit, clock: CommandClock): Promise<RatioEffect> {
  checkStarts([edit], clock);
  return (await planRatioEdit(sql, (await requireDevice(sql, id)).key, edit, clock.nowMs())).effect;
}

/** Its history stays, and its new records are parked. */
export function removeDevice(db: Database, id: string, actor: string): Promise<void> {
  return changing(db, id, async (tx, key) => {
    await tx.query('update holdfast.devices set removed_at = holdfast.now() where key = $1', [key]);
    await recordChange(tx, actor, { kind: 'device', subject: id, action: 'removed' });
  });
}

export function restoreDevice(db: Database, id: string, actor: string): Promise<void> {
  async function restore(tx: Transaction, key: number): Promise<void> {
    const restored = await tx.query(
      'update holdfast.devices set removed_at = null where key = $1 and removed_at is not null returning key',
      [key],
    );
    if (restored.length > 0) await recordChange(tx, actor, { kind: 'device', subject: id, action: 'restored' });
  }
  return changing(db, id, restore, { evenRemoved: true });
}

/**
 * Gives a device, with its history, to another gateway as of `now`, which is by default the cloud's time as the database has it.
 * It also takes an id that so far exists only in parked records.
 */
export function moveDevice(db: Database, id: string, gateway: string, actor: string, now?: Date): Promise<void> {
  return db.transaction(async (tx) => {
    const target = await gatewayKeyOf(tx, gateway);
    const device = await findDevice(tx, id);
    const parked = await tx.query('select from holdfast.parked_records where device_id = $1 and gateway_key = $2 limit 1', [
      id,
      target,
    ]);
    if (device ? device.removed : parked.length === 0) throw await missingDevice(tx, id);
    await updatingSettings(tx, [target, device?.gatewayKey ?? target], async () => {
      // The new gateway may have sent its layout already, and will not send it again.
      await tx.query(
        `insert into holdfast.devices as d (id, gateway_key, layout_key, layout_place)
         select $1, $2, newest.key, coalesce(newest.place, '{0,0}') from (select) as one left join (
           select l.key, array[el.epoch_key, el.number] as place
           from holdfast.epochs e join holdfast.epoch_layouts el on el.epoch_key = e.key join holdfast.layouts l on l.key = el.layout_key
           where e.gateway_key = $2 and l.device_id = $1 and not l.slow and not l.extra order by place desc limit 1
         ) newest on true
         on conflict (id) do update set
           gateway_key = excluded.gateway_key, layout_key = coalesce(excluded.layout_key, d.layout_key), layout_place = excluded.layout_place`,
        [id, target],
      );
      if (device?.gatewayKey === target) return;
      const detail = `${device ? `from ${device.gatewayId} ` : ''}to ${gateway}`;
      await recordChange(tx, actor, { kind: 'device', subject: id, action: 'moved', detail });
      if (!device) return;
      await tx.query(
        `insert into holdfast.device_moves (gateway_key, device_key, moved_at) values ($1, $2, coalesce($3, holdfast.now()))
         on conflict (gateway_key, device_key) do update set moved_at = excluded.moved_at`,
        [device.gatewayKey, device.key, now ?? null],
      );
    });
  });
}
