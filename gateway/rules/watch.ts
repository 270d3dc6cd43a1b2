// The groups of one device, and how one of its polls becomes their window.
import type { Layout } from '../../shared/records/layout.ts';
import { Quality } from '../../shared/records/quality.ts';
import { calibratedValue, type Ratios, scaledValue } from '../../shared/records/values.ts';
import type { Window } from '../../shared/rules/judge.ts';
import type { RunningGroup } from '../../shared/rules/state.ts';
import type { Device } from '../config/site.ts';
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
  slots?: { layout: Layout; indexes: number[]; values: Float64Array };
}

export function slotIn(variables: string[], variable: string): number {
  const slot = variables.indexOf(variable);
  return slot < 0 ? variables.push(variable) - 1 : slot;
}

export function unitsOf({ layout }: Device): (variable: string) => string {
  return (variable) => layout.points.find(({ name }) => name === variable)?.unit ?? '';
}

export function windowOf(watch: Watch, poll: Poll, ratios: Ratios): Window {
  const { layout, everyMs } = poll.device;
  if (watch.slots?.layout !== layout) {
    const indexes = watch.variables.map((variable) => layout.points.findIndex(({ name }) => name === variable));
    watch.slots = { layout, indexes, values: new Float64Array(indexes.length) };
  }
  const { indexes, values } = watch.slots;
  indexes.forEach((index, slot) => {
    const point = layout.points[index];
    const good = point && (poll.qualities === null || poll.qualities[index] === Quality.good);
    values[slot] = (good ? calibratedValue(scaledValue(poll.values[index] as number, point), point, ratios) : null) ?? Number.NaN;
  });
  return { dueMs: poll.dueMs, everyMs, values, anyGood: poll.qualities?.includes(Quality.good) ?? true };
}
