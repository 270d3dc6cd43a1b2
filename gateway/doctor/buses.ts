import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { askSite } from '../commission/ask-site.ts';
import type { ReadResult } from '../commission/read.ts';
import type { Bus } from '../config/buses.ts';
import type { Config } from '../config/load.ts';
import type { Device } from '../config/site.ts';
import { predictLoad } from '../poll/load.ts';
import { type BusStatus, TIGHT_LOAD } from '../poll/site.ts';
import type { Status } from '../status/status.ts';
import { type Finding, ok, problem, warning } from './finding.ts';

const NOTABLE_ERROR_SHARE = 0.02;
const MIN_REQUESTS_TO_JUDGE = 50;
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
  if (transport.kind !== 'rtu') return [];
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

function errorRateFinding({ name, requests, timeouts, bad_replies, noise_bytes }: BusStatus, hasSilentUnit: boolean): Finding[] {
  if (requests < MIN_REQUESTS_TO_JUDGE) return [];
  const check = `errors ${name}`;
  const message = `Of ${requests} requests, ${timeouts} timed out and ${bad_replies} got a bad reply; ${noise_bytes} bytes of noise`;
  if ((bad_replies + noise_bytes / 8) / requests > NOTABLE_ERROR_SHARE) {
    return [warning(check, message, 'Check the termination, the shield and the common wire, and that no two units share an id.')];
  }
  if (timeouts / requests > NOTABLE_ERROR_SHARE && !hasSilentUnit) {
    return [warning(check, message, 'Give slow meters a longer `timeout` or a `pause`, and look for a loose wire.')];
  }
  return [ok(check, message)];
}

async function deviceFinding(config: Config, device: Device): Promise<Finding> {
  const check = `device ${device.name}`;
  const { values, error } = await askSite<ReadResult>(config, 'read', { device: device.name });
  const all = Object.entries(values);
  const doubtful = all.filter(([, { quality }]) => quality !== 'good' && quality !== 'uncalibrated');
  if (doubtful.length === 0) return ok(check, `Unit ${device.unit} answers with all ${all.length} values`);
  if (all.every(([, { quality }]) => quality === 'disconnected')) {
    return problem(
      check,
      `Bus ${device.bus} cannot be opened: ${error}`,
      'Check its cable and its address in the configuration.',
    );
  }
  if (all.every(([, { quality }]) => quality === 'timeout' || quality === 'backed_off')) {
    const remedy =
      'Check its power, its unit id, and that A and B are not swapped. `holdfast scan` finds units, baud rate and parity.';
    return problem(check, `Unit ${device.unit} is silent`, remedy);
  }
  const listed = doubtful.slice(0, 6).map(([name, { quality }]) => `${name} (${quality})`);
  const remedy = 'Check that the profile is the right one. `holdfast probe` shows the registers in every type and order.';
  return (doubtful.length === all.length ? problem : warning)(check, `No good value for ${listed.join(', ')}`, remedy);
}

async function busFindings(config: Config, bus: Bus, load: number | null, live: BusStatus | undefined): Promise<Finding[]> {
  const port = portFinding(bus, live);
  const devices: Finding[] = [];
  if (port[0]?.level !== 'problem') {
    for (const device of config.devices) if (device.bus === bus.name) devices.push(await deviceFinding(config, device));
  }
  const errors = live
    ? errorRateFinding(
        live,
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

/** Reads each device once, through the daemon if it runs. */
export async function checkBuses(config: Config, status: Status): Promise<Finding[]> {
  if (config.devices.length === 0)
    return [warning('devices', 'There are none', '`holdfast scan` finds meters and prints their configuration.')];
  const loads = predictLoad(config);
  const perBus = config.buses.map((bus, index) => {
    const live = status.buses.find(({ name }) => name === bus.name);
    return busFindings(config, bus, loads[index]?.load ?? null, live);
  });
  return (await Promise.all(perBus)).flat();
}
