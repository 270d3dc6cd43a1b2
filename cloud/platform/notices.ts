// How a commit wakes the jobs of every replica. PostgreSQL sends a notice only if its transaction commits.
import type { Sql } from './db/database.ts';

export const RULES_CHANNEL = 'holdfast_rules';

/** `device ID`, `gateway KEY` and `fleet` say whose groups changed. `command ID` names the gateway that has one waiting. */
export type Notice = 'delivery' | 'summary' | 'fleet' | `device ${string}` | `gateway ${number}` | `command ${string}`;

export async function announce(sql: Sql, ...notices: Notice[]): Promise<void> {
  await sql.query('select pg_notify($1, notice) from unnest($2::text[]) as notice', [RULES_CHANNEL, notices]);
}
