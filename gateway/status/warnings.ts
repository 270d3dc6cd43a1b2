import { formatDuration } from '../../shared/text/units.ts';
import type { Status, Warning } from './status.ts';

/** The outage that a gateway is expected to ride out. */
const WARN_BELOW_HOURS = 48;

/** Everything in a status that someone should act on, each with what to do. */
export function warningsOf({ link, outbox, clock, buses, devices, config_error, running }: Omit<Status, 'warnings'>): Warning[] {
  const warnings: Warning[] = [];
  const warn = (when: unknown, code: string, message: string): void => void (when && warnings.push({ code, message }));
  const moreRoom = 'Restore the uplink, free some disk, or raise outbox.max_size.';
  const hoursLeft = outbox.hours_left ?? Number.POSITIVE_INFINITY;

  warn(outbox.full, 'OUTBOX_FULL', `New readings are refused and counted, because ${outbox.problem}. ${moreRoom}`);
  warn(
    !outbox.full && outbox.problem,
    'OUTBOX_FAILING',
    `Nothing can be committed: ${outbox.problem}. Check the card, and what else uses the file.`,
  );
  warn(outbox.keep_one_in > 1, 'OUTBOX_THINNING', `Space is low, so one poll in ${outbox.keep_one_in} is kept. ${moreRoom}`);
  warn(
    !outbox.full && hoursLeft < WARN_BELOW_HOURS,
    'OUTBOX_LOW',
    `The outbox has room for ${formatDuration(hoursLeft * 3_600_000)} more of outage. ${moreRoom}`,
  );
  warn(outbox.damage, 'STORE_DAMAGED', `The outbox was damaged (${outbox.damage}), and a new one begun. Consider a new card.`);
  warn(
    link.never_drains,
    'NEVER_DRAINS',
    'The link is slower than production: the queue will never drain. Poll less often, or get a faster link.',
  );
  warn(link.cloned, 'CLONED', 'Another gateway is running under this id. Enroll one of them under an id of its own.');
  warn(
    link.parked > 0,
    'PARKED',
    `The cloud parked ${link.parked} records (${link.parked_reason}). See \`holdfast-cloud parked list\`.`,
  );
  warn(
    link.conflicts > 0,
    'CONFLICTS',
    `The cloud holds other content for ${link.conflicts} records. See \`holdfast-cloud audit\`.`,
  );
  warn(
    running && clock.state === 'unsynced',
    'CLOCK_UNSYNCED',
    'True time is not known yet. Times are corrected once NTP or the cloud is reached.',
  );
  warn(
    clock.state === 'corrected',
    'CLOCK_WRONG',
    `The system clock is off by ${formatDuration(Math.abs(clock.error_ms ?? 0))}. Times are being corrected; turn on NTP.`,
  );
  warn(config_error, 'CONFIG_INVALID', `The last reload was refused, and the earlier configuration still runs:\n${config_error}`);
  for (const { name, overloaded } of buses) {
    warn(overloaded, 'BUS_OVERLOADED', `Bus ${name} cannot keep up, and skips polls. Poll less often, or raise the baud rate.`);
  }
  for (const { name, ratio_source } of devices) {
    warn(
      ratio_source === 'missing',
      'CT_CONFIG_MISS',
      `${name} has no CT ratio, so only raw values are kept. Set ct_ratio, here or in the cloud.`,
    );
  }
  return warnings;
}
