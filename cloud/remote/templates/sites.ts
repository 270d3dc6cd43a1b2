// Which sites follow a template, and what a template would overwrite at one.
import * as z from 'zod';
import { YamlFile } from '../../../shared/config/yaml-file.ts';
import { UsageError } from '../../../shared/errors.ts';
import { canonicalJson } from '../../../shared/rules/hash.ts';
import type { SiteDocument } from '../../../shared/site/document.ts';
import { firstFew } from '../../../shared/text/phrases.ts';
import type { Sql, Transaction } from '../../platform/db/database.ts';
import { siteState } from '../config/overview.ts';
import { IS_PENDING, lastRun, type StoredVersion } from '../config/versions.ts';
import type { Revision } from './store.ts';

type Made = Pick<Revision, 'name' | 'revision'>;
type Use = Made & SiteDocument & { version: number };

/** A template always sets these. It leaves the others as they are, unless it has them. */
const SET_SECTIONS = ['buses', 'devices', 'rules'];

/** Null for one that this cloud cannot read. */
function sectionsOf(text: string): Record<string, unknown> | null {
  try {
    return new YamlFile('configuration', text).valueAt([]) as Record<string, unknown> | null;
  } catch (error) {
    if (error instanceof UsageError) return null;
    throw error;
  }
}

/** Comments and layout do not count. */
function agree(a: SiteDocument, b: SiteDocument, sections: string[]): boolean {
  const meaning = ({ text, profiles }: SiteDocument): string => {
    const all = sectionsOf(text);
    return canonicalJson([profiles, all ? sections.map((section) => all[section] ?? null) : text]);
  };
  return meaning(a) === meaning(b);
}

export function removedDevices(before: string, after: string): string[] {
  const [old = [], kept = []] = [before, after].map((text) => {
    const devices = sectionsOf(text)?.devices;
    return Array.isArray(devices) ? devices.map((device) => String(device?.name)) : [];
  });
  return old.filter((name) => !kept.includes(name));
}

/** The versions from templates that the site has run, or those that may yet run too. Newest first. */
function usesAt(sql: Sql, key: number, withPending: boolean): Promise<Use[]> {
  return sql.query(
    `select u.name, u.revision, version, v.text, v.profiles
     from holdfast.site_template_uses u join holdfast.config_versions v using (gateway_key, version)
     where gateway_key = $1 and (v.ran_at is not null or ($2 and ${IS_PENDING})) order by version desc limit 10`,
    [key, withPending],
  );
}

/** The name of the template that the site last took. */
export async function templateAt(sql: Sql, key: number): Promise<string | undefined> {
  return (await usesAt(sql, key, true))[0]?.name;
}

export async function noteUse(tx: Transaction, key: number, version: number, { name, revision }: Made): Promise<void> {
  await tx.query(
    `insert into holdfast.site_template_uses (gateway_key, version, name, revision) values ($1, $2, $3, $4)
     on conflict (gateway_key, version) do update set name = $3, revision = $4`,
    [key, version, name, revision],
  );
}

/** Why no template can go there now, even by force, or null. */
export async function obstacleAt(sql: Sql, key: number): Promise<string | null> {
  const { obstacle, edit_version } = await siteState(sql, key);
  return obstacle ?? (edit_version === null ? null : `an edit of its file (version ${edit_version}) must be settled first`);
}

function describeOrigin({ version, origin, author }: StoredVersion): string {
  return `version ${version}, ${origin === 'cloud' ? `by ${author}` : 'made at the site'}`;
}

/** What would be lost that no template made, in words, or null. `filled` is the template's text for this site. */
export async function conflictAt(
  sql: Sql,
  key: number,
  current: StoredVersion | null,
  name: string,
  filled: string,
  next: SiteDocument,
): Promise<string | null> {
  if (!current) return null;
  const sections = [...SET_SECTIONS, ...Object.keys(sectionsOf(filled) ?? {})];
  if (agree(current, next, sections)) return null;
  const uses = await usesAt(sql, key, true);
  if (uses[0] && uses[0].name !== name) return `it follows the template ${uses[0].name}`;
  if (uses.some((use) => agree(current, use, sections))) return null;
  if (uses[0]) return `it was changed after it took the template (${describeOrigin(current)})`;
  if (current.origin === 'edit') return `it was changed at the site (version ${current.version})`;
  const removed = removedDevices(current.text, next.text);
  return removed.length > 0 ? `it has devices that the template lacks: ${firstFew(removed, 5)}` : null;
}

export const templateSiteSchema = z.object({
  gateway: z.string(),
  revision: z.int().nullable().describe('The last that it ran'),
  state: z
    .enum(['changed', 'not_applied', 'behind', 'current'])
    .describe('changed: its configuration was changed afterwards. not_applied: it has a tag of the template, and has not run it'),
});
export type TemplateSite = z.infer<typeof templateSiteSchema>;

/** The gateways that last ran this template, or have one of its tags. Worst first. */
export async function listSites(sql: Sql, { name, revision, tags }: Revision): Promise<TemplateSite[]> {
  const gateways = await sql.query<{ id: string; key: number; isTagged: boolean }>(
    `select id, key, tags && $2::text[] as "isTagged" from holdfast.gateways where revoked_at is null
       and (tags && $2::text[] or key in (select gateway_key from holdfast.site_template_uses where name = $1)) order by id`,
    [name, tags],
  );
  const sites: TemplateSite[] = [];
  for (const { id: gateway, key, isTagged } of gateways) {
    const uses = await usesAt(sql, key, false);
    if (uses[0]?.name !== name) {
      if (isTagged) sites.push({ gateway, revision: null, state: 'not_applied' });
      continue;
    }
    const ran = (await lastRun(sql, key)) ?? uses[0];
    const use = uses.find((one) => one.name === name && (one.version === ran.version || agree(one, ran, SET_SECTIONS)));
    const state = !use ? 'changed' : use.revision === revision ? 'current' : 'behind';
    sites.push({ gateway, revision: (use ?? uses[0]).revision, state });
  }
  return templateSiteSchema.shape.state.options.flatMap((state) => sites.filter((site) => site.state === state));
}
