// A gateway's use of its data plan, as both ends show it.
import * as z from 'zod';
import { formatDataSize } from '../text/units.ts';

/** Readings and transfers leave this share of a budget to alarms and commands. */
export const RESERVE_SHARE = 0.05;

/** The values of `send_every` that a budget chooses from, and that `check` suggests. A longer one saves next to nothing. */
export const SENDING_STEPS_MS = [15_000, 60_000, 300_000, 900_000, 3_600_000];

/** From best to worst. */
const BUDGET_STATES = ['within', 'at_risk', 'spacing', 'holding', 'spent', 'overrun'] as const;

const bytes = z.int().nonnegative();

export const dataUseSchema = z.object({
  used_bytes: bytes.describe("IP bytes in both directions since the plan renewed, by the gateway's own count"),
  forecast_bytes: bytes.nullable().describe('By the renewal, at the recent pace. Null for the first hour'),
  renews_on: z.iso.date().describe('At 00:00 UTC. Without a budget, the month is the calendar month'),
  budget: z
    .object({
      bytes,
      state: z.enum(BUDGET_STATES),
      send_every_ms: bytes.describe('The wait between sendings that the budget asks for, or 0'),
    })
    .optional(),
});

export type DataUse = z.infer<typeof dataUseSchema>;

export function describeUse({ used_bytes, forecast_bytes, renews_on, budget }: DataUse): string {
  const used = `${formatDataSize(used_bytes)}${budget ? ` of ${formatDataSize(budget.bytes)}` : ''} used`;
  return forecast_bytes === null
    ? `${used}, renews on ${renews_on}`
    : `${used}, about ${formatDataSize(forecast_bytes)} by ${renews_on}`;
}

/** A report says nothing of the month after its own. */
export function currentUse(use: DataUse | undefined, now: Date): DataUse | null {
  return use && now < new Date(use.renews_on) ? use : null;
}
