// How far each rollout has come.
import * as z from 'zod';
import type { Sql } from '../../platform/db/database.ts';
import { NotFound, withCliHint } from '../../platform/errors.ts';
import { linkStateOf, type Presence, presenceSql } from '../../platform/link-state.ts';
import { type Page, type Paged, pageOf, whereOf } from '../../platform/paging.ts';
import { stageAfter } from './stages.ts';

/** Worst first. */
export const TARGET_STATES = ['failed', 'unheard', 'trying', 'offered', 'waiting', 'skipped', 'succeeded', 'unchanged'] as const;
export type TargetState = (typeof TARGET_STATES)[number];

const targetSchema = z.object({
  gateway: z.string(),
  name: z.string().nullable(),
  state: z.enum(TARGET_STATES).describe('unheard: it took the change and has not said how that went, which counts as a failure'),
  detail: z.string().nullable(),
  is_online: z.boolean(),
  changed_at: z.date(),
});

export const rolloutSchema = z.object({
  id: z.number(),
  kind: z.string(),
  subject: z.string(),
  tags: z.array(z.string()),
  state: z.enum(['running', 'waiting', 'halted', 'finished']).describe('waiting: only gateways that are not online are left'),
  stage: z.number().describe('From 1'),
  stages: z.array(z.number()).describe('How many gateways have it by the end of each stage'),
  max_failures: z.number(),
  counts: z.record(z.enum(TARGET_STATES), z.number()),
  created_by: z.string(),
  created_at: z.date(),
  halted_at: z.date().nullable(),
  halt_reason: z.string().nullable(),
});
export type Rollout = z.infer<typeof rolloutSchema>;

export const rolloutDetailSchema = rolloutSchema.extend({ targets: z.array(targetSchema).describe('Worst first') });
export type RolloutDetail = z.infer<typeof rolloutDetailSchema>;

export interface RolloutRow extends Omit<Rollout, 'state' | 'stage' | 'counts'> {
  payload: unknown;
}

export interface TargetRow extends z.infer<typeof targetSchema> {
  key: number;
  own: unknown;
  receipt: unknown;
  attempts: number;
  is_tolerated: boolean;
  now: Date;
}

const JUST_OFFERED_MS = 30_000;

const ROLLOUTS = `select key as id, kind, subject, payload, tags, stages, max_failures, created_by, created_at, halted_at, halt_reason
  from holdfast.rollouts r`;

export async function readRollout(sql: Sql, id: number): Promise<RolloutRow> {
  const [row] = await sql.query<RolloutRow>(`${ROLLOUTS} where key = $1::bigint`, [id]);
  if (!row) throw withCliHint(new NotFound(`There is no rollout ${id}.`), 'To see them all: holdfast-cloud rollout list');
  return row;
}

/** By id. */
export async function readTargets(sql: Sql, id: number): Promise<TargetRow[]> {
  const rows = await sql.query<TargetRow & Presence>(
    `select g.id as gateway, g.key, g.name, t.state, t.detail, t.payload as own, t.receipt, t.attempts, t.is_tolerated,
       t.changed_at, presence.*, (select holdfast.now()) as now
     from holdfast.rollout_targets t join holdfast.gateways g on g.key = t.gateway_key
     cross join lateral ${presenceSql('g')} presence where t.rollout_key = $1::bigint order by g.id`,
    [id],
  );
  return rows.map((row) => ({ ...row, is_online: linkStateOf(row) === 'online' }));
}

export function inState<T extends { state: string }>(targets: T[], ...states: TargetState[]): T[] {
  return targets.filter(({ state }) => (states as string[]).includes(state));
}

/** A change to how it sends makes a gateway connect again, maybe before the rollout has learnt that it took the change. */
function isJustOffered({ state, now, changed_at }: TargetRow): boolean {
  return state === 'offered' && Math.abs(now.getTime() - changed_at.getTime()) < JUST_OFFERED_MS;
}

function summaryOf({ payload: _, ...row }: RolloutRow, targets: TargetRow[]): Rollout {
  const counts = Object.fromEntries(TARGET_STATES.map((state) => [state, inState(targets, state).length])) as Rollout['counts'];
  const left = inState(targets, 'waiting', 'offered');
  const isMoving = counts.trying > 0 || left.some((target) => target.is_online || isJustOffered(target));
  const state = row.halted_at ? 'halted' : isMoving ? 'running' : left.length + counts.unheard > 0 ? 'waiting' : 'finished';
  return { ...row, state, counts, stage: stageAfter(row.stages.slice(0, -1), counts.succeeded) + 1 };
}

export async function rolloutDetail(sql: Sql, id: number): Promise<RolloutDetail> {
  const before = await readRollout(sql, id);
  const targets = await readTargets(sql, id);
  const row = await readRollout(sql, id);
  // A failure and its halt are stored together, and neither may be shown without the other.
  if (row.halt_reason !== before.halt_reason) return rolloutDetail(sql, id);
  return {
    ...summaryOf(row, targets),
    targets: TARGET_STATES.flatMap((state) => inState(targets, state)).map((target) => targetSchema.parse(target)),
  };
}

export interface RolloutFilter {
  kind?: string;
  gateway?: string;
}

/** Newest first. */
export async function listRollouts(sql: Sql, filter: RolloutFilter & Page): Promise<Paged<Rollout>> {
  const { where, values } = whereOf([
    ['kind = ?', filter.kind],
    ['key < ?::bigint', filter.cursor],
    [
      'key in (select rollout_key from holdfast.rollout_targets t join holdfast.gateways g on g.key = gateway_key where g.id = ?)',
      filter.gateway,
    ],
  ]);
  const rows = await sql.query<RolloutRow>(`${ROLLOUTS} where ${where} order by key desc limit ${filter.limit + 1}`, values);
  const { items, next } = pageOf(rows, filter, ({ id }) => id);
  const rollouts: Rollout[] = [];
  for (const row of items) rollouts.push(summaryOf(row, await readTargets(sql, row.id)));
  return { items: rollouts, next };
}
