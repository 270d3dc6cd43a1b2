// Starting, halting and resuming a rollout.
import { recordChange } from '../../platform/changes.ts';
import type { Transaction } from '../../platform/db/database.ts';
import { Conflict } from '../../platform/errors.ts';
import { advance, halt, lockRollouts, openRollout, setState, skip } from './advance.ts';
import { type Planned, planOf, type RolloutRequest } from './plan.ts';
import { inState, type RolloutDetail, rolloutDetail } from './status.ts';

export interface NewRollout {
  /** Its name in KINDS. */
  kind: string;
  /** What is rolled out, for people: `release 0.2.0`. */
  subject: string;
  payload: unknown;
  targets: Planned[];
  request: RolloutRequest;
  actor: string;
}

/** Otherwise a gateway that returns could get the older change after the newer one. */
async function supersede(tx: Transaction, id: number, { kind, targets }: NewRollout): Promise<void> {
  const keys = new Set(targets.filter(({ state }) => state !== 'skipped').map(({ key }) => key));
  const older = await tx.query<{ key: number }>(
    `select distinct r.key from holdfast.rollouts r join holdfast.rollout_targets t on t.rollout_key = r.key
     where r.kind = $1 and r.key < $2 and t.gateway_key = any($3::integer[]) and t.state in ('waiting', 'offered')`,
    [kind, id, [...keys]],
  );
  for (const { key } of older) {
    const open = await openRollout(tx, key);
    for (const target of open.targets) if (keys.has(target.key)) await skip(open, target, `rollout ${id} took its place`);
  }
}

/** Begins its first stage too. */
export async function startRollout(tx: Transaction, rollout: NewRollout): Promise<RolloutDetail> {
  const { kind, subject, payload, targets, request, actor } = rollout;
  await lockRollouts(tx);
  const { stages, max_failures } = planOf(targets, request);
  const [{ id }] = (await tx.query(
    `insert into holdfast.rollouts (kind, subject, payload, tags, stages, max_failures, created_by)
     values ($1, $2, $3::text::jsonb, $4::text[], $5::integer[], $6, $7) returning key as id`,
    [kind, subject, JSON.stringify(payload ?? null), request.tags, stages, max_failures, actor],
  )) as [{ id: number }];
  await tx.query(
    `insert into holdfast.rollout_targets (rollout_key, gateway_key, state, detail, payload)
     select $1, key, state, detail, coalesce(own, 'null')
     from jsonb_to_recordset($2::text::jsonb) as t (key integer, state text, detail text, own jsonb)`,
    [id, JSON.stringify(targets)],
  );
  const tags = request.tags.length > 0 ? `; tags: ${request.tags.join(', ')}` : '';
  const detail = `${subject}; gateways: ${stages.at(-1) ?? 0}${tags}`;
  await recordChange(tx, actor, { kind: 'rollout', subject: String(id), action: 'started', detail });
  await supersede(tx, id, rollout);
  await advance(tx, id);
  return rolloutDetail(tx, id);
}

/** Gateways that have taken the change keep it. Halting twice does no harm. */
export async function haltRollout(tx: Transaction, id: number, actor: string): Promise<RolloutDetail> {
  const open = await openRollout(tx, id);
  if (!open.rollout.halted_at) {
    if (inState(open.targets, 'waiting', 'offered', 'trying').length === 0) throw new Conflict(`Rollout ${id} has finished.`);
    await halt(open, actor, `${actor} halted it`);
  }
  return rolloutDetail(tx, id);
}

/** The failures so far no longer count. With `retry`, those gateways get another try, unless a later rollout has them. */
export async function resumeRollout(tx: Transaction, id: number, actor: string, retry: boolean): Promise<RolloutDetail> {
  const open = await openRollout(tx, id);
  const later = await tx.query<{ key: number }>(
    `select t.gateway_key as key from holdfast.rollouts r join holdfast.rollout_targets t on t.rollout_key = r.key
     where r.kind = $1 and r.key > $2 and t.state <> 'skipped'`,
    [open.rollout.kind, id],
  );
  const retried = retry ? inState(open.targets, 'failed').filter((target) => !later.some(({ key }) => key === target.key)) : [];
  if (!open.rollout.halted_at && retried.length === 0) throw new Conflict(`Rollout ${id} is not halted.`);
  for (const target of retried) await setState(open, target, 'waiting', null);
  await tx.query(`update holdfast.rollout_targets set is_tolerated = state in ('failed', 'unheard') where rollout_key = $1`, [
    id,
  ]);
  await tx.query('update holdfast.rollouts set halted_at = null, halt_reason = null where key = $1', [id]);
  const detail = `${open.rollout.subject}${retry ? `; gateways retried: ${retried.length}` : ''}`;
  await recordChange(tx, actor, { kind: 'rollout', subject: String(id), action: 'resumed', detail });
  await advance(tx, id);
  return rolloutDetail(tx, id);
}
