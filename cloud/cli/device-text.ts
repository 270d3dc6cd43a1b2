// Devices and parked records, as tables for people.
import { type DeviceRecording, recordingRows } from '../../shared/site/recording.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Texts } from '../history/queries/texts.ts';
import { CT_CONFIG_MISS, type Detail, type ListedDevice } from '../registry/detail.ts';
import type { ParkedGroup } from '../registry/parked.ts';
import type { Ratio } from '../registry/ratios.ts';

export function describeState({ state, state_reason }: Pick<ListedDevice, 'state' | 'state_reason'>): string {
  return state_reason ? `${state} (${state_reason})` : state;
}

export function listedDevices(devices: ListedDevice[]): string {
  if (devices.length === 0) return 'No devices. A device appears with its first record.';
  return formatTable([
    ['ID', 'GATEWAY', 'STATUS', 'STATE', 'TYPE', 'CT', 'VT', 'LAST DATA', 'WARNING'],
    ...devices.map(({ device_id, gateway_id, status, device_type, calibration, last_data_at, warnings, ...rest }) => [
      ...[
        device_id,
        gateway_id,
        status,
        describeState(rest),
        device_type,
        calibration.ct_ratio,
        calibration.vt_ratio,
        last_data_at,
      ],
      warnings.join(', '),
    ]),
  ]);
}

function remedyFor({ remedies, device_id, gateway_id }: ParkedGroup): string {
  const steps = {
    move: `device move ${device_id} ${gateway_id}`,
    activate: `device set ${device_id} --status active`,
    restore: `device restore ${device_id}`,
    convert_database: 'dump and restore into a UTF8 database',
    upgrade: 'upgrade the cloud',
    replay: [],
  };
  const all = [...remedies.flatMap((remedy) => steps[remedy]), 'parked replay'].join(', then ');
  return remedies.includes('move') ? `give it another id, or: ${all}` : all;
}

export function listedParked(groups: ParkedGroup[]): string {
  if (groups.length === 0) return 'No records are parked.';
  return formatTable([
    ['PARKED FROM', 'DEVICE', 'REASON', 'RECORDS', 'LAST', 'SEEN', 'REMEDY'],
    ...groups.map((group) => [
      group.gateway_id,
      group.device_id,
      group.reason,
      group.records,
      group.last_received.toISOString(),
      group.is_seen ? 'yes' : 'no',
      remedyFor(group),
    ]),
  ]);
}

function listedRatios(ratios: Ratio[]): string {
  const table = formatTable([
    ['SET IN THE CLOUD', 'RATIO', 'FROM', 'UNTIL'],
    ...ratios.map(({ kind, ratio, valid_from, valid_to }) => [kind, ratio, valid_from, valid_to]),
  ]);
  return `${table}\nEarlier readings have the ratio of the gateway's file, if any. --from reaches back; --replace-later drops later rows.`;
}

function listedTexts(texts: Texts): string {
  const rows = Object.entries(texts).map(([name, { text, since, previous }]) => [name, text, since, previous]);
  return formatTable([['POINT', 'TEXT', 'SINCE', 'BEFORE'], ...rows]);
}

export function describeDevice({
  texts,
  recording,
  ratios,
  parked,
  ...detail
}: Detail & { texts?: Texts; recording?: DeviceRecording; ratios: Ratio[]; parked: ParkedGroup[] }): string {
  const { identity, calibration, buffer_policy, command_policy, publish, warnings, cache_meta: _, ...plain } = detail;
  const bits = `0x${publish.toString(16).toUpperCase().padStart(8, '0')}`;
  return [
    formatTable(Object.entries({ ...plain, ...identity, ...calibration, ...buffer_policy, ...command_policy, publish: bits })),
    texts && listedTexts(texts),
    recording && formatTable(recordingRows([recording])),
    ratios.length > 0 && listedRatios(ratios),
    parked.length > 0 && listedParked(parked),
    warnings.includes(CT_CONFIG_MISS) &&
      `${CT_CONFIG_MISS}: its CT points have no value until you run: holdfast-cloud device set ${detail.device_id} --ct-ratio N --from TIME`,
  ]
    .filter(Boolean)
    .join('\n\n');
}
