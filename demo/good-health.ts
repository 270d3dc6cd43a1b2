import type { Health } from '../shared/wire/health.ts';

/** What a gateway with no troubles reports. */
export const GOOD_HEALTH: Health = {
  version: 'scripted',
  link: { last_ack_age_ms: 0, resend_ratio: 0, bytes_per_second: null, drain_seconds: 0, never_drains: false },
  outbox: {
    accepted_seq: 0,
    pending: 0,
    oldest_pending_age_ms: null,
    used_bytes: 0,
    free_bytes: 2 ** 31,
    hours_left: 600,
    full: false,
    keep_one_in: 1,
    refused_polls: 0,
  },
  clock: { state: 'synced', error_ms: 0 },
  active_alarms: 0,
  troubled_devices: [],
};
