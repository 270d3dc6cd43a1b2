// The keys of `cloud` that say how much is sent and when. Unlike its address and credentials, the cloud may set them.
import * as z from 'zod';
import { durationBetween, sizeSchema } from '../text/units.ts';

export interface Sending {
  backlogBytesPerSecond: number | null;
  /** Null: as soon as accepted. */
  sendEveryMs: number | null;
  /** IP bytes a month in both directions, and the day of the month on which the plan renews. */
  budget: { bytes: number; renewsOn: number } | null;
}

export const sendingKeys = {
  backlog_rate: z
    .string('must be a rate such as 16kB/s')
    .regex(/\/s$/, 'must be a rate such as 16kB/s')
    .transform((text) => text.slice(0, -2))
    .pipe(sizeSchema.refine((bytes) => bytes >= 100, 'must be at least 100B/s'))
    .optional(),
  send_every: durationBetween(1000, 86_400_000).optional(),
  data_budget: sizeSchema.refine((bytes) => bytes >= 1e6, 'must be at least 1MB').optional(),
  budget_renews_on: z.int('must be a day of the month').min(1).max(31).optional(),
};

export function sendingOf(given: z.infer<z.ZodObject<typeof sendingKeys>>): Sending {
  return {
    backlogBytesPerSecond: given.backlog_rate ?? null,
    sendEveryMs: given.send_every ?? null,
    budget: given.data_budget ? { bytes: given.data_budget, renewsOn: given.budget_renews_on ?? 1 } : null,
  };
}
