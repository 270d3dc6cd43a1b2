// What each gateway runs, and how its last update went.
import * as z from 'zod';
import { ENDINGS, type UpdateState, updateStateSchema } from '../../../shared/wire/releases.ts';
import type { Sql } from '../../platform/db/database.ts';
import { obstacleSql } from '../state.ts';

export const NOT_THE_DEB = 'it is not the .deb running under systemd';

export const gatewayBuildSchema = z.object({
  gateway: z.string(),
  version: z.string().nullable().describe("With the package's revision where it has one. Null until the gateway has said"),
  architecture: z.string().nullable(),
  obstacle: z.string().nullable().describe('Why it cannot be updated from here'),
  last_update: z
    .object({
      version: z.string(),
      state: z.enum(['offered', 'downloading', 'trying', ...ENDINGS]),
      detail: z.string().nullable(),
      changed_at: z.date(),
    })
    .nullable(),
});
export type GatewayBuild = z.infer<typeof gatewayBuildSchema>;

type LastUpdate = NonNullable<GatewayBuild['last_update']>;
type Row = Pick<GatewayBuild, 'gateway' | 'obstacle'> & { told: unknown; running: string | null } & (
    | LastUpdate
    | { state: null }
  );

/** Of all gateways in use, or of these. */
export async function gatewayBuilds(sql: Sql, keys: number[] | null = null): Promise<GatewayBuild[]> {
  // One that went back to 0.1.0 leaves its last state behind.
  const rows = await sql.query<Row>(
    `select g.id as gateway, case when g.capabilities ? 'calls' then g.remote_state -> 'update' end as told,
       g.health ->> 'version' as running, ${obstacleSql('update')} as obstacle, a.*
     from holdfast.gateways g left join lateral (
       select version, state, detail, changed_at from holdfast.release_attempts
       where gateway_key = g.key and state <> 'withdrawn' order by key desc limit 1) a on true
     where g.revoked_at is null and ($1::integer[] is null or g.key = any($1)) order by g.id`,
    [keys],
  );
  return rows.map(({ gateway, told, running, obstacle, ...last }) => {
    const build: UpdateState['build'] | undefined = updateStateSchema.safeParse(told).data?.build;
    return {
      gateway,
      version: build?.version ?? running,
      architecture: build?.architecture ?? null,
      obstacle: obstacle ?? (build === null ? NOT_THE_DEB : null),
      last_update: last.state === null ? null : last,
    };
  });
}
