// A scan's result as YAML: findings in comments, then configuration. The whole of it can be appended to a starter file.
import { stringify } from 'yaml';
import { formatTable } from '../../shared/text/table.ts';
import type { Bus, SiteConfig } from '../config/site.ts';
import { addressOf, describeSettings, type LineSettings, type Transport } from '../modbus/transport.ts';
import { pollCost } from '../poll/load.ts';
import { loadProfile } from '../profiles/profile.ts';
import { readableOf } from './identify.ts';
import type { FoundUnit, ScanResult } from './scan.ts';

const PERIODS_S = [1, 2, 5, 10, 30, 60];
const COMFORTABLE_LOAD = 0.7;

function flow(value: object): string {
  return stringify(value, { collectionStyle: 'flow', lineWidth: 0 }).trim();
}

function settingsText({ settings }: FoundUnit): string {
  return settings ? describeSettings(settings) : '';
}

function busLine(name: string, transport: Transport, settings: LineSettings | null): string {
  const serial = settings && { baud: settings.baud, parity: settings.parity, stop_bits: settings.stopBits };
  return `  ${name}: ${flow({ [transport.kind]: addressOf(transport), ...serial })}`;
}

function comfortablePeriod(units: FoundUnit[], transport: Transport): string {
  const costs = units.map(({ unit, profiles }) =>
    pollCost(readableOf(loadProfile(profiles[0] as string), unit, { timeoutMs: 0, pauseMs: 0 }), transport),
  );
  const totalMs = costs.reduce((sum, { busyMs }) => sum + busyMs, 0);
  return `${PERIODS_S.find((seconds) => totalMs <= COMFORTABLE_LOAD * 1000 * seconds) ?? PERIODS_S.at(-1)}s`;
}

function deviceLines(
  { unit, profiles: [profile, ...others], ct_ratio, vt_ratio }: FoundUnit,
  name: string,
  bus: string,
  every: string,
): string[] {
  const lines = [`  - name: ${name}`, `    bus: ${bus}`, `    unit: ${unit}`, `    every: ${every}`];
  lines.push(`    profile: ${profile}${others.length > 0 ? ` # or ${others.join(', ')}` : ''}`);
  // 1 is also the factory setting, and taking it on trust could be wrong by a factor of hundreds.
  if (ct_ratio === 1) lines.push('    # ct_ratio: 1 # Needed: read it off the transformers (1000/5 A is 200). The meter says 1.');
  else if (ct_ratio !== null) lines.push(`    ct_ratio: ${ct_ratio} # as set in the meter; compare with the transformers`);
  if (vt_ratio !== null && vt_ratio !== 1) lines.push(`    vt_ratio: ${vt_ratio} # as set in the meter`);
  return lines;
}

function findings({ found, garbled, stray_bytes }: ScanResult, usable: FoundUnit[]): string[] {
  const rows = found.map((unit) => [
    unit.unit,
    settingsText(unit) || null,
    unit.profiles.join(' or ') || 'unknown',
    unit.basis,
    unit.volts && `${unit.volts.toFixed(1)} V`,
  ]);
  const lines =
    found.length > 0
      ? formatTable([['UNIT', 'LINE', 'PROFILE', 'KNOWN BY', 'VOLTAGE'], ...rows]).split('\n')
      : ['No unit answered.'];
  if (found.length === 0) lines.push('Check the power and swap wires A and B, or try --baud all --parity all --units 1-5.');
  if (garbled.length > 0)
    lines.push(`Damaged replies for unit ${garbled.join(', ')}: two meters may share a unit id, or the parity is wrong.`);
  else if (stray_bytes > 0)
    lines.push(`${stray_bytes} bytes came that answered nothing in time. A slow meter may need --timeout 1s.`);
  if (found.some(({ profiles }) => profiles.length === 0))
    lines.push('For an unknown unit, use `holdfast probe` or `holdfast profiles import`.');
  if (usable.length < found.length)
    lines.push('One bus has one baud rate and parity. Units with other settings are left out below: change them.');
  return lines;
}

/** Leaves out what `configured` already has. */
export function scanReport(result: ScanResult, bus: Bus, configured: SiteConfig | null): string {
  const sharing = (unit: FoundUnit): FoundUnit[] => result.found.filter((other) => settingsText(other) === settingsText(unit));
  const usable = result.found.map(sharing).sort((a, b) => b.length - a.length)[0] ?? [];
  const lines = findings(result, usable).map((line) => `# ${line}`);
  const settings = usable[0]?.settings ?? bus.transport.settings;
  const known = configured?.buses.find(({ name }) => name === bus.name);
  if (usable.length > 0 && (!known || flow({ settings: known.transport.settings }) !== flow({ settings }))) {
    lines.push('buses:', busLine(bus.name, bus.transport, settings));
  }
  const devices = configured?.devices ?? [];
  const identified = usable.filter(({ profiles }) => profiles.length > 0);
  const every = comfortablePeriod(identified, { ...bus.transport, settings } as Transport);
  const added = identified.filter(({ unit }) => !devices.some((device) => device.bus === bus.name && device.unit === unit));
  if (added.length > 0) lines.push('devices:');
  for (const found of added) {
    const name = `meter-${found.unit}`;
    lines.push(
      ...deviceLines(found, devices.some((device) => device.name === name) ? `${bus.name}-${name}` : name, bus.name, every),
    );
  }
  if (configured?.buses.length && lines.some((line) => !line.startsWith('#'))) {
    lines.push('# The file already has some of these sections: merge the entries into them.');
  }
  return lines.join('\n');
}
