// Which changes of health are worth a heartbeat. Counters and gauges move all the time, and each heartbeat is paid for.
import type { Health } from '../../shared/wire/health.ts';

/** The cloud warns below this. */
const LOW_SPACE_HOURS = 24;
/** More room than this is plenty, however much. */
const PLENTY_HOURS = 720;

function statesOf({ link, outbox, clock, data, ...rest }: Health): string {
  const isLow = (outbox.hours_left ?? LOW_SPACE_HOURS) < LOW_SPACE_HOURS;
  const { full, keep_one_in, pending, refused_polls } = outbox;
  const plan = [data?.renews_on, data?.budget];
  return JSON.stringify([rest, plan, link.never_drains, full, keep_one_in, pending > 0, isLow, refused_polls, clock.state]);
}

/** Each gauge, with the share and the amount by which it must move. */
const GAUGES: [read: (health: Health) => number | null, share: number, amount: number][] = [
  [({ outbox }) => outbox.hours_left && Math.min(outbox.hours_left, PLENTY_HOURS), 0.25, 0],
  [({ outbox }) => outbox.free_bytes, 0.25, 0],
  [({ outbox }) => outbox.oldest_pending_age_ms, 0.5, 60_000],
  [({ link }) => link.resend_ratio, 0.5, 0.05],
  [({ clock }) => clock.error_ms, 0.25, 1000],
  [({ data }) => data?.used_bytes ?? null, 0.1, 250_000],
];

export function hasHealthChanged(before: Health, now: Health): boolean {
  const hasMoved = GAUGES.some(([read, share, amount]) => {
    const [was, is] = [read(before), read(now)];
    return was === null || is === null ? was !== is : Math.abs(is - was) > Math.max(amount, share * Math.max(was, is));
  });
  return hasMoved || statesOf(before) !== statesOf(now);
}
