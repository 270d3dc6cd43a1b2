// One step of a rollout: learn what became of the gateways that have it, then halt or go on to more.
import { UsageError } from '../../../shared/errors.ts';
import { firstFew } from '../../../shared/text/phrases.ts';
import { formatDuration } from '../../../shared/text/units.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Transaction } from '../../platform/db/database.ts';
import { Conflict } from '../../platform/errors.ts';
import { obstacleSql } from '../state.ts';
import { noteHalt } from './alarm.ts';
import type { RolloutKind, Target } from './kind.ts';
import { KINDS } from './kinds.ts';
import { stageAfter } from './stages.ts';
import { inState, type RolloutRow, readRollout, readTargets, type TargetRow, type TargetState } from './status.ts';

const LOCK_KEY = 0x726f6c6c;
/** Keeps a step short, since a halt waits for it. */
const BEGUN_PER_STEP = 50;
const AUTOMATIC = 'holdfast';

/** A rollout as one transaction sees it. Its targets are kept up to date as they change. */
export interface OpenRollout {
  tx: Transaction;
  rollout: RolloutRow;
  kind: RolloutKind;
  targets: TargetRow[];
}

/** One lock for all rollouts, as a new one takes gateways from older ones. */
export async function lockRollouts(tx: Transaction): Promise<void> {
  await tx.query('select pg_advisory_xact_lock($1)', [LOCK_KEY]);
}

export async function openRollout(tx: Transaction, id: number): Promise<OpenRollout> {
  await lockRollouts(tx);
  const rollout = await readRollout(tx, id);
  const kind = KINDS[rollout.kind];
  if (!kind) throw new Error(`Rollout ${id} is of the kind "${rollout.kind}", which this version does not know.`);
  return { tx, rollout, kind, targets: await readTargets(tx, id) };
}

function targetOf({ id, created_by, payload }: RolloutRow, { gateway, key, own }: TargetRow): Target {
  return { gateway: { id: gateway, key }, rollout: id, actor: created_by, payload, own };
}

export async function setState(open: OpenRollout, target: TargetRow, state: TargetState, detail: string | null): Promise<void> {
  if (state === target.state && detail === target.detail) return;
  Object.assign(target, { state, detail, changed_at: state === target.state ? target.changed_at : target.now });
  await open.tx.query(
    `update holdfast.rollout_targets set state = $3, detail = $4, changed_at = $5, receipt = $6::text::jsonb, attempts = $7
     where rollout_key = $1 and gateway_key = $2`,
    [open.rollout.id, target.key, state, detail, target.changed_at, JSON.stringify(target.receipt ?? null), target.attempts],
  );
}

/** Puts it back among those that wait, unless it has taken the change. */
export async function withdraw(open: OpenRollout, target: TargetRow): Promise<void> {
  if (await open.kind.withdraw(open.tx, targetOf(open.rollout, target), target.receipt))
    await setState(open, target, 'waiting', null);
}

export async function halt(open: OpenRollout, actor: string, reason: string): Promise<void> {
  const { tx, rollout, targets } = open;
  const text = 'update holdfast.rollouts set halted_at = holdfast.now(), halt_reason = $2 where key = $1';
  await tx.query(text, [rollout.id, reason]);
  for (const target of inState(targets, 'offered')) await withdraw(open, target);
  const detail = `${rollout.subject}: ${reason}`;
  await recordChange(tx, actor, { kind: 'rollout', subject: String(rollout.id), action: 'halted', detail });
}

/** A clock that was set back must not make the wait endless. */
const ageOf = ({ now, changed_at }: TargetRow): number => Math.abs(now.getTime() - changed_at.getTime());

async function learnOutcomes(open: OpenRollout): Promise<void> {
  const { tx, rollout, kind, targets } = open;
  for (const target of inState(targets, 'offered', 'trying', 'unheard')) {
    const { state, detail = null } = await kind.outcome(tx, targetOf(rollout, target), target.receipt);
    const isOverdue = target.state === 'unheard' || (target.state === 'trying' && ageOf(target) > kind.tryWithinMs);
    if (state === 'trying' && isOverdue)
      await setState(
        open,
        target,
        'unheard',
        `it took the change, and gave no result within ${formatDuration(kind.tryWithinMs)}`,
      );
    else await setState(open, target, state, detail);
  }
}

/** A gateway may be revoked, or its file changed, while it waits. */
async function skipObstructed(open: OpenRollout): Promise<void> {
  const left = inState(open.targets, 'waiting', 'offered');
  const rows = await open.tx.query<{ key: number; obstacle: string | null }>(
    `select key, ${obstacleSql(open.kind.permission)} as obstacle from holdfast.gateways g where key = any($1::integer[])`,
    [left.map(({ key }) => key)],
  );
  const obstacles = new Map(rows.map(({ key, obstacle }) => [key, obstacle]));
  for (const target of left) {
    const obstacle = obstacles.get(target.key);
    if (obstacle) await skip(open, target, obstacle);
  }
}

/** Does nothing to a gateway that has taken the change. */
export async function skip(open: OpenRollout, target: TargetRow, reason: string): Promise<void> {
  if (target.state === 'offered') await withdraw(open, target);
  if (target.state === 'waiting') await setState(open, target, 'skipped', reason);
}

async function begin(open: OpenRollout, target: TargetRow): Promise<void> {
  const { tx, rollout, kind } = open;
  target.attempts++;
  await tx.query('savepoint beginning');
  try {
    target.receipt = await kind.begin(tx, targetOf(rollout, target));
    await setState(open, target, 'offered', null);
  } catch (error) {
    if (!(error instanceof Conflict || error instanceof UsageError)) throw error;
    await tx.query('rollback to savepoint beginning');
    await setState(open, target, error instanceof Conflict ? 'skipped' : 'failed', error.message);
  }
  await tx.query('release savepoint beginning');
}

async function haltIfFailing(open: OpenRollout): Promise<boolean> {
  const failed = inState(open.targets, 'failed', 'unheard').filter(({ is_tolerated }) => !is_tolerated);
  if (failed.length <= open.rollout.max_failures) return false;
  const ids = failed.map(({ gateway }) => gateway);
  await halt(open, AUTOMATIC, `it failed at ${firstFew(ids, 3)}`);
  const last = failed.reduce((a, b) => (b.changed_at > a.changed_at ? b : a));
  await noteHalt(open.tx, open.rollout.id, last);
  return true;
}

/** Only a gateway that is online is offered the change, so one that is away holds no place in a stage. */
async function fillStage(open: OpenRollout): Promise<void> {
  const { rollout, kind, targets } = open;
  const ends = rollout.stages.slice(0, -1);
  const end = ends[stageAfter(ends, inState(targets, 'succeeded').length)];
  const next = inState(targets, 'waiting')
    .filter(({ is_online }) => is_online)
    .sort((a, b) => a.attempts - b.attempts);
  if (end !== undefined) {
    const stalled = inState(targets, 'offered').filter((target) => !target.is_online || ageOf(target) > kind.takeWithinMs);
    for (const target of stalled.slice(0, next.length)) await withdraw(open, target);
  }
  for (const target of next.slice(0, BEGUN_PER_STEP)) {
    if (end !== undefined && inState(targets, 'offered', 'trying', 'succeeded').length >= end) return;
    await begin(open, target);
    if (target.state === 'failed' && (await haltIfFailing(open))) return;
  }
}

/** Safe to repeat, on any replica. A halted rollout still learns what became of those that had taken the change. */
export async function advance(tx: Transaction, id: number): Promise<void> {
  const open = await openRollout(tx, id);
  await learnOutcomes(open);
  if (open.rollout.halted_at || (await haltIfFailing(open))) return;
  await skipObstructed(open);
  await fillStage(open);
}
