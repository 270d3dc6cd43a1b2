import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { isSerial, type Transport } from '../../shared/modbus/transport.ts';
import type { Bus } from '../../shared/site/buses.ts';
import type { Device } from '../../shared/site/site.ts';
import type { ReadResult } from '../commission/read.ts';
import type { AskSite } from '../commission/session.ts';
import type { Config } from '../config/load.ts';
import { silenceAdvice } from '../modbus/diagnosis.ts';
import { predictLoad } from '../poll/load.ts';
import { busesByWire } from '../poll/shared-connections.ts';
import { type BusStatus, TIGHT_LOAD } from '../poll/site.ts';
import { describeFaults } from '../poll/value-faults.ts';
import type { Status } from '../status/status.ts';
import { type Finding, ok, problem, warning } from './finding.ts';

const NOTABLE_ERROR_SHARE = 0.02;
const MIN_REQUESTS_TO_JUDGE = 50;
const CHECK_LOOP =
  "Check the loop's wires and supply, the transmitter, and that the point's `range` has what the input gives at 4 and 20 mA.";
const CHECK_PROFILE = 'Check that the profile is the right one. `holdfast probe` shows the registers in every type and order.';
const REMEDY_BY_QUALITY: Record<string, string> = {
  not_available:
    'A missing value is usual for an inverter at night, or an input that is not connected. See what its display says.',
  sensor_fault: CHECK_LOOP,
  over_range: 'Check what it measures against its measuring range.',
};
const percent = (share: number): string => `${Math.round(share * 100)}%`;

export function mayUse(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

function portFinding({ name, transport }: Bus, live: BusStatus | undefined): Finding[] {
  if (!isSerial(transport)) return [];
  const { path } = transport;
  const check = `port ${name}`;
  if (!existsSync(path))
    return [problem(check, `${path} does not exist`, 'Plug the adapter in, and look for its name in /dev/serial/by-id.')];
  // What counts is whether the daemon's user may open it, and only a running daemon can say.
  if (live ? /permission/.test(live.last_error ?? '') && !live.open : !mayUse(path, constants.R_OK | constants.W_OK)) {
    const remedy = `Add the user to the port's group (gid ${statSync(path).gid}): sudo usermod -aG dialout USER, then start a new login.`;
    return [problem(check, `No permission to open ${path}`, remedy)];
  }
  if (/^\/dev\/tty(USB|ACM)/.test(path)) {
    return [warning(check, `${path} can get another number when it is replugged`, 'Use its name in /dev/serial/by-id instead.')];
  }
  if (!(process.env.PATH ?? '').split(delimiter).some((folder) => mayUse(join(folder, 'perl'), constants.X_OK)))
    return [warning(check, `Other programs can open ${path} while it is polled`, 'Install perl, which the lock needs.')];
  return [ok(check, `${path} can be opened`)];
}

function errorRateFinding(
  { name, requests, timeouts, deaf_timeouts = 0, bad_replies, noise_bytes }: BusStatus,
  transport: Transport,
  hasSilentUnit: boolean,
): Finding[] {
  if (requests < MIN_REQUESTS_TO_JUDGE) return [];
  const check = `errors ${name}`;
  const deaf = deaf_timeouts > 0 ? ` (${deaf_timeouts} just after connecting, which is usual for some devices)` : '';
  const message = `Of ${requests} requests, ${timeouts} timed out${deaf} and ${bad_replies} got a bad reply; ${noise_bytes} bytes of noise`;
  // A network adds no noise: there it is padding, or a serial server's heartbeat.
  if ((bad_replies + (isSerial(transport) ? noise_bytes / 8 : 0)) / requests > NOTABLE_ERROR_SHARE) {
    const where = isSerial(transport) ? 'Check' : 'On the line behind the converter, check';
    const wiring = `${where} the termination, the shield and the common wire, and that no two units share an id.`;
    return [
      warning(
        check,
        message,
        transport.kind === 'tcp' ? "`holdfast status` names what was wrong with each device's last bad reply." : wiring,
      ),
    ];
  }
  if ((timeouts - deaf_timeouts) / requests > NOTABLE_ERROR_SHARE && !hasSilentUnit) {
    return [
      warning(
        check,
        message,
        `Give slow meters a longer \`timeout\` or a \`pause\`${isSerial(transport) ? ', and look for a loose wire' : ''}.`,
      ),
    ];
  }
  return [ok(check, message)];
}

async function deviceFinding(ask: AskSite, config: Config, device: Device, transport: Transport): Promise<Finding> {
  const check = `device ${device.name}`;
  const { values, error, diagnosis, tolerated = [] } = await ask<ReadResult>(config, 'read', { device: device.name });
  const all = Object.entries(values);
  const doubtful = all.filter(([, { quality }]) => quality !== 'good' && quality !== 'uncalibrated');
  if (doubtful.length === 0)
    return ok(
      check,
      [`Unit ${device.unit} answers with all ${all.length} values`, tolerated.join(' ')].filter(Boolean).join('. '),
    );
  const finding = doubtful.length === all.length ? problem : warning;
  if (diagnosis && diagnosis.field !== 'connection') {
    const remedy = diagnosis.setting
      ? `Add that to device ${device.name} in the configuration.`
      : `\`holdfast read ${device.name} --trace\` shows the frames.`;
    return finding(check, `Unit ${device.unit} answers, but ${diagnosis.message}`, remedy);
  }
  if (all.every(([, { quality }]) => quality === 'disconnected')) {
    return problem(
      check,
      `Bus ${device.bus} cannot be opened: ${error}`,
      isSerial(transport)
        ? 'Check its cable and its path in the configuration.'
        : 'Check its address and port, that Modbus is turned on in it, and that no other client is connected.',
    );
  }
  if (all.every(([, { quality }]) => quality === 'timeout' || quality === 'backed_off')) {
    const remedy = `${silenceAdvice(transport)} \`holdfast scan\` finds the units that answer.`;
    return problem(check, `Unit ${device.unit} is silent${diagnosis ? `: ${diagnosis.message}` : ''}`, remedy);
  }
  if (device.isSunSpec && error)
    return finding(check, `Unit ${device.unit}: ${error}`, 'Check the unit id, and that SunSpec is turned on in the device.');
  const remedies = doubtful.map(([name, { quality }]) => {
    const isLoop = quality === 'implausible' && device.points.some((point) => point.name === name && point.transform?.loop);
    return isLoop ? CHECK_LOOP : (REMEDY_BY_QUALITY[quality] ?? CHECK_PROFILE);
  });
  const faults = describeFaults(doubtful.map(([name, { quality }]) => [name, quality]));
  const mayBeAsleep = doubtful.every(([, { quality }]) => quality === 'not_available');
  const message = `Unit ${device.unit} ${error ? 'has' : 'answers, but has'} ${faults}`;
  return (mayBeAsleep ? warning : finding)(check, message, [...new Set(remedies)].join(' '));
}

async function busFindings(
  ask: AskSite,
  config: Config,
  bus: Bus,
  load: number | null,
  live: BusStatus | undefined,
): Promise<Finding[]> {
  const port = portFinding(bus, live);
  const devices: Finding[] = [];
  if (port[0]?.level !== 'problem') {
    for (const device of config.devices)
      if (device.bus === bus.name) devices.push(await deviceFinding(ask, config, device, bus.transport));
  }
  const errors = live
    ? errorRateFinding(
        live,
        bus.transport,
        devices.some(({ level }) => level === 'problem'),
      )
    : [];
  if (load === null) return [...port, ...devices, ...errors];
  const message = `Predicted load ${percent(load)}${live ? `, measured ${percent(live.load)}` : ''}`;
  const remedy = 'Poll less often, raise the baud rate or split the bus.';
  const check = `load ${bus.name}`;
  return [
    ...port,
    ...devices,
    ...errors,
    load > TIGHT_LOAD ? (load > 1 ? problem : warning)(check, message, remedy) : ok(check, message),
  ];
}

function twinFinding(wire: string, buses: Bus[], findings: Finding[]): Finding[] {
  const isShared = buses.length === 1 || buses.some(({ transport }) => transport.quirks?.one_connection);
  if (isShared || findings.every(({ level }) => level !== 'problem')) return [];
  const message = `Buses ${buses.map(({ name }) => name).join(', ')} each open a connection to it, and many devices take only one`;
  return [warning(`connections ${wire}`, message, 'Put the devices on one bus, or set `one_connection: true`.')];
}

/** Reads each device once, through the daemon if it runs. */
export async function checkBuses(ask: AskSite, config: Config, status: Status): Promise<Finding[]> {
  if (config.devices.length === 0)
    return [warning('devices', 'There are none', '`holdfast scan` finds meters and prints their configuration.')];
  const loads = predictLoad(config);
  const perWire = [...busesByWire(config.buses)].map(async ([wire, buses]) => {
    const findings: Finding[] = [];
    // One after the other, as the device may take only one connection.
    for (const bus of buses) {
      const live = status.buses.find(({ name }) => name === bus.name);
      findings.push(...(await busFindings(ask, config, bus, loads[config.buses.indexOf(bus)]?.load ?? null, live)));
    }
    return [...findings, ...twinFinding(wire, buses, findings)];
  });
  return (await Promise.all(perWire)).flat();
}
