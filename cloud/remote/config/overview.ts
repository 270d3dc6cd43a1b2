// Where a gateway's configuration stands, for the CLI, the API and the console.
import * as z from 'zod';
import { documentSchema } from '../../../shared/site/document.ts';
import { diffDocuments } from '../../../shared/site/document-text.ts';
import type { Sql } from '../../platform/db/database.ts';
import { obstacleSql } from '../state.ts';
import { currentVersion, findVersion, NO_DOCUMENT, newestVersion, versionSchema } from './versions.ts';

export const wholeVersionSchema = versionSchema.extend(documentSchema.shape);
export const comparedVersionSchema = wholeVersionSchema.extend({
  against: z.int().nullable(),
  diff: z.string().describe('From the version `against`, in unified format'),
});

export const overviewSchema = z.object({
  current: wholeVersionSchema.nullable().describe('The version that is on its way to the gateway, or else the last that it ran'),
  running_version: z.int().nullable().describe('As the gateway last said'),
  failed: versionSchema.nullable().describe('The last version that was set, if it failed and none has run since'),
  edit_version: z.int().nullable().describe("An edit of the gateway's file that is not in force: a conflict to settle"),
  obstacle: z.string().nullable().describe('Why the gateway cannot be configured from here'),
  may_change_writes: z.boolean().describe("Whether the gateway's file has `remote.commands`"),
});
export type Overview = z.infer<typeof overviewSchema>;

export type SiteState = Pick<Overview, 'edit_version' | 'obstacle'> & { commands: boolean | null };

/** `commands` is null until the gateway has said. */
export async function siteState(sql: Sql, key: number): Promise<SiteState> {
  const [row] = await sql.query<SiteState>(
    `select coalesce(${obstacleSql('configure')}, s.problem) as obstacle, s.edit_version,
       g.remote_state #> '{allows,commands}' = 'true' as commands
     from holdfast.gateways g left join holdfast.config_sites s on s.gateway_key = g.key where g.key = $1`,
    [key],
  );
  return row as SiteState;
}

export async function configOverview(sql: Sql, key: number): Promise<Overview> {
  const { commands, ...site } = await siteState(sql, key);
  const running = await newestVersion(sql, key, `state = 'running'`);
  const last = await newestVersion(sql, key, `origin = 'cloud'`);
  const hasFailed = last && ['refused', 'went_back', 'conflict'].includes(last.state);
  const failed = hasFailed && !(running?.ran_at && running.ran_at > last.changed_at) ? last : null;
  const current = await currentVersion(sql, key);
  return overviewSchema.parse({
    ...site,
    current,
    failed,
    running_version: running?.version ?? null,
    may_change_writes: !!commands,
  });
}

/** Against the version that it was made from, unless another is named. An edit that is not in force: against the current one. */
export async function compareVersion(
  sql: Sql,
  key: number,
  version: number,
  against?: number,
): Promise<z.infer<typeof comparedVersionSchema>> {
  const found = await findVersion(sql, key, version);
  const named = against ?? found.based_on;
  const isLooseEdit = found.origin === 'edit' && named === null;
  const base = named ? await findVersion(sql, key, named) : isLooseEdit ? await currentVersion(sql, key) : null;
  return comparedVersionSchema.parse({
    ...found,
    against: base?.version ?? null,
    diff: diffDocuments(base ?? NO_DOCUMENT, found),
  });
}
