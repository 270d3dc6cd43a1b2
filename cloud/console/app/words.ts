// The API's codes in an operator's words.
import type { Gateway, Segment } from './answers.ts';

export type Tone = 'good' | 'info' | 'warn' | 'bad' | 'plain';
export type Worded = readonly [words: string, tone: Tone];

export const LINKS: Record<Gateway['link'], Worded> = {
  online: ['Online', 'good'],
  silent: ['Silent', 'bad'],
  offline: ['Offline', 'bad'],
  never_connected: ['Never connected', 'plain'],
  revoked: ['Revoked', 'plain'],
  token_refused: ['Token refused', 'bad'],
};

/** A gateway that the cloud's own outage cut off is not at fault yet. */
export function linkInWords({ link, problems }: Pick<Gateway, 'link' | 'problems'>): Worded {
  return problems.includes('cloud_outage') ? ['Not back yet', 'info'] : LINKS[link];
}

export const PROBLEMS: Record<Gateway['problems'][number], readonly [...Worded, advice: string]> = {
  outbox_full: [
    'Buffer full',
    'bad',
    'Readings are being refused, thinned or dropped. Restore the uplink or raise outbox.max_size.',
  ],
  token_refused: ['Token refused', 'bad', 'The cause and the remedy are under Token.'],
  out_of_touch: [
    'Out of touch',
    'bad',
    'If it has power it is still measuring, and will send its backlog when the link returns. What is shown is what was last heard.',
  ],
  unexplained: [
    'Unexplained records',
    'bad',
    'Rows were changed outside Holdfast, or the database is damaged. Restore it from a backup, then run "holdfast-cloud audit".',
  ],
  lost: ['Readings lost', 'bad', 'They will not come.'],
  measures_nothing: ['Measures nothing', 'warn', 'Its file has no device. Add one there, or revoke the gateway.'],
  parked: ['Records parked', 'warn', 'They are kept, but stay out of charts and totals until the cause is fixed.'],
  cloned: ['Cloned', 'bad', 'If both are still running, give one an id of its own. This notice goes a day after that time.'],
  not_acknowledged: ['Not being stored', 'bad', "It is connected, but its records are not acknowledged. See the cloud's log."],
  over_budget: ['Data budget too small', 'warn', 'Record less, or raise its data_budget.'],
  budget_tight: ['Data budget tight', 'info', 'Set send_every or resolution, or raise its data_budget.'],
  never_drains: ['Link too slow', 'warn', 'It measures faster than its link delivers. Poll less often, or improve the link.'],
  low_space: ['Buffer low', 'warn', 'Its buffer holds less than a day of outage.'],
  alarms: ['Alarm', 'bad', 'An alarm of this gateway or of one of its devices is active.'],
  devices_troubled: ['Meter trouble', 'warn', 'A device is not answering in full, or has no good value. Its state says why.'],
  bus_overloaded: ['Bus overloaded', 'warn', 'Poll less often, raise the baud rate or split the bus.'],
  needs_ct_ratio: [
    'Needs a CT ratio',
    'warn',
    'A device has no values for current, power and energy. Set the ratio on its page.',
  ],
  config_conflict: [
    'Configuration conflict',
    'warn',
    'Its file was edited, and the edit is not in force. Settle it under Configuration.',
  ],
  config_failed: ['Configuration not taken', 'warn', 'It runs its earlier configuration. The reason is under Configuration.'],
  settings_refused: ['Settings refused', 'warn', 'It runs its earlier settings for a section. The reason is under Settings.'],
  needs_upgrade: ['Needs an upgrade', 'warn', 'Its version of Holdfast does not know some of its settings. See Settings.'],
  clock_unsynced: ['Clock unsynced', 'warn', 'Its event times cannot be trusted until it learns the true time.'],
  cloud_outage: [
    'Cloud was down',
    'info',
    'Gateways reconnect by themselves within a minute, and send what they measured meanwhile.',
  ],
  backlog: ['Backlog', 'info', 'Older records are on their way. Live readings go first.'],
  never_connected: ['Not enrolled yet', 'plain', 'Run "holdfast enroll" on the gateway with its enrolment string.'],
};

export const CLOCKS: Record<NonNullable<Gateway['clock']>, Worded> = {
  synced: ['Synced', 'plain'],
  corrected: ['Corrected', 'plain'],
  unsynced: ['Unsynced', 'warn'],
};

export const STATES: Record<Segment['state'], readonly [words: string, meaning: string]> = {
  measured: ['Measured', 'Measured, and stored within two minutes of when it was due to be sent.'],
  filled_in: ['Filled in later', 'Measured during an outage, and stored afterwards. Nothing is missing.'],
  no_value: ['No value', 'The meter answered, but this variable was missing, flagged, or had no CT ratio.'],
  not_answering: ['Meter not answering', 'The gateway asked, and got no usable answer.'],
  on_its_way: ['On its way', 'The gateway is connected, and has yet to send these records.'],
  out_of_touch: ['Gateway out of touch', 'Whatever it has measured comes when the link returns.'],
  lost: ['Lost', 'These readings will not come.'],
  parked: ['Parked', 'Received, but set aside until the cause is fixed.'],
  time_uncertain: ['Time uncertain', "Stored, but the gateway's clock was not known to be right."],
  not_measured: ['Not measured', 'The cloud has no poll of this time. As a rule, the gateway was off or skipped this device.'],
};

const CODES: Record<string, string> = {
  dropped_oldest: 'dropped from a full buffer',
  corrupt_block: 'damaged on the gateway’s disk',
  store_damaged: 'the gateway’s store was damaged',
  store_lost: 'the gateway’s store was wiped or replaced',
  beyond_keep_acked: 'no longer on the gateway when the cloud was restored',
  sent_under_earlier_id: 'delivered under the gateway’s earlier id',
  sent_under_later_id: 'delivered under the gateway’s later id',
  unreadable_by_cloud: 'the cloud could not read them',
  quota_full: 'the buffer was full',
  disk_full: 'the gateway’s disk was full',
  thinned: 'thinned out to save buffer',
  write_failed: 'the gateway could not write to its disk',
  events_refused: 'the gateway could not save some alarms or other events',
  device_inactive: 'the device was inactive',
  device_removed: 'the device was removed',
  device_of_other_gateway: 'the device was another gateway’s',
  timeout: 'no answer',
  backed_off: 'no answer',
  exception: 'refused by the meter',
  disconnected: 'bus disconnected',
  uncalibrated: 'needs a CT ratio',
  stepped_back: 'counter stepped back',
  jumped: 'counter jumped',
  sensor_fault: 'broken loop or failed sensor',
  not_available: 'marked as not available',
  silent: 'not answering',
  partial: 'answering in part',
};

/** A reason for a loss, a quality or a device's trouble. A code that needs no translation is shown as it is. */
export function inWords(code: string): string {
  return Object.hasOwn(CODES, code) ? (CODES[code] as string) : code.replaceAll('_', ' ');
}
