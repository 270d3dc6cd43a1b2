import { budgetWarningOf, isHeldBack } from '../../shared/budget/warning.ts';
import { formatDuration } from '../../shared/text/units.ts';
import type { DataUse } from '../../shared/wire/data-use.ts';
import type { Status, Warning } from './status.ts';

/** The outage that a gateway is expected to ride out. */
const WARN_BELOW_HOURS = 48;

const MORE_ROOM = 'Restore the uplink, free some disk, or raise outbox.max_size.';
const FIT_THE_PLAN = '`holdfast check` says which setting would make the site fit. Or raise cloud.data_budget.';
const REMEDIES = {
  OUTBOX_FULL: MORE_ROOM,
  OUTBOX_THINNING: MORE_ROOM,
  OUTBOX_LOW: MORE_ROOM,
  OUTBOX_FAILING: 'Check the card, and what else has the file open.',
  STORE_DAMAGED: 'Consider a new card. `holdfast outbox verify` lists what is missing.',
  NEVER_DRAINS: 'Poll less often, or get a faster link.',
  BUDGET_TIGHT: FIT_THE_PLAN,
  BUDGET_HOLDING: FIT_THE_PLAN,
  BUDGET_OVERRUN: `Free some disk, or raise outbox.max_size. ${FIT_THE_PLAN}`,
  CLONED: 'Enroll one of them under an id of its own.',
  PARKED: 'See `holdfast-cloud parked list`.',
  CONFLICTS: 'See `holdfast-cloud audit`.',
  CLOCK_UNSYNCED: 'Times are corrected once NTP or the cloud is reached.',
  CLOCK_DISPUTED:
    'Set the one that is wrong, or run `holdfast-cloud clock confirm` if the cloud is right. Times are mended then.',
  CLOUD_CLOCK: 'See `holdfast-cloud clock show`. This gateway goes by its own time meanwhile.',
  CLOCK_WRONG: 'Times are being corrected. Turn NTP on, or check its server: timedatectl timesync-status',
  CONFIG_INVALID: 'Mend the file, and reload again.',
  SETTINGS_REFUSED: 'Upgrade this gateway, or undo the change in the cloud. The earlier settings of that section stay in force.',
  BUS_OVERLOADED: 'Poll less often, raise the baud rate or split the bus.',
  CT_CONFIG_MISS: 'Set ct_ratio, here or in the cloud.',
};

/** Everything in a status that someone should act on. */
export function warningsOf({
  link,
  outbox,
  clock,
  buses,
  devices,
  config_error,
  refused_settings,
}: Omit<Status, 'warnings'>): Warning[] {
  const warnings: Warning[] = [];
  const warn = (code: keyof typeof REMEDIES, message: string): void =>
    void warnings.push({ code, message, remedy: REMEDIES[code] });
  const hoursLeft = outbox.hours_left ?? Number.POSITIVE_INFINITY;

  if (outbox.full) warn('OUTBOX_FULL', `New readings are refused and counted, because ${outbox.problem}`);
  else if (outbox.problem) warn('OUTBOX_FAILING', `Nothing can be committed: ${outbox.problem}`);
  else if (hoursLeft < WARN_BELOW_HOURS)
    warn('OUTBOX_LOW', `There is room for only ${formatDuration(hoursLeft * 3_600_000)} of outage`);
  if (outbox.keep_one_in > 1) warn('OUTBOX_THINNING', `Space is low, so one poll in ${outbox.keep_one_in} is kept`);
  if (outbox.damage) warn('STORE_DAMAGED', `The outbox was damaged (${outbox.damage}), and a new one begun`);
  if (link.never_drains) warn('NEVER_DRAINS', 'The link is slower than production, so the queue will never drain');
  if (link.cloned) warn('CLONED', 'Another gateway is running under this id');
  if (link.parked > 0) warn('PARKED', `The cloud parked ${link.parked} records (${link.parked_reason})`);
  if (link.conflicts > 0) warn('CONFLICTS', `The cloud holds other content for ${link.conflicts} records`);
  const byMs = clock.doubt?.by_ms;
  const apart = byMs ? `${formatDuration(Math.abs(byMs))} ${byMs > 0 ? 'ahead of' : 'behind'}` : null;
  if (clock.doubt?.clock === 'cloud')
    warn(
      'CLOUD_CLOCK',
      apart ? `The cloud's clock is ${apart} the time that was confirmed` : 'The cloud doubts its own clock, and gives no time',
    );
  if (clock.doubt?.clock === 'either')
    warn('CLOCK_DISPUTED', `NTP's time ${apart ? `is ${apart} the cloud's` : 'has been contradicted'}, so readings are unsynced`);
  else if (clock.state === 'unsynced') warn('CLOCK_UNSYNCED', 'Neither NTP nor the cloud has confirmed the time lately');
  if (clock.state === 'corrected')
    warn('CLOCK_WRONG', `The system clock is off by ${formatDuration(Math.abs(clock.error_ms ?? 0))}`);
  if (config_error)
    warn('CONFIG_INVALID', `The last reload was refused, and the earlier configuration still runs:\n${config_error}`);
  for (const { section, reason } of refused_settings)
    warn('SETTINGS_REFUSED', `The cloud's settings for "${section}" are refused: ${reason}`);
  for (const { name, overloaded } of buses) if (overloaded) warn('BUS_OVERLOADED', `Bus ${name} cannot keep up, and skips polls`);
  for (const { name, ratio_source } of devices) {
    if (ratio_source === 'missing') warn('CT_CONFIG_MISS', `${name} has no CT ratio, so only its raw values are kept`);
  }
  return warnings;
}

export function budgetWarningsOf(data: DataUse): Warning[] {
  const message = budgetWarningOf(data);
  if (!message) return [];
  const code = data.budget?.state === 'overrun' ? 'BUDGET_OVERRUN' : isHeldBack(data) ? 'BUDGET_HOLDING' : 'BUDGET_TIGHT';
  return [{ code, message, remedy: REMEDIES[code] }];
}
