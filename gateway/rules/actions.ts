// The commands that alarms run: who may write a register, and what a crash leaves to finish.
import type { Action } from '../../shared/rules/definition.ts';
import type { Firing } from '../../shared/rules/evaluate.ts';
import { actionTarget, NotDeclared, type Target } from '../../shared/site/lookup.ts';
import type { Device } from '../../shared/site/site.ts';
import { sameWrite, shareRegister } from '../commands/overlap.ts';
import { INTERRUPTED, type Intent, newIntent, type Runner } from '../commands/runner.ts';
import { groupKey } from './saved.ts';
import type { LiveGroup } from './watch.ts';

/** An intent that waits for its commit before it is written. */
export interface PlannedWrite {
  intent: Intent;
  target: Target;
  group: LiveGroup;
}

export interface InForce {
  devices: Device[];
  /** In order of priority. */
  groups: Map<string, LiveGroup>;
}

export interface Actions {
  /** Call it once all the groups of a window have been evaluated, so that one that has just reset holds nothing. */
  plan(group: LiveGroup, firing: Firing, inForce: InForce): PlannedWrite | null;
  /** Whether a crash left commands that wait for a fresh reading. */
  hasInterrupted(): boolean;
  /** Settles the interrupted commands of a group that has just been evaluated, if its reading tells enough. */
  resume(group: LiveGroup, anyGood: boolean, fired: boolean, inForce: InForce): PlannedWrite | null;
  /** Settles those whose group is gone or switched off. */
  abandonOrphans(inForce: InForce): void;
}

function targetOf(group: LiveGroup, { command, value }: Pick<Action, 'command' | 'value'>, { devices }: InForce): Target | null {
  try {
    return command === null ? null : actionTarget(command, value, group.device, devices);
  } catch (error) {
    // A reload has removed the command that the group holds.
    if (error instanceof NotDeclared) return null;
    throw error;
  }
}

/** The group whose hold forbids this write, if any. */
function holderOf(target: Target, writer: LiveGroup, inForce: InForce): { group: LiveGroup; target: Target } | null {
  for (const group of inForce.groups.values()) {
    if (group.run.definition.priority > writer.run.definition.priority) break;
    if (group === writer || !group.run.state.triggered) continue;
    const held = targetOf(group, { command: group.notes.held, value: group.notes.heldValue }, inForce);
    if (!held || (group.notes.unwritten && sameWrite(held, target))) continue;
    if (shareRegister(held, target)) return { group, target: held };
  }
  return null;
}

export function createActions(runner: Runner): Actions {
  const waiting = new Map<string, Intent[]>();
  for (const intent of runner.interrupted) {
    const key = intent.alarm && groupKey(intent.alarm);
    if (key) waiting.set(key, [...(waiting.get(key) ?? []), intent]);
  }

  function abandon(intent: Intent): void {
    runner.finish(intent, { outcome: 'unknown', detail: `${INTERRUPTED}, and its alarm no longer calls for it` });
  }

  return {
    plan(group, { transition, action }, inForce): PlannedWrite | null {
      const target = action && targetOf(group, action, inForce);
      if (!target) return null;
      const { device, name, origin } = group.identity;
      const intent = newIntent('rule', target, { device, name, origin, transition, triggerCount: group.run.state.triggerCount });
      const holder = holderOf(target, group, inForce);
      // Two faults that both want a pump stopped: it must stay stopped when only the first one clears.
      if (transition === 'trigger' && (!holder || sameWrite(holder.target, target))) {
        group.notes.held = action.command;
        group.notes.heldValue = action.value;
        group.notes.unwritten = holder !== null;
      }
      if (holder) {
        const who = `"${holder.group.identity.name}" on ${holder.group.device.name}`;
        if (target.write.idempotent && sameWrite(holder.target, target)) runner.refuseSameValue(intent, target, who);
        else runner.finish(intent, { outcome: 'refused', detail: `the register is held by ${who}` });
        return null;
      }
      runner.intend(intent, target);
      return { intent, target, group };
    },

    hasInterrupted: () => waiting.size > 0,

    resume(group, anyGood, fired, inForce): PlannedWrite | null {
      const intents = waiting.get(group.key);
      const { result, state, definition } = group.run;
      // A failed poll is fresh evidence of a silence, and of nothing else.
      if (!intents || !(fired || result === true || (result === false && anyGood))) return null;
      waiting.delete(group.key);
      const transition = state.triggered ? 'trigger' : 'reset';
      const target = fired ? null : targetOf(group, definition[`on_${transition}`], inForce);
      const stillDue = ({ alarm, device, name, value }: Intent): boolean =>
        alarm?.transition === transition &&
        alarm.triggerCount === state.triggerCount &&
        device === target?.device.id &&
        name === target.name &&
        value === target.given?.value;
      const intent = target?.write.idempotent && !holderOf(target, group, inForce) ? intents.find(stillDue) : undefined;
      intents.filter((other) => other !== intent).forEach(abandon);
      return intent && target ? { intent, target, group } : null;
    },

    abandonOrphans({ groups }): void {
      for (const [key, intents] of waiting) {
        if (groups.get(key)?.run.enabled) continue;
        intents.forEach(abandon);
        waiting.delete(key);
      }
    },
  };
}
