import * as z from 'zod';
import { deviceIdSchema } from '../ids.ts';
import { plainText } from '../records/layout.ts';
import { dataUseSchema } from './data-use.ts';

const amount = z.number().nonnegative();

/** The part of `holdfast status` that travels in the heartbeat. Null means "not known yet". */
export const healthSchema = z.object({
  version: plainText(32),
  link: z.object({
    last_ack_age_ms: amount.nullable(),
    /** The share of recent batches that had to be sent again. */
    resend_ratio: amount,
    bytes_per_second: amount.nullable(),
    drain_seconds: amount.nullable(),
    /** The link delivers fewer records than the gateway makes. */
    never_drains: z.boolean(),
  }),
  outbox: z.object({
    accepted_seq: amount.int(),
    pending: amount.int(),
    oldest_pending_age_ms: amount.nullable(),
    used_bytes: amount,
    /** Room for unacknowledged records, counting acknowledged ones as free. */
    free_bytes: amount,
    hours_left: amount.nullable(),
    full: z.boolean(),
    /** Under `thin`, one poll in this many is kept. */
    keep_one_in: amount,
    refused_polls: amount,
  }),
  clock: z.object({
    state: z.enum(['synced', 'corrected', 'unsynced']),
    /** How far the system clock is ahead of true time. */
    error_ms: z.number().nullable(),
    /** The cloud's clock is not believed, and is this far ahead; or NTP and the cloud differ by this much, and `either` may be wrong. */
    doubt: z.object({ clock: z.enum(['cloud', 'either']), by_ms: z.number().nullable() }).optional(),
  }),
  active_alarms: amount,
  /** Devices that are not answering in full, or have no good value. */
  troubled_devices: z.array(z.object({ id: deviceIdSchema, state: plainText(16) })),
  /** Its file has no device. Left out otherwise, like the next. A 0.1.0 gateway sends neither. */
  has_no_devices: z.boolean().optional(),
  /** Those that have skipped polls in the last minute, because they could not keep up. */
  overloaded_buses: z.array(plainText(64)).optional(),
  data: dataUseSchema.optional(),
});

export type Health = z.infer<typeof healthSchema>;

/** Between a 0.1.0 peer and any other, and while there is a backlog. `cadence.ts` has the rest. */
export const HEARTBEAT_EVERY_MS = 60_000;
