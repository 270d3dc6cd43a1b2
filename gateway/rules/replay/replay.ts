// `holdfast rules test`: the daemon's evaluator, fed from a file. Nothing is written or recorded.
import { UsageError } from '../../../shared/errors.ts';
import type { Group } from '../../../shared/rules/definition.ts';
import { evaluateGroup, gapDeadlineMs, type Moment } from '../../../shared/rules/evaluate.ts';
import type { AlarmBody } from '../../../shared/rules/events.ts';
import { causesOf, type RunningGroup, snapshot, startGroup } from '../../../shared/rules/state.ts';
import { deviceNamed } from '../../config/lookup.ts';
import type { Device } from '../../config/site.ts';
import type { RuleConfig } from '../assigned.ts';
import { unitsOf } from '../watch.ts';
import { type HistoryOptions, readHistory, type Sample } from './history.ts';

export interface ReplayedAlarm extends Pick<AlarmBody, 'device' | 'name' | 'transition' | 'repeat' | 'reason' | 'causes'> {
  time: string;
  /** The command that its action asks for. */
  command: string | null;
}

export interface Replay {
  polls: number;
  alarms: ReplayedAlarm[];
  still_active: { device: string; name: string }[];
  /** What could not be tested, and what was assumed. */
  warnings: string[];
}

export interface ReplayOptions extends Pick<HistoryOptions, 'dateOrder' | 'utc'> {
  device?: string;
}

/** Rows further apart than this many usual spacings have readings missing between them. */
const MAX_SPACINGS_UNBROKEN = 2.5;

function usualSpacingMs(samples: Sample[], everyMs: number): number {
  const spacings = samples.slice(1).map(({ timeMs }, index) => timeMs - (samples[index] as Sample).timeMs);
  const sorted = Float64Array.from(spacings.filter((ms) => ms > 0)).sort();
  const medianMs = sorted[(sorted.length - 1) >> 1] ?? everyMs;
  return Math.abs(medianMs - everyMs) < everyMs / 4 ? everyMs : medianMs;
}

/** Readings are stamped when they arrive, and rules count the time for which they were scheduled. */
function withoutJitter(spacingMs: number, everyMs: number): number {
  const scheduledMs = Math.round(spacingMs / everyMs) * everyMs;
  return scheduledMs > 0 ? scheduledMs : spacingMs;
}

function replayDevice(
  device: Device,
  start: (nowMs: number, earlier?: RunningGroup[]) => RunningGroup[],
  samples: Sample[],
  replay: Replay,
): void {
  const everyMs = usualSpacingMs(samples, device.everyMs);
  let last = samples[0] as Sample;
  let dueMs = last.timeMs;
  let groups = start(last.timeMs);

  function evaluate(some: RunningGroup[], timeMs: number, window: Moment['window']): void {
    for (const group of some) {
      const firing = evaluateGroup(group, { monoMs: timeMs, wallMs: timeMs, window });
      if (!firing) continue;
      const { action, ...change } = firing;
      const causes = firing.reason === 'rules' ? causesOf(group, unitsOf(device)) : [];
      const [time, command] = [new Date(timeMs).toISOString(), action?.command ?? null];
      replay.alarms.push({ time, device: device.id, name: group.definition.name, ...change, causes, command });
    }
  }

  function passTimeUntil(timeMs: number): void {
    for (const group of groups) {
      // Outside its validity a group's deadline only moves on, so the turns are counted.
      for (let turn = 0; turn < group.rules.length && gapDeadlineMs(group) < timeMs; turn++)
        evaluate([group], gapDeadlineMs(group), null);
    }
  }

  for (const sample of samples) {
    const spacingMs = sample.timeMs - last.timeMs;
    if (sample.epoch !== last.epoch) groups = start(sample.timeMs, groups);
    else {
      // An export has a row for a failed poll. A spreadsheet just has a hole.
      if (sample.epoch === '' && spacingMs > MAX_SPACINGS_UNBROKEN * everyMs) {
        passTimeUntil(last.timeMs + everyMs);
        const values = sample.values.map(() => Number.NaN);
        evaluate(groups, last.timeMs + everyMs, { dueMs: dueMs + everyMs, everyMs, values, anyGood: false });
      }
      passTimeUntil(sample.timeMs);
    }
    dueMs += everyMs === device.everyMs ? withoutJitter(spacingMs, everyMs) : spacingMs;
    evaluate(groups, sample.timeMs, { dueMs, everyMs, values: sample.values, anyGood: sample.anyGood });
    last = sample;
  }
  replay.polls += samples.length;
  for (const { state, definition } of groups)
    if (state.triggered) replay.still_active.push({ device: device.id, name: definition.name });
}

function devicesToTest({ devices, rules }: RuleConfig, chosen: string | undefined): Device[] {
  const device = chosen === undefined ? null : deviceNamed(chosen, devices);
  const ruled = (device ? [device] : devices).filter(({ id }) => rules.some(({ deviceId }) => deviceId === id));
  if (ruled.length > 0) return ruled;
  throw new UsageError(`There are no rules${device ? ` for ${device.name}` : ''} to test. Add some under "rules:".`);
}

export function replayRules(config: RuleConfig, name: string, text: string, options: ReplayOptions): Replay {
  const groupsOf = ({ id }: Device): Group[] => config.rules.filter(({ deviceId }) => deviceId === id).map(({ group }) => group);
  const variablesOf = (device: Device): string[] => [
    ...new Set(groupsOf(device).flatMap(({ when }) => when.flatMap(({ variable }) => variable ?? []))),
  ];
  const wanted = new Map(devicesToTest(config, options.device).map((device) => [device, variablesOf(device)]));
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
    definitions.sort((a, b) => a.priority - b.priority);
    const start = (nowMs: number, earlier: RunningGroup[] = []): RunningGroup[] =>
      definitions.map((definition, index) => {
        const before = earlier[index];
        return startGroup(definition, (variable) => variables.indexOf(variable), nowMs, before && snapshot(before, true));
      });
    replayDevice(device, start, history.samples, replay);
  }
  if (replay.polls === 0) throw new UsageError([`${name}: no rule can be tested on this file.`, ...replay.warnings].join('\n'));
  replay.alarms.sort((a, b) => (a.time < b.time ? -1 : Number(a.time > b.time)));
  return replay;
}
