import * as z from 'zod';
import { eventMsOf, trustOf } from '../../shared/clock/timeline.ts';
import { codeOf } from '../../shared/errors.ts';
import { deviceIdSchema } from '../../shared/ids.ts';
import { digestOf } from '../../shared/records/digest.ts';
import { refusedEventSchema } from '../../shared/records/events.ts';
import type { EventKind, GatewayEvent } from '../../shared/records/record.ts';
import { CORRECTED } from '../clock/corrections.ts';
import { type StoredEvent, Unstorable } from './hooks.ts';
import { claimDevice } from './ownership.ts';
import type { StoreContext } from './records.ts';

const ofDeviceSchema = z.object({ device: deviceIdSchema });
const anyBodySchema = z.object({});
/** As much as ingest and the views rely on. Modules check the rest. */
const BODY_SCHEMAS: Record<EventKind, z.ZodType<object>> = {
  alarm: ofDeviceSchema,
  command: ofDeviceSchema,
  refused: refusedEventSchema,
  clock: anyBodySchema,
  config: anyBodySchema,
  store: anyBodySchema,
};

/**
 * Data exceptions, and nesting too deep: the same record would always fail the same way. Not an exhausted sequence
 * (2200H) nor the stop before transaction id wraparound (54000), which are the database's troubles and pass.
 */
export function isDataError(error: unknown): boolean {
  return /^(22(?!00H)...|54001)$/.test(codeOf(error));
}

function parseBody({ kind, body }: GatewayEvent): { body: unknown; device: string | null } | null {
  try {
    const parsed: unknown = JSON.parse(body);
    return { body: parsed, device: (BODY_SCHEMAS[kind].parse(parsed) as { device?: string }).device ?? null };
  } catch {
    return null;
  }
}

async function insert({ tx, hooks }: StoreContext, event: GatewayEvent, stored: StoredEvent): Promise<void> {
  const { epoch, seq, kind, eventMs, receivedMs, clock } = stored;
  const doubted =
    event.synced && clock === 'synced' ? [null, null, null] : [new Date(event.wallMs), event.monoMs, CORRECTED[clock]];
  await tx.query(
    `insert into holdfast.events
       (gateway_key, epoch_key, seq, kind, event_time, received_time, digest, body, original_time, mono_ms, corrected)
     values ($1, $2, $3, $4, $5, $6, $7, $8::text::jsonb, $9, $10, $11)`,
    [epoch.gatewayKey, epoch.key, seq, kind, new Date(eventMs), new Date(receivedMs), digestOf(event), event.body, ...doubted],
  );
  for (const hook of hooks) await hook.storeEvent?.(tx, stored);
}

/** Returns null when the event is stored, and otherwise why it has to be parked. */
export async function storeEvent(
  context: StoreContext,
  seq: number,
  event: GatewayEvent,
): Promise<{ reason: string; device: string | null } | null> {
  const { tx, epoch, receivedMs } = context;
  const parsed = parseBody(event);
  if (!parsed) return { reason: 'invalid_event', device: null };
  const { body, device } = parsed;
  const { deviceKey = null, parkReason = null } = device === null ? {} : await claimDevice(tx, epoch, device);
  if (parkReason) return { reason: parkReason, device };
  const clock = trustOf(event, epoch.confirmations);
  const eventMs = eventMsOf(event, epoch.confirmations);
  await tx.script('savepoint event');
  try {
    await insert(context, event, { epoch, seq, kind: event.kind, body, deviceKey, eventMs, receivedMs, clock });
    await tx.script('release event');
    return null;
  } catch (error) {
    if (!(error instanceof Unstorable || isDataError(error))) throw error;
    await tx.script('rollback to event; release event');
    return { reason: error instanceof Unstorable ? error.message : 'invalid_event', device };
  }
}
