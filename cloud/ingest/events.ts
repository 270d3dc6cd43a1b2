import * as z from 'zod';
import { eventMsOf, trustOf } from '../../shared/clock/timeline.ts';
import { codeOf } from '../../shared/errors.ts';
import { deviceIdSchema } from '../../shared/ids.ts';
import { digestOf } from '../../shared/records/digest.ts';
import { refusedEventSchema } from '../../shared/records/events.ts';
import type { EventKind, GatewayEvent } from '../../shared/records/record.ts';
import { CORRECTED } from '../history/store/corrections.ts';
import type { Transaction } from '../platform/db/database.ts';
import { UnencodableText } from '../platform/db/remedies.ts';
import { type StoredEvent, Unstorable } from '../platform/hooks.ts';
import { ENCODING_REASON, faultOf } from './faults.ts';
import { claimDevice } from './ownership.ts';
import type { Parked, StoreContext } from './records.ts';
import { HookFailed, runStoreHooks } from './run-hooks.ts';

type Refusal = Pick<Parked, 'reason' | 'device' | 'hookError'>;

const TRANSACTION_ABORTED = '25P02';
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

/** A NUL or half a surrogate pair in its JSON, or nesting too deep. */
const UNFIT_FOR_JSONB = /^(22P0[25]|22021|22003|54001)$/;

function refusalFor(fault: unknown): Omit<Refusal, 'device'> {
  if (fault instanceof Unstorable) return { reason: fault.message };
  if (fault instanceof UnencodableText) return { reason: ENCODING_REASON };
  if (fault instanceof HookFailed) return { reason: 'hook_failed', hookError: fault.cause ?? fault };
  // A hook has swallowed an error.
  if (codeOf(fault) === TRANSACTION_ABORTED) return { reason: 'hook_failed', hookError: fault };
  if (UNFIT_FOR_JSONB.test(codeOf(fault))) return { reason: 'invalid_event' };
  throw fault;
}

function parseBody({ kind, body }: GatewayEvent): { body: unknown; device: string | null } | null {
  try {
    const parsed: unknown = JSON.parse(body);
    return { body: parsed, device: (BODY_SCHEMAS[kind].parse(parsed) as { device?: string }).device ?? null };
  } catch {
    return null;
  }
}

async function insert(tx: Transaction, event: GatewayEvent, stored: StoredEvent): Promise<void> {
  const { epoch, seq, kind, eventMs, receivedMs, clock } = stored;
  const doubted =
    event.synced && clock === 'synced' ? [null, null, null] : [new Date(event.wallMs), event.monoMs, CORRECTED[clock]];
  await tx.query(
    `insert into holdfast.events
       (gateway_key, epoch_key, seq, kind, event_time, received_time, digest, body, original_time, mono_ms, corrected)
     values ($1, $2, $3, $4, $5, $6, $7, $8::text::jsonb, $9, $10, $11)`,
    [epoch.gatewayKey, epoch.key, seq, kind, new Date(eventMs), new Date(receivedMs), digestOf(event), event.body, ...doubted],
  );
}

/** Returns null when the event is stored, and otherwise why it has to be parked. */
export async function storeEvent(context: StoreContext, seq: number, event: GatewayEvent): Promise<Refusal | null> {
  const { tx, epoch, receivedMs, hooks } = context;
  const parsed = parseBody(event);
  if (!parsed) return { reason: 'invalid_event', device: null };
  const { body, device } = parsed;
  const { deviceKey = null, parkReason = null } = device === null ? {} : await claimDevice(tx, epoch, device, event);
  if (parkReason) return { reason: parkReason, device };
  const clock = trustOf(event, epoch.confirmations);
  const eventMs = eventMsOf(event, epoch.confirmations);
  const stored = { epoch, seq, kind: event.kind, body, deviceKey, eventMs, receivedMs, clock };
  const failed = await faultOf(tx, async (attempt) => {
    await insert(attempt, event, stored);
    await runStoreHooks(tx, attempt, hooks, stored);
  });
  return failed && { ...refusalFor(failed.fault), device };
}
