// What the gateway, the cloud's CLI and the console say when a budget is tight.
import { formatDataSize, formatDuration } from '../text/units.ts';
import type { DataUse } from '../wire/data-use.ts';

/** Null while there is nothing to act on. */
export function budgetWarningOf({ forecast_bytes, renews_on, budget }: DataUse): string | null {
  if (!budget) return null;
  const size = formatDataSize(budget.bytes);
  return {
    within: null,
    at_risk: `At this pace ${formatDataSize(forecast_bytes ?? 0)} would be used by ${renews_on}, so sending will be spaced to stay within ${size}`,
    spacing: `Readings are sent only every ${formatDuration(budget.send_every_ms)}, to stay within ${size}`,
    holding: `Not all readings fit in ${size}. The rest stay queued on the gateway`,
    spent: `The budget of ${size} is spent. Readings stay queued until ${renews_on}; alarms are still sent`,
    overrun: `The outbox is nearly full, so readings are sent beyond the budget of ${size} rather than lost`,
  }[budget.state];
}

/** Whether readings stay queued for want of room. */
export function isOutOfRoom({ budget }: DataUse): boolean {
  return budget?.state === 'holding' || budget?.state === 'spent';
}

/** Whether the budget is too small for the readings, however they are spaced. */
export function isHeldBack(use: DataUse): boolean {
  return isOutOfRoom(use) || use.budget?.state === 'overrun';
}
