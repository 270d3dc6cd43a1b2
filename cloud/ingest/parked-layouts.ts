// A layout that cannot be registered is kept as it came. Without it, its parked readings could never be replayed.
import { deviceIdSchema } from '../../shared/ids.ts';
import type { Transaction } from '../platform/db/database.ts';
import { ENCODING_REASON, faultOf, parkReasonOf } from './faults.ts';
import { type ResolvedLayout, registerLayouts, resolveLayouts } from './layouts.ts';
import type { Epoch } from './ledger.ts';
import { registerDevices } from './ownership.ts';

interface ParkedLayout {
  number: number;
  device: string | null;
  reason: string;
  /** Null while another attempt is bound to fail. */
  body: Uint8Array | null;
}

function deviceOf(text: string): string | null {
  try {
    return deviceIdSchema.parse(JSON.parse(text).device);
  } catch {
    return null;
  }
}

export async function registerOrParkLayouts(
  tx: Transaction,
  epoch: Epoch,
  texts: [number: number, text: string][],
): Promise<void> {
  for (const [number, text] of texts) {
    const failed = await faultOf(tx, (attempt) => registerLayouts(attempt, epoch, [[number, text]]));
    if (!failed) continue;
    const device = deviceOf(text);
    if (device) await registerDevices(tx, epoch, [device]);
    await tx.query(
      `insert into holdfast.parked_layouts (gateway_key, epoch_key, number, device_id, reason, body)
       values ($1, $2, $3, $4, $5, $6) on conflict do nothing`,
      [epoch.gatewayKey, epoch.key, number, device, parkReasonOf(failed.fault), Buffer.from(text)],
    );
  }
}

/** As `resolveLayouts`. A parked layout is registered if it now can be, and otherwise parks its readings. */
export async function resolveEvenParked(tx: Transaction, epoch: Epoch, numbers: number[]): Promise<Map<number, ResolvedLayout>> {
  const layouts = await resolveLayouts(tx, epoch, numbers);
  if (layouts.size === numbers.length) return layouts;
  const ofEpoch = 'from holdfast.parked_layouts where gateway_key = $1 and epoch_key = $2 and number = any($3::integer[])';
  const parked = await tx.query<ParkedLayout>(
    `select number, device_id as device, reason,
       case when reason <> '${ENCODING_REASON}' or current_setting('server_encoding') = 'UTF8' then body end as body
     ${ofEpoch} order by number`,
    [epoch.gatewayKey, epoch.key, numbers.filter((number) => !layouts.has(number))],
  );
  const mended: number[] = [];
  for (const { number, device, reason, body } of parked) {
    if (body && !(await faultOf(tx, (attempt) => registerLayouts(attempt, epoch, [[number, Buffer.from(body).toString()]]))))
      mended.push(number);
    else
      layouts.set(number, {
        number,
        device,
        parkReason: reason,
        key: 0,
        deviceKey: null,
        width: 0,
        scaling: null,
        everyMs: 0,
        isThinned: false,
      });
  }
  if (mended.length === 0) return layouts;
  await tx.query(`delete ${ofEpoch}`, [epoch.gatewayKey, epoch.key, mended]);
  return new Map([...layouts, ...(await resolveLayouts(tx, epoch, mended))]);
}
