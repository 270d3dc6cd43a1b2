// Which gateways a rollout would go to. A dry run shows this, and a real one stores it.
import * as z from 'zod';
import { UsageError } from '../../../shared/errors.ts';
import { gatewayIdSchema } from '../../../shared/ids.ts';
import type { Permission } from '../../../shared/site/permissions.ts';
import type { Sql } from '../../platform/db/database.ts';
import { linkStateOf, type Presence, presenceSql } from '../../platform/link-state.ts';
import { gatewayKeyOf } from '../../platform/lookup.ts';
import { tagsSchema } from '../../platform/tags.ts';
import { obstacleSql } from '../state.ts';
import { type Pace, paceSchema, stageEnds } from './stages.ts';

/** Spread its shape into the body of a route that starts a rollout. */
export const rolloutRequestSchema = paceSchema.extend({
  tags: tagsSchema.default([]).describe('The gateways that have any of these'),
  gateways: z.array(gatewayIdSchema).max(10_000).default([]).describe('And these'),
  dry_run: z.boolean().default(false),
});
export type RolloutRequest = z.infer<typeof rolloutRequestSchema>;

const plannedSchema = z.object({
  gateway: z.string(),
  state: z.enum(['waiting', 'unchanged', 'skipped']).describe('waiting: it will get the change'),
  detail: z.string().nullable(),
  is_online: z.boolean(),
});

export const planSchema = z.object({
  stages: z.array(z.number()).describe('How many gateways have it by the end of each stage'),
  max_failures: z.number(),
  targets: z.array(plannedSchema),
});
export type Plan = z.infer<typeof planSchema>;

export interface Planned extends z.infer<typeof plannedSchema> {
  key: number;
  own?: unknown;
}

/** By id. Those that cannot take part come back `skipped`; the caller may mark more of them, or as `unchanged`. */
export async function chooseTargets(
  sql: Sql,
  permission: Permission,
  { tags, gateways }: Pick<RolloutRequest, 'tags' | 'gateways'>,
): Promise<Planned[]> {
  if (tags.length + gateways.length === 0) throw new UsageError('Name the gateways, by a tag or by their ids.');
  const rows = await sql.query<Presence & { id: string; key: number; tags: string[]; obstacle: string | null }>(
    `select g.id, g.key, g.tags, ${obstacleSql(permission)} as obstacle, presence.*, holdfast.now() as now
     from holdfast.gateways g cross join lateral ${presenceSql('g')} presence
     where g.tags && $1::text[] or g.id = any($2::text[]) order by g.id`,
    [tags, gateways],
  );
  const found = new Set(rows.map(({ id }) => id));
  for (const id of gateways) if (!found.has(id)) await gatewayKeyOf(sql, id);
  const unused = tags.find((tag) => !rows.some((row) => row.tags.includes(tag)));
  if (unused) throw new UsageError(`No gateway has the tag ${unused}.`);
  return rows.map((row) => ({
    gateway: row.id,
    key: row.key,
    state: row.obstacle ? 'skipped' : 'waiting',
    detail: row.obstacle,
    is_online: linkStateOf(row) === 'online',
  }));
}

export function planOf(targets: Planned[], { stages, max_failures }: Pace): Plan {
  const count = targets.filter(({ state }) => state === 'waiting').length;
  return {
    stages: count > 0 ? [...stageEnds(stages, count), count] : [],
    max_failures,
    targets: targets.map(({ gateway, state, detail, is_online }) => ({ gateway, state, detail, is_online })),
  };
}
