// What a scan's findings add to a site's configuration.
import { isDeepStrictEqual } from 'node:util';
import type { Additions } from '../../shared/diagnosis/proposal.ts';
import { flow } from '../../shared/diagnosis/yaml-insert.ts';
import type { GivenQuirks } from '../../shared/modbus/quirks.ts';
import { MAX_READ_REGISTERS, readRequest } from '../../shared/modbus/request.ts';
import { addressOf, describeSettings, type LineSettings, type Transport, wireTimeMs } from '../../shared/modbus/transport.ts';
import { loadProfile } from '../../shared/profiles/profile.ts';
import { wireOf } from '../../shared/site/buses.ts';
import { type Bus, type Device, type SiteConfig, SUNSPEC } from '../../shared/site/site.ts';
import { pollCost, predictLoad } from '../poll/load.ts';
import type { FoundUnit, ScanResult } from './scan-result.ts';
import { readableOf } from './unit-reader.ts';

export interface Proposal extends Additions {
  /** What the user should know, or change by hand. */
  notes: string[];
}

const PERIODS_S = [1, 2, 5, 10, 30, 60];
const COMFORTABLE_LOAD = 0.7;
const TIMEOUT_MARGIN = 2;
const USUAL_SUNSPEC_READS = 2;

export function settingsText({ settings }: { settings: LineSettings | null }): string {
  return settings ? describeSettings(settings) : '';
}

function serialKeys(settings: LineSettings | null): Record<string, unknown> {
  const { baud, dataBits, parity, stopBits, direction } = settings ?? {};
  const keys = { baud, data_bits: dataBits, parity, stop_bits: stopBits, direction };
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => value !== undefined));
}

function busyMsOf({ unit, pause_ms, profiles: [name] }: FoundUnit, { transport, pauseMs }: Bus): number {
  const access = { timeoutMs: 0, pauseMs: Math.max(pause_ms, pauseMs) };
  if (name !== SUNSPEC) return pollCost(readableOf(loadProfile(name as string), unit, access), transport).busyMs;
  return (
    USUAL_SUNSPEC_READS * (wireTimeMs(readRequest(unit, 'holding', 0, MAX_READ_REGISTERS), transport.settings) + access.pauseMs)
  );
}

/** The shortest period at which the new devices fit beside those that the bus has. */
function comfortablePeriod(added: FoundUnit[], bus: Bus, existing: Device[], leastMs: number): string {
  const totalMs = added.reduce((sum, unit) => sum + busyMsOf(unit, bus), 0);
  const spare = COMFORTABLE_LOAD - (predictLoad({ buses: [bus], devices: existing })[0]?.load ?? 0);
  const leastS = Math.max(1, Math.ceil(leastMs / 1000));
  const periodsS = [leastS, ...PERIODS_S.filter((seconds) => seconds > leastS)];
  return `${periodsS.find((seconds) => totalMs <= spare * 1000 * seconds) ?? periodsS.at(-1)}s`;
}

/** A key, its value and why. */
type Field = [key: string, value: string | number, comment?: string];

function paceFields({ pause_ms, delay_ms }: FoundUnit, given: { pauseMs: number; timeoutMs: number }): Field[] {
  const fields: Field[] = [];
  if (pause_ms > given.pauseMs) fields.push(['pause', `${pause_ms}ms`, 'it misses a request that comes sooner after a reply']);
  if (TIMEOUT_MARGIN * delay_ms > given.timeoutMs) {
    fields.push([
      'timeout',
      `${Math.min(60, Math.ceil((TIMEOUT_MARGIN * delay_ms) / 1000))}s`,
      `it took ${delay_ms}ms to answer`,
    ]);
  }
  return fields;
}

function deviceEntry(found: FoundUnit, name: string, bus: Bus, every: string, quirks: GivenQuirks): Additions['devices'][number] {
  const { unit, profiles, basis, model, ct_ratio, vt_ratio } = found;
  const doubts = [
    ...(profiles.length > 1 ? [`or ${profiles.slice(1).join(', ')}`] : []),
    ...(basis === 'plausible values' ? ['known only by its values: compare with the label'] : []),
  ];
  const profile = profiles[0] as string;
  const { pause = 0, timeout = 0 } = profile === SUNSPEC ? {} : loadProfile(profile).meter;
  const fields: Field[] = [
    ['name', name],
    ['bus', bus.name],
    ['unit', unit],
    ['every', every],
    ['profile', profile, model ?? doubts.join('; ')],
    ...paceFields(found, { pauseMs: Math.max(bus.pauseMs, pause), timeoutMs: Math.max(bus.timeoutMs, timeout) }),
    ...(Object.entries(quirks) as Field[]),
  ];
  if (ct_ratio !== null && ct_ratio !== 1)
    fields.push(['ct_ratio', ct_ratio, 'as set in the meter; compare with the transformers']);
  if (vt_ratio !== null && vt_ratio !== 1) fields.push(['vt_ratio', vt_ratio, 'as set in the meter']);
  const lines = fields.map(([key, value, comment]) => `${key}: ${flow(value)}${comment ? ` # ${comment}` : ''}`);
  // 1 is also the factory setting, and taking it on trust could be wrong by a factor of hundreds.
  if (ct_ratio === 1) lines.push('# ct_ratio: 1 # Needed: read it off the transformers (1000/5 A is 200). The meter says 1.');
  const block = lines.map((line, index) => `${index === 0 ? '-' : ' '} ${line}`);
  return { name, unit, profile, block, flow: flow(Object.fromEntries(fields)) };
}

function freeName(stem: string, bus: string, devices: Device[]): string {
  // A device's id ends in its name, unless the file gives it another.
  const isTaken = (name: string): boolean => devices.some((device) => device.name === name || device.id.endsWith(`.${name}`));
  let name = isTaken(stem) ? `${bus.slice(0, 16)}-${stem}` : stem;
  for (let number = 2; isTaken(name); number++) name = `${stem}-${number}`;
  return name;
}

/** What the file says of a unit stays, and is only commented on. */
function notesOn(device: Device, found: FoundUnit): string[] {
  const notes = paceFields(found, device).map(([key, value, why]) => `Give ${device.name} \`${key}: ${value}\`: ${why}.`);
  const { profile } = device.layout;
  if (found.basis === 'model register' && profile !== null && !found.profiles.includes(profile)) {
    notes.push(`${device.name} has the profile ${profile}, but its model register says ${found.profiles.join(' or ')}.`);
  }
  return [`Unit ${found.unit} is already in the file, as ${device.name}.`, ...notes];
}

/** A bus that has devices keeps its settings. Any other gets those at which most units answered. */
function chooseSettings(found: FoundUnit[], bus: Bus, existing: Device[]): LineSettings | null {
  const sharing = (unit: FoundUnit): number => found.filter((other) => settingsText(other) === settingsText(unit)).length;
  const commonest = found.toSorted((a, b) => sharing(b) - sharing(a))[0]?.settings;
  return (existing.length === 0 && commonest) || bus.transport.settings;
}

export function propose(
  { found, answers_any_id }: ScanResult,
  scanned: Bus,
  configured: SiteConfig | null,
  quirks: GivenQuirks = {},
  leastEveryMs = 0,
): Proposal {
  const { buses = [], devices = [] } = configured ?? {};
  // Several buses may lead to one TCP device.
  const sameWire = buses.filter(({ transport }) => wireOf(transport) === wireOf(scanned.transport)).map(({ name }) => name);
  const existing = devices.filter((device) => sameWire.includes(device.bus));
  const settings = chooseSettings(found, scanned, existing);
  const bus = { ...scanned, transport: { ...scanned.transport, settings } as Transport };
  const notes: string[] = [];
  const added: FoundUnit[] = [];
  for (const unit of found.toSorted((a, b) => a.unit - b.unit)) {
    const known = existing.filter(
      (device) => device.unit === unit.unit || (answers_any_id && found.length === 1 && unit.has_registers),
    );
    if (unit.settings && settingsText(unit) !== settingsText({ settings })) {
      const lines = `${settingsText(unit)}, and bus ${bus.name} runs at ${settingsText({ settings })}`;
      notes.push(`Unit ${unit.unit} answers at ${lines}. A bus has one setting: change the unit's or the bus's, and scan again.`);
    } else if (known.length > 0) notes.push(...known.flatMap((device) => notesOn(device, unit)));
    else if (unit.profiles[0]) added.push(unit);
  }
  const isNewBus = !buses.some(({ name }) => name === bus.name);
  const address = isNewBus ? { [bus.transport.kind]: addressOf(bus.transport) } : {};
  const needsKeys = found.length > 0 && (isNewBus || !isDeepStrictEqual(settings, scanned.transport.settings));
  // What holds for the whole connection is set on a new bus. All else is set on the devices.
  const { reply_unit, wide_registers, ...ofConnection } = quirks;
  const ofDevices = Object.fromEntries(Object.entries(quirks).filter(([key]) => !isNewBus || !(key in ofConnection)));
  const every = comfortablePeriod(added, bus, existing, leastEveryMs);
  return {
    bus: bus.name,
    address: addressOf(bus.transport),
    isNewBus,
    busKeys: (needsKeys ? { ...address, ...serialKeys(settings), ...(isNewBus && ofConnection) } : {}) as Additions['busKeys'],
    devices: added.map((unit) =>
      deviceEntry(unit, freeName(`${unit.family ?? 'device'}-${unit.unit}`, bus.name, devices), bus, every, ofDevices),
    ),
    notes,
  };
}
