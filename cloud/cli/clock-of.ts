import { silentLog } from '../../shared/log.ts';
import type { Clock } from '../platform/clock/clock.ts';
import type { Sql } from '../platform/db/database.ts';

/** A command's clock: this machine's, checked against the database's and against what `serve` last knew. */
export async function clockOf(sql: Sql): Promise<Clock> {
  return (await import('../platform/clock/clock.ts')).CloudClock.read(sql, silentLog);
}
