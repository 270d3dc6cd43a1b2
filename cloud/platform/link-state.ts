import { HEARTBEAT_EVERY_MS } from '../../shared/wire/health.ts';

export const LINK_STATES = ['online', 'silent', 'offline', 'never_connected', 'revoked'] as const;
export type LinkState = (typeof LINK_STATES)[number];

/** Columns of `holdfast.gateways`, and the time. */
export type Presence = Record<'revoked_at' | 'disconnected_at' | 'last_seen_at', Date | null> & { now: Date };

/** Two heartbeats missed. */
const SILENT_AFTER_MS = 2.5 * HEARTBEAT_EVERY_MS;

export function linkStateOf({ revoked_at, disconnected_at, last_seen_at, now }: Presence): LinkState {
  if (revoked_at) return 'revoked';
  if (!last_seen_at) return 'never_connected';
  if (disconnected_at) return 'offline';
  // A gateway that is there soon replaces a time that a wrong clock gave.
  return Math.abs(now.getTime() - last_seen_at.getTime()) > SILENT_AFTER_MS ? 'silent' : 'online';
}
