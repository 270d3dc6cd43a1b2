// `holdfast rules test`: the daemon's evaluator, fed from a file. Nothing is written or recorded.
import { UsageError } from '../../../shared/errors.ts';
import type { Group } from '../../../shared/rules/definition.ts';
import { stateNamer } from '../../../shared/rules/fit.ts';
import { MAX_SPACINGS_UNBROKEN, type PastAlarm, startReplay, variablesOf } from '../../../shared/rules/replay.ts';
import { deviceNamed } from '../../../shared/site/lookup.ts';
import type { Device } from '../../../shared/site/site.ts';
import type { RuleConfig } from '../assigned.ts';
import { unitsOf } from '../watch.ts';
import { type HistoryOptions, readHistory, type Sample } from './history.ts';

export interface Replay {
  polls: number;
  alarms: (PastAlarm & { device: string })[];
  still_active: { device: string; name: string }[];
  /** What could not be tested, and what was assumed. */
  warnings: string[];
}

export interface ReplayOptions extends Pick<HistoryOptions, 'dateOrder' | 'utc'> {
  device?: string;
}

function usualSpacingMs(samples: Sample[], everyMs: number): number {
  const spacings = samples.slice(1).map(({ timeMs }, index) => timeMs - (samples[index] as Sample).timeMs);
  const sorted = Float64Array.from(spacings.filter((ms) => ms > 0)).sort();
  const medianMs = sorted[(sorted.length - 1) >> 1] ?? everyMs;
  return Math.abs(medianMs - everyMs) < everyMs / 4 ? everyMs : medianMs;
}

function replayDevice(device: Device, definitions: Group[], variables: string[], samples: Sample[], replay: Replay): void {
  const everyMs = usualSpacingMs(samples, device.everyMs);
  const onAlarm = ({ time, ...alarm }: PastAlarm): void => void replay.alarms.push({ time, device: device.id, ...alarm });
  const { take, active } = startReplay({
    definitions,
    variables,
    unitOf: unitsOf(device),
    stateOf: stateNamer(device.points),
    onAlarm,
  });
  // An export of a device with `record_every` lacks the polls between its records.
  const pollEveryMs = samples[0]?.epoch ? device.layout.pollEveryMs : undefined;
  if (pollEveryMs)
    replay.warnings.push(
      `${device.name} has record_every. The polls between its records were taken to be like the record before.`,
    );
  let last = samples[0] as Sample;
  for (const sample of samples) {
    // An export has a row for a failed poll. A spreadsheet just has a hole.
    const isHole = sample.epoch === '' && sample.timeMs - last.timeMs > MAX_SPACINGS_UNBROKEN * everyMs;
    const after = sample.epoch !== last.epoch ? 'restart' : isHole ? 'no_answer' : 'poll';
    take({ ...sample, everyMs, pollEveryMs, isScheduled: (pollEveryMs ?? everyMs) === device.everyMs, after });
    last = sample;
  }
  replay.polls += samples.length;
  for (const name of active()) replay.still_active.push({ device: device.id, name });
}

function devicesToTest({ devices, rules }: RuleConfig, chosen: string | undefined): Device[] {
  const device = chosen === undefined ? null : deviceNamed(chosen, devices);
  const ruled = (device ? [device] : devices).filter(({ id }) => rules.some(({ deviceId }) => deviceId === id));
  if (ruled.length > 0) return ruled;
  throw new UsageError(`There are no rules${device ? ` for ${device.name}` : ''} to test. Add some under "rules:".`);
}

export function replayRules(config: RuleConfig, name: string, text: string, options: ReplayOptions): Replay {
  const groupsOf = ({ id }: Device): Group[] => config.rules.filter(({ deviceId }) => deviceId === id).map(({ group }) => group);
  const wanted = new Map(devicesToTest(config, options.device).map((device) => [device, variablesOf(groupsOf(device))]));
  const replay: Replay = { polls: 0, alarms: [], still_active: [], warnings: [] };
  const warn = (message: string): void => void replay.warnings.push(message);
  const histories = readHistory(name, text, {
    warn,
    ...options,
    devices: config.devices,
    wanted,
    chosen: options.device !== undefined,
  });
  for (const [device, variables] of wanted) {
    const history = histories.get(device);
    if (!history) {
      warn(`The rules of ${device.name} were not tested: the file has no readings of it.`);
      continue;
    }
    const definitions = groupsOf(device).filter((group) => {
      const rules = group.when.filter(({ enabled }) => enabled);
      const lacking = rules.filter(({ variable }) => variable !== null && !history.present.has(variable));
      // A variable that the file lacks is unknown to most rules, but a stream_gap would take it for a silent meter.
      const testable =
        lacking.length === 0 || (lacking.length < rules.length && lacking.every(({ type }) => type !== 'stream_gap'));
      const names = [...new Set(lacking.map(({ variable }) => variable))].join(', ');
      if (names)
        warn(`"${group.name}" was ${testable ? 'only partly' : 'not'} tested: the file has no ${names} of ${device.name}.`);
      return testable;
    });
    if (definitions.length === 0) continue;
    if (!history.samples.some(({ anyGood }) => anyGood)) warn(`The file has no good value of ${device.name}.`);
    replayDevice(device, definitions, variables, history.samples, replay);
  }
  if (replay.polls === 0) throw new UsageError([`${name}: no rule can be tested on this file.`, ...replay.warnings].join('\n'));
  replay.alarms.sort((a, b) => (a.time < b.time ? -1 : Number(a.time > b.time)));
  return replay;
}
