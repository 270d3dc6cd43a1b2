import { UsageError } from '../shared/errors.ts';
import { durationBetween } from '../shared/text/units.ts';

const latenessSchema = durationBetween(1000, 30 * 86_400_000);

/** How late an alarm may arrive and still be told as news. */
export function historicalAfterMs(): number {
  const { data, error } = latenessSchema.safeParse(process.env.HOLDFAST_HISTORICAL_AFTER || '5m');
  if (error) throw new UsageError(`HOLDFAST_HISTORICAL_AFTER ${error.issues[0]?.message}`);
  return data;
}
