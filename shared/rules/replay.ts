// Feeds a device's past polls to the evaluator that the gateway runs, for `holdfast rules test` and the cloud's preview. It keeps no poll.
import type { Group } from './definition.ts';
import { evaluateGroup, gapDeadlineMs } from './evaluate.ts';
import type { AlarmBody } from './events.ts';
import type { StateOf, Window } from './judge.ts';
import { describeCommand } from './naming.ts';
import { causesOf, type RunningGroup, snapshot, startGroup } from './state.ts';

export interface PastPoll extends Pick<Window, 'everyMs' | 'anyGood'> {
  timeMs: number;
  /** By the replay's `variables`. NaN for one that is missing or not good. */
  values: number[];
  /** Whether `everyMs` is the gateway's schedule, and not just the usual spacing of rows. */
  isScheduled: boolean;
  /** Under `record_every`: how often the device was polled, of which only some polls are here. */
  pollEveryMs?: number;
  /** What came between the poll before and this one: nothing, polls that got no answer, or a time when no rule is known to have run. */
  after: 'poll' | 'no_answer' | 'restart';
}

export interface PastAlarm extends Pick<AlarmBody, 'name' | 'transition' | 'repeat' | 'reason' | 'causes'> {
  time: string;
  /** The command that its action asks for. */
  command: string | null;
}

export interface ReplayParts {
  definitions: Group[];
  variables: string[];
  unitOf(variable: string): string;
  stateOf?: StateOf;
  onAlarm(alarm: PastAlarm): void;
}

export interface DeviceReplay {
  /** In order of time. Returns whether every group could be judged on it, or was not meant to be. */
  take(poll: PastPoll): boolean;
  /** The names of the groups that are triggered. */
  active(): string[];
}

/** Polls further apart than this many usual spacings have readings missing between them. */
export const MAX_SPACINGS_UNBROKEN = 2.5;

/** The polls that `record_every` left out between two records are stood in for by at most this many. */
const MAX_POLLS_ASSUMED = 12;

export function variablesOf(groups: Group[]): string[] {
  return [...new Set(groups.flatMap(({ when }) => when.flatMap(({ variable }) => variable ?? [])))];
}

/** Readings are stamped when they arrive, and rules count the time for which they were scheduled. */
function withoutJitter(spacingMs: number, everyMs: number): number {
  const scheduledMs = Math.round(spacingMs / everyMs) * everyMs;
  return scheduledMs > 0 ? scheduledMs : spacingMs;
}

export function startReplay({ definitions, variables, unitOf, stateOf, onAlarm }: ReplayParts): DeviceReplay {
  const ordered = definitions.toSorted((a, b) => a.priority - b.priority);
  let groups: RunningGroup[] = [];
  let lastMs: number | undefined;
  let dueMs = 0;
  let lastPoll: Pick<PastPoll, 'values' | 'anyGood'> = { values: [], anyGood: false };

  function restart(nowMs: number): void {
    groups = ordered.map((definition, index) => {
      const before = groups[index];
      return startGroup(definition, (variable) => variables.indexOf(variable), nowMs, before && snapshot(before, true));
    });
  }

  function evaluate(some: RunningGroup[], timeMs: number, window: Window | null): void {
    for (const group of some) {
      const firing = evaluateGroup(group, { monoMs: timeMs, wallMs: timeMs, window });
      if (!firing) continue;
      const { action, ...change } = firing;
      const causes = firing.reason === 'rules' ? causesOf(group, unitOf, stateOf) : [];
      onAlarm({
        time: new Date(timeMs).toISOString(),
        name: group.definition.name,
        ...change,
        causes,
        command: action && describeCommand(action),
      });
    }
  }

  function passTimeUntil(timeMs: number): void {
    for (const group of groups) {
      // Outside its validity a group's deadline only moves on, so the turns are counted.
      for (let turn = 0; turn < group.rules.length && gapDeadlineMs(group) < timeMs; turn++)
        evaluate([group], gapDeadlineMs(group), null);
    }
  }

  /** Those polls are taken to have given what the last recorded one gave. Returns the time of the last of them. */
  function assumePolls(fromMs: number, toMs: number, everyMs: number): number {
    const unrecorded = Math.round((toMs - fromMs) / everyMs) - 1;
    const count = Math.min(unrecorded, MAX_POLLS_ASSUMED);
    let passedMs = 0;
    for (let nth = 0; nth < count; nth++) {
      passedMs = everyMs * (1 + Math.round((nth * (unrecorded - 1)) / Math.max(1, count - 1)));
      evaluate(groups, fromMs + passedMs, { dueMs: dueMs + passedMs, everyMs, ...lastPoll, stateOf });
    }
    dueMs += passedMs;
    return fromMs + passedMs;
  }

  return {
    take({ timeMs, pollEveryMs, values, anyGood, isScheduled, after, ...usual }): boolean {
      const everyMs = pollEveryMs ?? usual.everyMs;
      if (lastMs === undefined) dueMs = timeMs;
      if (lastMs === undefined || after === 'restart') restart(timeMs);
      else {
        if (pollEveryMs) lastMs = assumePolls(lastMs, timeMs, pollEveryMs);
        else if (after === 'no_answer') {
          passTimeUntil(lastMs + everyMs);
          evaluate(groups, lastMs + everyMs, {
            dueMs: dueMs + everyMs,
            everyMs,
            values: values.map(() => Number.NaN),
            anyGood: false,
          });
        }
        passTimeUntil(timeMs);
      }
      const spacingMs = timeMs - (lastMs ?? timeMs);
      dueMs += isScheduled ? withoutJitter(spacingMs, everyMs) : spacingMs;
      lastMs = timeMs;
      lastPoll = { values, anyGood };
      evaluate(groups, timeMs, { dueMs, everyMs, values, anyGood, stateOf });
      return groups.every(({ result, evaluatedMs }) => result !== null || evaluatedMs !== timeMs);
    },
    active: () => groups.filter(({ state }) => state.triggered).map(({ definition }) => definition.name),
  };
}
