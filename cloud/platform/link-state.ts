// Whether a gateway is in touch, judged by its own cadence. Everything that speaks of silence or lateness goes by this file.
import { HEARTBEAT_EVERY_MS } from '../../shared/wire/health.ts';

export const LINK_STATES = ['online', 'silent', 'offline', 'never_connected', 'revoked', 'token_refused'] as const;
export type LinkState = (typeof LINK_STATES)[number];

/** The columns of `presenceSql`, and the time. */
export interface Presence {
  revoked_at: Date | null;
  /** When a token was last refused in its name, unless it has connected since. */
  token_refused_at: Date | null;
  /** When it said goodbye, unless it has been heard since. */
  disconnected_at: Date | null;
  /** Its last heartbeat, sign of life or batch. */
  heard_at: Date | null;
  /** The usual wait between its batches of readings. Null while that is not known. */
  send_every_ms: number | null;
  /** How long it holds readings by design, or 0. A record that has waited this and `silent_after_ms` is late. */
  held_for_ms: number;
  /** Unheard for longer than this, it is silent. */
  silent_after_ms: number;
  now: Date;
}

/** Two messages missed. */
const MISSED_FACTOR = 2.5;
/** A mobile link stalls for this long with nothing wrong. */
const MIN_SILENCE_MS = 30_000;
/** A refused gateway tries again at least each hour. */
const REFUSED_FOR_MS = 3 * 3_600_000;
/** A batch that was queued in the cloud can be stored just after the goodbye that followed it. */
const QUEUED = '10 seconds';

/**
 * SQL: a subquery with one row, the Presence of the row `g` of `holdfast.gateways`. Join it with `cross join lateral`.
 * `seenAt` stands in for the time of its last heartbeat.
 *
 * It is expected with each batch, and at least as often as it has promised. While signs of life come and batches do not,
 * it has nothing to send.
 */
export function presenceSql(g: string, seenAt = `${g}.last_seen_at`): string {
  return `(
    select ${g}.revoked_at, greatest(${seenAt}, last.received_at) as heard_at,
      case when ${g}.connected_at > ${g}.token_refused_at then null else ${g}.token_refused_at end as token_refused_at,
      case when running.promised_send_every_ms > 0 then greatest(running.send_every_ms, running.promised_send_every_ms)
        else running.send_every_ms end as send_every_ms,
      coalesce(running.promised_send_every_ms, 0) as held_for_ms,
      case when last.received_at > ${g}.disconnected_at + interval '${QUEUED}' then null else ${g}.disconnected_at end as disconnected_at,
      case when ${seenAt} > last.received_at + usual.ms * interval '1 millisecond'
        then longest.ms else usual.ms end as silent_after_ms
    from (select max(received_at) as received_at from holdfast.epochs where gateway_key = ${g}.key and is_recent) last
    left join (
      select send_every_ms, promised_send_every_ms, promised_alive_every_ms
      from holdfast.epochs e where gateway_key = ${g}.key and is_recent and holdfast.is_running(e)
      order by greatest(received_at, last_alive_at) desc nulls last limit 1
    ) running on true
    cross join lateral (select coalesce(2 * running.promised_alive_every_ms, ${MISSED_FACTOR * HEARTBEAT_EVERY_MS}) as ms) longest
    cross join lateral (
      select greatest(${MIN_SILENCE_MS}, case when running.send_every_ms is null then longest.ms
        else least(${MISSED_FACTOR} * greatest(running.send_every_ms, running.promised_send_every_ms), longest.ms) end)::integer as ms
    ) usual
  )`;
}

function contactOf({ disconnected_at, heard_at, silent_after_ms, now }: Presence): LinkState {
  if (!heard_at) return 'never_connected';
  if (disconnected_at) return 'offline';
  // A gateway that is there soon replaces a time that a wrong clock gave.
  return Math.abs(now.getTime() - heard_at.getTime()) > silent_after_ms ? 'silent' : 'online';
}

/** A refusal counts only for a gateway that has not been heard since, so nobody else can make one that is in touch look refused. */
export function linkStateOf(presence: Presence): LinkState {
  const { revoked_at, token_refused_at: refusedAt, heard_at, now } = presence;
  if (revoked_at) return 'revoked';
  const contact = contactOf(presence);
  if (contact === 'online' || !refusedAt || Math.abs(now.getTime() - refusedAt.getTime()) > REFUSED_FOR_MS) return contact;
  return refusedAt.getTime() >= (heard_at?.getTime() ?? 0) ? 'token_refused' : contact;
}

export function lateAfterMs({ held_for_ms, silent_after_ms }: Presence): number {
  return held_for_ms + silent_after_ms;
}

export function isOutOfTouch(link: LinkState): boolean {
  return link === 'silent' || link === 'offline' || link === 'token_refused';
}
