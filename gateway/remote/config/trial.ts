// Watches a version that is on trial: the devices that answered must still answer, and the cloud must still be reached.
import type { Device } from '../../../shared/site/site.ts';
import { formatDuration } from '../../../shared/text/units.ts';
import { NEVER, sleep } from '../../clock/timers.ts';
import type { Origin } from '../../config/origin.ts';
import type { DeviceStatus } from '../../poll/site.ts';
import type { Status } from '../../status/status.ts';
import type { RemoteHost } from '../host.ts';

export interface Verdict {
  /** `trying`: a reload or a stop cut the trial short, which says nothing about the version. */
  state: 'running' | 'went_back' | 'trying';
  reason: string | null;
}

/** How things were just before the trial. */
export interface Baseline {
  status: Status;
  devices: Device[];
}

const LOOK_EVERY_MS = 1000;
const SHORTEST_TRIAL_MS = 5000;
/** A device has stopped when it has failed this many polls over this long, or has not answered within the longest wait. */
const FAILED_POLLS = 3;
const GRACE_MS = 20_000;
const LONGEST_WAIT_MS = 300_000;
const LONGEST_START_MS = 60_000;
const MAX_DEVICES_NAMED = 5;

const hasValues = ({ state }: DeviceStatus): boolean => state === 'ok' || state === 'partial';
const isStarting = ({ state }: DeviceStatus): boolean => state === 'starting';

/** Right after a start no device has answered yet, and any version would pass. */
export async function untilPolled({ status, timers, stopping }: RemoteHost): Promise<void> {
  const deadlineMs = timers.nowMs() + LONGEST_START_MS;
  while (!stopping.aborted && timers.nowMs() < deadlineMs && status().devices.some(isStarting))
    await sleep(timers, LOOK_EVERY_MS, stopping);
}

/** The devices, by their new ids, that gave values before: one that is renamed or moved is still the same device. */
function answeredBefore({ status, devices }: Baseline, now: Device[]): Set<string> {
  const marksOf = ({ id, name, bus, unit }: Device): string[] => [`id ${id}`, `name ${name}`, `unit ${unit} ${bus}`];
  const states = new Map(status.devices.map((device) => [device.id, device]));
  const answered = devices.filter(({ id, everyMs }) => {
    const device = states.get(id);
    return device && (hasValues(device) || (device.last_good_age_ms ?? Number.POSITIVE_INFINITY) < FAILED_POLLS * everyMs);
  });
  const known = new Set(now.map(({ id }) => id));
  // A device that stays vouches only for itself, and not for a new one at its unit.
  const marks = new Set(answered.flatMap((device) => marksOf(device).slice(0, known.has(device.id) ? 1 : undefined)));
  return new Set(now.filter((device) => marksOf(device).some((mark) => marks.has(mark))).map(({ id }) => id));
}

function named(devices: DeviceStatus[]): string {
  const names = devices
    .slice(0, MAX_DEVICES_NAMED)
    .map(({ name, last_error }) => (last_error ? `${name} (${last_error})` : name));
  return [...names, ...(devices.length > names.length ? [`${devices.length - names.length} more`] : [])].join(', ');
}

/**
 * Finds the devices that a single poll keeps off their bus, which keep the state of their own last poll meanwhile. The first polls
 * of many absent devices, one after another, hold them up only once. One that was late before proves nothing.
 */
function starvationJudge(host: RemoteHost, before: Baseline): (devices: DeviceStatus[], elapsedMs: number) => DeviceStatus[] {
  const overloaded = new Set(before.status.buses.filter((bus) => bus.overloaded).map(({ name }) => name));
  const agesMs = new Map(before.status.devices.map(({ id, last_good_age_ms }) => [id, last_good_age_ms ?? 0]));
  const limitsMs = new Map<string, number>();
  for (const { id, bus, everyMs } of host.config().devices) {
    const wasLate = overloaded.has(bus) || (agesMs.get(id) ?? 0) > everyMs + SHORTEST_TRIAL_MS;
    if (!wasLate) limitsMs.set(id, Math.max(GRACE_MS, FAILED_POLLS * everyMs));
  }
  let last = { starting: 0, changedMs: 0 };
  return (devices, elapsedMs) => {
    const starting = devices.filter(isStarting).length;
    if (starting !== last.starting) last = { starting, changedMs: elapsedMs };
    const waitedMs = ({ last_good_age_ms }: DeviceStatus): number => Math.min(last_good_age_ms ?? 0, elapsedMs - last.changedMs);
    return devices.filter((device) => hasValues(device) && waitedMs(device) >= (limitsMs.get(device.id) ?? NEVER));
  };
}

/** Returns a failure, true when there can be none any more, or false while it is too early to say. */
function deviceJudge(host: RemoteHost, before: Baseline): (status: Status, elapsedMs: number) => string | boolean {
  const unproven = answeredBefore(before, host.config().devices);
  const firstPolls = new Map(host.status().devices.map(({ id, polls }) => [id, polls]));
  const findStarved = starvationJudge(host, before);
  return ({ devices }, elapsedMs) => {
    if (elapsedMs < SHORTEST_TRIAL_MS) return false;
    const starved = findStarved(devices, elapsedMs).filter(({ id }) => unproven.has(id));
    if (starved.length > 0) return `devices that answered no longer get their turn on the bus: ${named(starved)}`;
    // What a new device costs the others shows only once it has been polled.
    if (elapsedMs < LONGEST_START_MS && devices.some(isStarting)) return false;
    // A device whose settings changed starts afresh, so its state is of this version. Any other has been left undisturbed.
    for (const device of devices) if (hasValues(device)) unproven.delete(device.id);
    const hasFailed = ({ id, polls }: DeviceStatus): boolean =>
      elapsedMs >= LONGEST_WAIT_MS || (elapsedMs >= GRACE_MS && polls - (firstPolls.get(id) ?? 0) > FAILED_POLLS);
    const stopped = devices.filter((device) => unproven.has(device.id) && hasFailed(device));
    return stopped.length > 0
      ? `devices that answered have stopped: ${named(stopped)}`
      : unproven.size === 0 || elapsedMs > LONGEST_WAIT_MS;
  };
}

export async function judgeTrial(host: RemoteHost, trial: Origin, before: Baseline): Promise<Verdict> {
  const { timers, stopping, calls } = host;
  const startedMs = timers.nowMs();
  const judgeDevices = deviceJudge(host, before);
  const ending = new AbortController();
  let link: { askedMs: number; isReached: boolean } | null = null;
  try {
    for (;;) {
      await sleep(timers, LOOK_EVERY_MS, stopping);
      if (stopping.aborted || host.config().origin !== trial) return { state: 'trying', reason: null };
      const [status, nowMs] = [host.status(), timers.nowMs()];
      const { problem } = status.outbox;
      if (problem && !before.status.outbox.problem)
        return { state: 'went_back', reason: `readings were not accepted: ${problem}` };
      const devices = judgeDevices(status, nowMs - startedMs);
      if (typeof devices === 'string') return { state: 'went_back', reason: devices };
      if (!devices) continue;
      if (link?.isReached) {
        const silent = status.devices.filter((device) => !isStarting(device) && !hasValues(device));
        return { state: 'running', reason: silent.length > 0 ? `no values from ${named(silent)}` : null };
      }
      if (!link) {
        const asked = { askedMs: nowMs, isReached: false };
        link = asked;
        const reached = (): void => void Object.assign(asked, { isReached: true });
        calls.call('config.tried', undefined, { signal: ending.signal }).then(reached, () => {});
      } else if (nowMs - link.askedMs >= LONGEST_WAIT_MS)
        return { state: 'went_back', reason: `the cloud was not reached within ${formatDuration(LONGEST_WAIT_MS)}` };
    }
  } finally {
    ending.abort();
  }
}
