// Runs the rules on each poll, and turns what they decide into records, saved state and commands.
import type { Stamp } from '../../shared/records/record.ts';
import type { Ratios } from '../../shared/records/values.ts';
import { evaluateGroup, type Firing, gapDeadlineMs, type Moment, suspension } from '../../shared/rules/evaluate.ts';
import type { AlarmBody, CommandBody, InventoryItems } from '../../shared/rules/events.ts';
import { stateNamer } from '../../shared/rules/fit.ts';
import type { RuleReport } from '../../shared/rules/report.ts';
import { causesOf, snapshot, startGroup } from '../../shared/rules/state.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Settings } from '../../shared/wire/settings.ts';
import type { Timers } from '../clock/timers.ts';
import type { Commands } from '../commands/commands.ts';
import type { CommandContext } from '../commands/runner.ts';
import type { Poll } from '../poll/site.ts';
import { createActions, type InForce, type PlannedWrite } from './actions.ts';
import { type AssignedGroup, assignGroups, type RuleConfig } from './assigned.ts';
import { createGapTimer } from './gap-timer.ts';
import { createInventory } from './inventory.ts';
import { createReporter } from './reporter.ts';
import {
  correctTimes,
  GROUP_PREFIX,
  type GroupIdentity,
  groupKey,
  noteUnsynced,
  recall,
  recallUnsynced,
  type SavedGroup,
} from './saved.ts';
import { type AlarmsView, liveView } from './view.ts';
import { type LiveGroup, slotIn, unitsOf, type Watch, windowOf } from './watch.ts';

export interface RuleContext extends Pick<CommandContext, 'log' | 'journal' | 'now'> {
  commands: Commands;
  /** The kernel's boot id. Monotonic times are comparable only within one boot. */
  bootId: string;
  timers: Timers;
  /** The ratios in force now: the cloud's if it has set any, else the file's. */
  ratiosOf(device: Device): Ratios;
  /** Before an alarm is recorded, so that readings can still join its commit. */
  onFiring?(device: Device, firing: Firing): void;
}

export interface Alarms {
  /** At start, on reload and when the cloud's settings arrive. The same input again disturbs nothing. */
  apply(config: RuleConfig, settings: Settings): void;
  /** Call it right after the reading was added to the pending commit, so that the two commit together. */
  onPoll(poll: Poll): void;
  /** Per-rule runtime for the heartbeat: the groups that changed, or with `full` all of them again. Its times are the system clock's. */
  report(full: boolean, systemAheadMs?: number): RuleReport;
  activeCount(): number;
  /** Records the lists of rules and commands again, and whether each alarm is active. */
  restate(): void;
  /** The control socket's `alarms`. */
  view(): AlarmsView;
  /** Judges nothing more, and saves state for the caller's last commit. */
  stop(): void;
}

function alarmBody({ identity, run, device }: LiveGroup, { action, ...firing }: Firing, now: Stamp): AlarmBody {
  const { valid_from, valid_to, publish_bit } = run.definition;
  return {
    ...identity,
    ...firing,
    triggerCount: run.state.triggerCount,
    action: action && {
      inbox: action.inbox,
      template: action.template,
      notify: action.notify,
      publishBit: publish_bit,
      command: action.command,
    },
    causes: firing.reason === 'rules' ? causesOf(run, unitsOf(device), stateNamer(device.points)) : [],
    validityUnsynced: !now.synced && (valid_from !== null || valid_to !== null),
  };
}

export function createAlarms(context: RuleContext): Alarms {
  const { journal, log, commands } = context;
  const actions = createActions(commands);
  const inventory = createInventory(journal);
  const reportOn = createReporter();
  const timer = createGapTimer(context.timers, judgeSilences);
  // Emptied by the first `apply`.
  const saved = journal.loadState(GROUP_PREFIX) as Map<string, SavedGroup>;
  let inForce: InForce = { devices: [], groups: new Map() };
  let watches = new Map<string, Watch>();
  let refused: InventoryItems<'assignments'> = [];
  let stopped = false;

  function save({ key, identity, run, notes, unsynced }: LiveGroup, now: Stamp): void {
    const value: SavedGroup = {
      identity,
      at: { ...now, bootId: context.bootId },
      memory: snapshot(run, stopped),
      notes: { ...notes },
      unsynced,
    };
    journal.saveState(key, value);
    run.changed = false;
  }

  /** The time, by which the groups' own times are put right if it has since become known. */
  function correctedNow(): Stamp {
    const now = context.now();
    for (const group of inForce.groups.values()) if (correctTimes(group.run.state, group.unsynced, now)) save(group, now);
    return now;
  }

  function recordAlarm(body: AlarmBody): void {
    journal.record('alarm', body);
    const what = body.transition === 'reset' ? 'reset' : body.repeat ? 'is still active' : 'triggered';
    log.info(`Alarm "${body.name}" on ${body.device} ${what}${body.reason === 'rules' ? '' : ` (${body.reason})`}`);
  }

  function commitAndWrite(writes: (PlannedWrite | null)[]): void {
    const durable = journal.commit();
    for (const { intent, target, group } of writes.filter((write) => write !== null)) {
      const { key, notes } = group;
      const noteResult = ({ outcome }: CommandBody): void => {
        const unwritten = outcome !== 'done' && (outcome !== 'unknown' || target.write.idempotent);
        const live = inForce.groups.get(key);
        if (live?.notes !== notes || notes.held === null || notes.unwritten === unwritten) return;
        notes.unwritten = unwritten;
        save(live, context.now());
      };
      const detail = 'the disk is full or broken, so a restart could repeat this pulse';
      if (durable || target.write.idempotent) void commands.write(intent, target, commands.policyFor(target)).then(noteResult);
      else noteResult(commands.finish(intent, { outcome: 'refused', detail }));
    }
  }

  function evaluate(groups: LiveGroup[], moment: Moment, now: Stamp): void {
    let fired: Map<LiveGroup, Firing> | undefined;
    for (const group of groups) {
      const firing = evaluateGroup(group.run, moment);
      if (firing) fired = (fired ?? new Map()).set(group, firing);
      else if (group.run.changed) save(group, now);
    }
    const writes: (PlannedWrite | null)[] = [];
    for (const [group, firing] of fired ?? []) {
      const body = alarmBody(group, firing, now);
      context.onFiring?.(group.device, firing);
      recordAlarm(body);
      noteUnsynced(group.run.state, group.unsynced, now);
      if (!firing.repeat) group.notes = { held: null, causes: firing.transition === 'trigger' ? body.causes : [] };
      writes.push(actions.plan(group, firing, inForce));
      save(group, now);
    }
    if (actions.hasInterrupted()) {
      for (const group of groups)
        writes.push(actions.resume(group, moment.window?.anyGood ?? false, fired?.has(group) ?? false, inForce));
    }
    if (fired || writes.some((write) => write !== null)) commitAndWrite(writes);
  }

  function judgeSilences(): void {
    const now = context.now();
    const timed = [...inForce.groups.values()].filter(({ run }) => gapDeadlineMs(run) < Number.POSITIVE_INFINITY);
    const due = timed.filter(({ run }) => gapDeadlineMs(run) <= now.monoMs);
    evaluate(due, { monoMs: now.monoMs, wallMs: now.wallMs, window: null }, now);
    for (const { run } of timed) timer.wakeBy(gapDeadlineMs(run));
  }

  function start({ identity, device, definition }: AssignedGroup, now: Stamp): LiveGroup {
    const key = groupKey(identity);
    const [live, stored] = [inForce.groups.get(key), saved.get(key)];
    const watch = watches.get(device.id) ?? { groups: [], timed: [], variables: [] };
    const memory = live?.run ?? (stored && recall(stored, context.bootId, now));
    const run = startGroup(definition, (variable) => slotIn(watch.variables, variable), now.monoMs, memory);
    const earlier = live ?? stored;
    const unsynced = live?.unsynced ?? (stored ? recallUnsynced(stored, context.bootId) : {});
    const group = { key, identity, device, run, unsynced, notes: earlier?.notes ?? { held: null, causes: [] } };
    watch.groups.push(group);
    if (definition.when.some(({ type }) => type === 'stream_gap')) watch.timed.push(group);
    watches.set(device.id, watch);
    if (earlier && earlier.identity.hash !== identity.hash) save(group, now);
    return group;
  }

  /** An alarm whose group is gone ends with a reset, or the cloud would show it as active for ever. */
  function remove(identity: GroupIdentity, { triggered, triggerCount }: { triggered: boolean; triggerCount: number }): void {
    journal.saveState(groupKey(identity), undefined);
    commands.alarmResults.forget(identity);
    if (!triggered) return;
    const withoutAction = { action: null, causes: [], validityUnsynced: false };
    recordAlarm({ ...identity, transition: 'reset', repeat: false, reason: 'removed', triggerCount, ...withoutAction });
    journal.commit();
  }

  function apply(config: RuleConfig, settings: Settings): void {
    if (stopped) return;
    const now = context.now();
    const { groups: assigned, assignments } = assignGroups(config, settings, context.ratiosOf);
    refused = assignments.filter(({ refusal }) => refusal !== null);
    // First, so that the cloud has a definition before any alarm that it raises.
    if (inventory.record(config, assignments)) {
      for (const { name, device, refusal } of refused)
        log.warn(`Rule group "${name}" from the cloud is refused on ${device}: ${refusal}`);
    }
    watches = new Map();
    const groups = new Map(assigned.map((group) => [groupKey(group.identity), start(group, now)]));
    for (const [key, { identity, run }] of inForce.groups) if (!groups.has(key)) remove(identity, run.state);
    for (const [key, { identity, memory }] of saved) if (!groups.has(key)) remove(identity, memory.state);
    saved.clear();
    inForce = { devices: config.devices, groups };
    actions.abandonOrphans(inForce);
    const suspended = [...groups.values()].filter(({ run }) => suspension(run, now.wallMs) !== null);
    evaluate(suspended, { monoMs: now.monoMs, wallMs: now.wallMs, window: null }, now);
    timer.cancel();
    for (const { run } of groups.values()) timer.wakeBy(gapDeadlineMs(run));
  }

  return {
    apply,
    onPoll(poll): void {
      const watch = watches.get(poll.device.id);
      if (!watch) return;
      const now = context.now();
      const window = windowOf(watch, poll, context.ratiosOf(poll.device));
      evaluate(watch.groups, { monoMs: now.monoMs, wallMs: now.wallMs, window }, now);
      for (const { run } of watch.timed) timer.wakeBy(gapDeadlineMs(run));
    },
    report(full, systemAheadMs = 0): RuleReport {
      const { wallMs, monoMs } = correctedNow();
      return reportOn(inForce.groups, full, wallMs - monoMs + systemAheadMs);
    },
    restate(): void {
      inventory.recordAgain();
      const now = context.now();
      for (const group of inForce.groups.values()) {
        const { state, definition } = group.run;
        const firing: Firing = state.triggered
          ? { transition: 'trigger', repeat: true, reason: 'rules', action: definition.on_trigger }
          : { transition: 'reset', repeat: false, reason: 'rules', action: null };
        journal.record('alarm', { ...alarmBody(group, firing, now), causes: group.notes.causes, restated: true });
      }
      journal.commit();
    },
    activeCount: () => [...inForce.groups.values()].filter(({ run }) => run.state.triggered).length,
    view(): AlarmsView {
      const { wallMs } = correctedNow();
      const results = commands.alarmResults.byKey;
      return {
        daemon_running: true,
        groups: [...inForce.groups.values()].map((group) => liveView(group, wallMs, results)),
        refused,
      };
    },
    stop(): void {
      stopped = true;
      timer.dispose();
      watches.clear();
      const now = correctedNow();
      // Only a counter runs ahead of what is saved.
      for (const group of inForce.groups.values()) if (group.run.rules.some(({ state }) => state.counterMs > 0)) save(group, now);
    },
  };
}
