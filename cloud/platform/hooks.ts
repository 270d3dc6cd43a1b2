import type * as z from 'zod';
import type { Block } from '../../shared/codec/block.ts';
import type { ClockTrust, EventKind } from '../../shared/records/record.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';
import type { Transaction } from './db/database.ts';

export interface EpochIdentity {
  key: number;
  id: string;
  gatewayKey: number;
  gateway: string;
  bootId: string;
}

/** An event that has just been inserted into `holdfast.events`. Its position in the stream is (epoch.key, seq). */
export interface StoredEvent {
  epoch: EpochIdentity;
  seq: number;
  kind: EventKind;
  body: unknown;
  /** For alarms and command results: the device, which this gateway owns and which is active. */
  deviceKey: number | null;
  eventMs: number;
  receivedMs: number;
  clock: ClockTrust;
}

export interface StoredBatch {
  epoch: EpochIdentity;
  /** The devices of which new readings were stored. */
  devices: string[];
  /** The records that were new, parked ones included. */
  fresh: Block[];
  /** Resends of stored readings: how many, by device and by how long ago the first copy arrived. */
  duplicates: { device: string; ageMs: number; count: number }[];
}

/** Thrown by `storeEvent` for an event that can never be stored as it is. The event is parked with this message. */
export class Unstorable extends Error {}

/** For `storeEvent`: an event whose body does not fit is parked. */
export function bodyOf<T>({ body }: StoredEvent, schema: z.ZodType<T>): T {
  const result = schema.safeParse(body);
  if (!result.success) throw new Unstorable('invalid_event');
  return result.data;
}

/**
 * How features take part in ingest. Only `storeEvent` is waited for, and it may wait for nothing but its statements. The
 * others must return at once. A hook that fails is reported as a bug, and `storeEvent`'s event is then parked.
 */
export interface IngestHooks {
  /** Runs once per event, in the transaction that stores it. Events may arrive out of stream order. */
  storeEvent?(tx: Transaction, event: StoredEvent): Promise<void>;
  /** After COMMIT. */
  onStored?(batch: StoredBatch): void;
  /** After each heartbeat, the first of which follows every hello at once; and with none, after a sign of life that stands for one. */
  onHeartbeat?(gateway: string, heartbeat?: MessageOf<'heartbeat'>): void;
  /** Whoever takes it sends the reply. */
  onCall?(gateway: string, call: MessageOf<'call'>): void;
}
