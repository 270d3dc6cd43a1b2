import { silentLog } from '../../../shared/log.ts';
import type { Sql } from '../db/database.ts';
import { type Clock, CloudClock } from './clock.ts';
import type { ClockStatus } from './status.ts';

export type CommandClock = Pick<Clock, 'nowMs' | 'now' | 'isContradicted'>;

/** Several of the checks that `serve` makes. */
const FRESH_FOR_MS = 30_000;

/** The time for a short process. A running `serve` has heard the gateways and seen any step, so its verdict comes first. */
export async function readCommandClock(sql: Sql): Promise<CommandClock> {
  const [{ status, shownMs }] = (await sql.query(
    'select status, holdfast.to_ms(clock_timestamp()) as "shownMs" from holdfast.clock',
  )) as [{ status: ClockStatus | null; shownMs: number }];
  const trueMs = shownMs - (status?.database_error_ms ?? 0);
  if (!status || Math.abs(trueMs - Date.parse(status.time)) > FRESH_FOR_MS) return CloudClock.read(sql, silentLog);
  const offsetMs = trueMs - performance.now();
  const nowMs = (): number => Math.round(performance.now() + offsetMs);
  return { nowMs, now: () => new Date(nowMs()), isContradicted: status.contradicted };
}
