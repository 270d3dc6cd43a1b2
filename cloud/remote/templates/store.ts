// Site templates, and their revisions.
import * as z from 'zod';
import { canonicalJson } from '../../../shared/rules/hash.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Sql, Transaction } from '../../platform/db/database.ts';
import { Conflict, NotFound, withCliHint } from '../../platform/errors.ts';
import { lockRollouts } from '../rollouts/advance.ts';
import { siteValuesSchema } from './values.ts';

export const revisionSchema = z.object({
  name: z.string(),
  revision: z.int(),
  tags: z.array(z.string()).describe('Where it goes when it is applied without naming gateways'),
  created_by: z.string(),
  created_at: z.date(),
});
export type Revision = z.infer<typeof revisionSchema>;

export const siteTemplateSchema = revisionSchema.extend({
  text: z.string(),
  profiles: z.record(z.string(), z.string()).describe('The text of each custom profile'),
  values: siteValuesSchema,
});
export type SiteTemplate = z.infer<typeof siteTemplateSchema>;
export type Content = Pick<SiteTemplate, 'text' | 'profiles' | 'values' | 'tags'>;

const COLUMNS = Object.keys(revisionSchema.shape).join(', ');
const PARTS = ['text', 'profiles', 'values', 'tags'] as const;

/** The newest, unless a revision is given. */
export async function storedTemplate(sql: Sql, name: string, revision?: number): Promise<SiteTemplate | undefined> {
  const rows = await sql.query<SiteTemplate>(
    `select ${COLUMNS}, text, profiles, site_values as values from holdfast.site_templates
     where name = $1 and ($2::bigint is null or revision = $2) order by revision desc limit 1`,
    [name, revision ?? null],
  );
  return rows[0];
}

export async function findTemplate(sql: Sql, name: string, revision?: number): Promise<SiteTemplate> {
  const found = await storedTemplate(sql, name, revision);
  if (found) return found;
  if (revision && (await storedTemplate(sql, name))) throw new NotFound(`The site template ${name} has no revision ${revision}.`);
  throw withCliHint(new NotFound(`There is no site template ${name}.`), 'To see them all: holdfast-cloud site-template list');
}

export function listTemplates(sql: Sql): Promise<Revision[]> {
  return sql.query(`select distinct on (name) ${COLUMNS} from holdfast.site_templates order by name, revision desc`);
}

/** Newest first. */
export function listRevisions(sql: Sql, name: string): Promise<Revision[]> {
  return sql.query(`select ${COLUMNS} from holdfast.site_templates where name = $1 order by revision desc limit 100`, [name]);
}

/** `basedOn` is 0 for a template that is to be new. */
export function requireRevision(name: string, newest: SiteTemplate | undefined, basedOn: number): void {
  if (basedOn === (newest?.revision ?? 0)) return;
  if (!newest) throw new Conflict(`The site template ${name} has been removed meanwhile.`);
  if (basedOn === 0) throw new Conflict(`There is already a site template ${name}.`);
  throw new Conflict(
    `${newest.created_by} has changed the site template ${name} meanwhile. Start again from revision ${newest.revision}.`,
  );
}

/** Returns the revision that has this content, which is a new one only if something differs. */
export async function saveTemplate(
  tx: Transaction,
  name: string,
  content: Content,
  basedOn: number,
  actor: string,
): Promise<number> {
  await lockRollouts(tx);
  const newest = await storedTemplate(tx, name);
  requireRevision(name, newest, basedOn);
  const changed = PARTS.filter((part) => !newest || canonicalJson(newest[part]) !== canonicalJson(content[part]));
  if (changed.length === 0) return basedOn;
  const revision = basedOn + 1;
  await tx.query(
    `insert into holdfast.site_templates (name, revision, text, profiles, site_values, tags, created_by)
     values ($1, $2, $3, $4::text::jsonb, $5::text::jsonb, $6::text[], $7)`,
    [name, revision, content.text, JSON.stringify(content.profiles), JSON.stringify(content.values), content.tags, actor],
  );
  const detail = `site template, revision ${revision}${newest ? `: ${changed.join(', ')}` : ''}`;
  await recordChange(tx, actor, { kind: 'config', subject: name, action: newest ? 'changed' : 'added', detail });
  return revision;
}

/** Its gateways keep their configurations. */
export async function removeTemplate(tx: Transaction, name: string, actor: string): Promise<void> {
  await lockRollouts(tx);
  await findTemplate(tx, name);
  const [open] = await tx.query<{ key: number }>(
    `select r.key from holdfast.rollouts r join holdfast.rollout_targets t on t.rollout_key = r.key
     where r.kind = 'config' and r.payload ->> 'name' = $1 and r.halted_at is null and t.state in ('waiting', 'offered') limit 1`,
    [name],
  );
  if (open) throw new Conflict(`Rollout ${open.key} is still taking ${name} to gateways. Halt it first.`);
  await tx.query('delete from holdfast.site_templates where name = $1', [name]);
  await recordChange(tx, actor, { kind: 'config', subject: name, action: 'removed', detail: 'site template' });
}
