// Bodies of the events that the outbox and the clock record. Those of rules and commands are in rules/events.ts.
import * as z from 'zod';

export const REFUSAL_REASONS = ['quota_full', 'disk_full', 'thinned', 'write_failed', 'events_refused'] as const;
export type RefusalReason = (typeof REFUSAL_REASONS)[number];

const elapsedMs = z
  .number()
  .int()
  .min(0)
  .max(2 ** 42);

/** Polls that were measured but never accepted. Its times count back from the event's, so they are corrected with it. */
export const refusedEventSchema = z.object({
  reason: z.enum(REFUSAL_REASONS),
  polls: z.number().int().positive(),
  firstAgoMs: elapsedMs,
  lastAgoMs: elapsedMs,
});

export type RefusedEvent = z.infer<typeof refusedEventSchema>;

export type ClockEvent =
  { what: 'step'; byMs: number } | { what: 'true_time' | 'disputed'; source: 'ntp' | 'cloud'; errorMs: number };
export type StoreEvent = { what: 'damaged'; problem: string; setAsideAs: string | null };

/** Why a gateway can no longer supply records that it accepted. */
export const LOSS_REASONS = [
  'dropped_oldest',
  'corrupt_block',
  'store_damaged',
  'beyond_keep_acked',
  'unreadable_by_cloud',
  'sent_under_earlier_id',
] as const;
export type LossReason = (typeof LOSS_REASONS)[number];
