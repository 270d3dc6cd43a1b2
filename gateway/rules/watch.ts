// The groups of one device, and how one of its polls becomes their window.
import type { Layout, LayoutPoint } from '../../shared/records/layout.ts';
import { Quality } from '../../shared/records/quality.ts';
import type { Values } from '../../shared/records/record.ts';
import { calibratedValue, type Ratios, scaledValue } from '../../shared/records/values.ts';
import { stateNamer } from '../../shared/rules/fit.ts';
import type { StateOf, Window } from '../../shared/rules/judge.ts';
import { valueUnlessGood } from '../../shared/rules/over-range.ts';
import type { RunningGroup } from '../../shared/rules/state.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Poll } from '../poll/site.ts';
import type { AlarmNotes, GroupIdentity, UnsyncedTimes } from './saved.ts';

export interface LiveGroup {
  key: string;
  identity: GroupIdentity;
  device: Device;
  run: RunningGroup;
  notes: AlarmNotes;
  unsynced: UnsyncedTimes;
}

export interface Watch {
  groups: LiveGroup[];
  /** Those with a stream_gap rule. */
  timed: LiveGroup[];
  /** The variables that rules use, by slot. Each is calibrated once a poll, however many rules use it. */
  variables: string[];
  /** Each slot's index in the layout last seen. A poll under way during a reload still has the old layout. */
  slots?: { layout: Layout; indexes: number[]; values: Float64Array; stateOf: StateOf };
}

export function slotIn(variables: string[], variable: string): number {
  const slot = variables.indexOf(variable);
  return slot < 0 ? variables.push(variable) - 1 : slot;
}

export function unitsOf({ points }: Device): (variable: string) => string {
  return (variable) => points.find(({ name }) => name === variable)?.unit ?? '';
}

function judgedValue({ values, qualities }: Values, index: number, point: LayoutPoint | undefined, ratios: Ratios): number {
  const good = point && (qualities === null || qualities[index] === Quality.good);
  if (!good) return valueUnlessGood(qualities?.[index]);
  return calibratedValue(scaledValue(values[index] as number, point), point, ratios) ?? Number.NaN;
}

/** A slow point keeps the value of its last reading until the next. */
function slowValue({ slow = [] }: Poll, variable: string | undefined, ratios: Ratios): number {
  for (const reading of slow) {
    const index = reading.group.points.findIndex(({ name }) => name === variable);
    if (index >= 0) return judgedValue(reading, index, reading.group.layout?.points[index], ratios);
  }
  return Number.NaN;
}

export function windowOf(watch: Watch, poll: Poll, ratios: Ratios): Window {
  const { layout, everyMs, points } = poll.device;
  if (watch.slots?.layout !== layout) {
    const indexes = watch.variables.map((variable) => layout.points.findIndex(({ name }) => name === variable));
    watch.slots = { layout, indexes, values: new Float64Array(indexes.length), stateOf: stateNamer(points) };
  }
  const { indexes, values, stateOf } = watch.slots;
  indexes.forEach((index, slot) => {
    values[slot] =
      index < 0 ? slowValue(poll, watch.variables[slot], ratios) : judgedValue(poll, index, layout.points[index], ratios);
  });
  return { dueMs: poll.dueMs, everyMs, values, anyGood: poll.qualities?.includes(Quality.good) ?? true, stateOf };
}
