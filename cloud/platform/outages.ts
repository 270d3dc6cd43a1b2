// When the cloud itself was not receiving. The alarms' worker keeps the record; nobody should blame a gateway for that time.
import type { Sql } from './db/database.ts';
import type { Presence } from './link-state.ts';

export const JUDGE_EVERY_MS = 5000;
/** A longer wait between two checks by any replica means that none was receiving. */
export const LONGEST_INTERVAL_MS = 3 * JUDGE_EVERY_MS;
/** After an outage of the cloud, gateways are waiting out their backoff. */
export const RECONNECT_GRACE_MS = 60_000;

export interface Outage {
  from_time: Date;
  /** Null while it lasts. */
  to_time: Date | null;
}

const GRACE = `interval '${RECONNECT_GRACE_MS} milliseconds'`;

/** Outages that left gateways no time to come back in between are one. */
export async function lastOutage(sql: Sql, now: Date): Promise<Outage | undefined> {
  const [outage] = await sql.query<Outage>(
    `select lower(span) as from_time, upper(span) - ${GRACE} as to_time from unnest((
       select range_agg(tstzrange(began_at, ended_at + ${GRACE})) from (
         select began_at, ended_at from holdfast.cloud_outages where began_at <= $1
         union all
         select checked_at, null from holdfast.cloud_watch where checked_at < $1::timestamptz - interval '${LONGEST_INTERVAL_MS} milliseconds'
       ) outages
     )) as span order by span desc limit 1`,
    [now],
  );
  return outage;
}

/** Whether a gateway was in touch when the outage began, and has not been heard since it ended. */
export function wasCutOffBy({ from_time, to_time }: Outage, { heard_at, disconnected_at, silent_after_ms }: Presence): boolean {
  if (!heard_at || (to_time && heard_at > to_time)) return false;
  return disconnected_at ? disconnected_at >= from_time : from_time.getTime() - heard_at.getTime() <= silent_after_ms;
}

/** Whether a gateway has had the time to come back. One that holds its readings speaks no sooner for an outage. */
export function isLongOver({ to_time }: Outage, now: Date, presence?: Presence): boolean {
  const graceMs = Math.max(RECONNECT_GRACE_MS, presence?.held_for_ms ? presence.silent_after_ms : 0);
  return to_time !== null && now.getTime() - to_time.getTime() > graceMs;
}
