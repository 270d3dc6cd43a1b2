// What the two ends tell each other about the time.
import * as z from 'zod';
import { MAX_CONFIRMATIONS } from '../clock/timeline.ts';

export const milliseconds = z
  .number()
  .int()
  .min(-(2 ** 47))
  .max(2 ** 47);

const confirmation = z.tuple([milliseconds.min(0), milliseconds, z.literal(true).optional()]).readonly();

export const timelineSchema = z.object({
  revision: milliseconds,
  confirmations: z
    .array(confirmation)
    .max(MAX_CONFIRMATIONS)
    .refine((all) => all.every(([monoMs], index) => monoMs > (all[index - 1]?.[0] ?? -1)), 'must be in order')
    .readonly(),
});

/** In a hello or a heartbeat, as of its `monoMs`. A 0.1.0 gateway sends none. */
export const gatewayClocks = {
  clocks: z
    .object({
      systemMs: milliseconds,
      /** The time by its monotonic clock, counted on from one that two clocks agreed on. */
      firmMs: milliseconds.nullable(),
    })
    .optional(),
};

/** In a welcome or a pong. */
export const timeCheck = {
  /** Echoes the question's, from which the gateway knows the round trip. `NEVER_ASKED_MS` while the cloud doubts its time. */
  monoMs: milliseconds,
  /** The echo, while the cloud doubts its time. Its commands still expire by `cloudMs`. */
  askedMs: milliseconds.optional(),
  cloudMs: milliseconds,
  /** A clock outside the cloud has confirmed its time. */
  certain: z.boolean().optional(),
};

/** A 0.1.0 gateway too ignores the answer to a question that it has yet to ask. */
export const NEVER_ASKED_MS = 2 ** 47;

export type TimeCheck = z.infer<z.ZodObject<typeof timeCheck>>;
export type ClockReport = { monoMs: number } & z.infer<z.ZodObject<typeof gatewayClocks>>;
