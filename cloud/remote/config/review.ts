// What setting a document on a gateway would do, and what stands in its way. Nothing is changed.
import { isMap, parseDocument, stringify } from 'yaml';
import * as z from 'zod';
import { budgetNotesOf } from '../../../shared/budget/advice.ts';
import { InvalidFile, type Problem, YamlFile } from '../../../shared/config/yaml-file.ts';
import { UsageError } from '../../../shared/errors.ts';
import { canonicalJson } from '../../../shared/rules/hash.ts';
import { type CheckContext, checkDocument, serialPortsOf } from '../../../shared/site/check-document.ts';
import { filesOf, readDocument, type SiteDocument } from '../../../shared/site/document.ts';
import { customProfilesOf, diffDocuments, isStorable } from '../../../shared/site/document-text.ts';
import type { RuledSite } from '../../../shared/site/rules.ts';
import type { Sql } from '../../platform/db/database.ts';
import { gatewayKeyOf } from '../../platform/lookup.ts';
import { siteState } from './overview.ts';
import { currentVersion, isPending, NO_DOCUMENT, newestVersion, type StoredVersion } from './versions.ts';

export interface Proposal {
  text: string;
  /** One that the text names and that is not here is taken from the current version. */
  profiles?: Record<string, string>;
  /** What problems call the text, such as its file's name. */
  name?: string;
  /** The version that its author had before them. */
  basedOn?: number;
  /** Otherwise `outbox` and `cloud` stay as they are, where the text does not have them. */
  isWhole?: boolean;
}

export const reviewSchema = z.object({
  problems: z.array(z.object({ file: z.string(), line: z.int(), message: z.string() })),
  obstacle: z.string().nullable().describe('Why the gateway cannot be configured from here'),
  conflict: z.string().nullable().describe('What it would overwrite that its author has not seen. `force` overrides it'),
  writes: z.array(z.string()).describe('Its changes that need `remote.commands`'),
  budget_notes: z.array(z.string()).describe('Whether it fits its `data_budget`, and which settings would'),
  changed: z.boolean(),
  diff: z.string().describe('From the current version, in unified format'),
  current_version: z.int().nullable(),
});

export type Review = z.infer<typeof reviewSchema> & { key: number; document: SiteDocument };

/** The cloud does not look at its own disk for a gateway's ports. */
const AS_WRITTEN: CheckContext['ports'] = { portPath: (written) => written, realPath: (path) => path };
const KEPT_SECTIONS = ['outbox', 'cloud'];

/** Null for one that this cloud cannot read, as from a newer gateway. The gateway then checks alone. */
export function siteOf(document: SiteDocument | null, id: string): RuledSite | null {
  if (!document) return { buses: [], devices: [], rules: [] };
  try {
    const file = new YamlFile(id, document.text);
    const site = readDocument(file, id, filesOf(document, AS_WRITTEN));
    return file.problems.length > 0 ? null : site;
  } catch (error) {
    if (error instanceof UsageError) return null;
    throw error;
  }
}

/** Leaving out `cloud` must not lift a site's data budget. They go at the end, so that the text's lines keep their numbers. */
function withKeptSections(text: string, file: YamlFile, current: SiteDocument): string {
  const former = new YamlFile('current', current.text);
  const kept = KEPT_SECTIONS.filter((key) => file.valueAt([key]) === undefined && former.valueAt([key]));
  if (kept.length === 0) return text;
  const document = parseDocument(text, { schema: 'failsafe', uniqueKeys: false });
  if (!isMap(document.contents)) return text;
  const lines = kept.map((key) => `${key}: ${stringify(former.valueAt([key]), { collectionStyle: 'flow', lineWidth: 0 })}`);
  const appended = `${text.trimEnd()}\n${lines.join('')}`;
  if (!document.contents.flow && parseDocument(appended, { uniqueKeys: false }).errors.length === 0) return appended;
  for (const key of kept) document.set(key, parseDocument(lines.join(''), { schema: 'failsafe' }).get(key));
  return document.toString({ lineWidth: 0 });
}

function completed({ text: given, profiles = {}, name = '', isWhole }: Proposal, current: SiteDocument | null): SiteDocument {
  const text = given.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const file = new YamlFile(name, text);
  const available = { ...current?.profiles, ...profiles };
  const used = Object.entries(available).filter(([reference]) => customProfilesOf(file).has(reference));
  return { text: current && !isWhole ? withKeptSections(text, file, current) : text, profiles: Object.fromEntries(used) };
}

function conflictOf(current: StoredVersion | null, basedOn: number | undefined): string | null {
  if (!current || basedOn === current.version) return null;
  if (current.origin === 'edit') return `the configuration was changed at the site, which is version ${current.version}`;
  if (basedOn === undefined) return null;
  return `it is based on version ${basedOn}, and the current one is ${current.version}${current.author ? `, by ${current.author}` : ''}`;
}

async function contextOf(sql: Sql, key: number, id: string): Promise<Omit<CheckContext, 'name' | 'mayChangeWrites'>> {
  const running = siteOf(await newestVersion(sql, key, `state = 'running'`), id);
  const own = siteOf(await newestVersion(sql, key, `origin <> 'cloud'`), id);
  const knownPorts = running && own && [...serialPortsOf(running), ...serialPortsOf(own)];
  return { gatewayId: id, ports: AS_WRITTEN, knownPorts, running };
}

/** Throws only NotFound. */
export async function reviewDocument(sql: Sql, id: string, proposal: Proposal): Promise<Review> {
  const key = await gatewayKeyOf(sql, id);
  const { name = 'configuration', basedOn } = proposal;
  const current = await currentVersion(sql, key);
  const { obstacle, commands, edit_version } = await siteState(sql, key);
  const context = { ...(await contextOf(sql, key, id)), name, mayChangeWrites: commands !== false };
  let document: SiteDocument = { text: proposal.text, profiles: proposal.profiles ?? {} };
  let problems: Problem[] = [];
  let writes: string[] = [];
  let budget_notes: string[] = [];
  try {
    if (!isStorable(document)) throw new UsageError('not UTF-8 text. Save it as UTF-8.');
    document = completed({ ...proposal, name }, current);
    const checked = await checkDocument(document, context);
    writes = checked.writes;
    budget_notes = budgetNotesOf(id, checked.site);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    const message = error.message.replace(`${name}: `, '');
    problems = error instanceof InvalidFile ? error.problems : [{ file: name, line: 1, message }];
  }
  const { text, profiles } = current ?? NO_DOCUMENT;
  const isSame = canonicalJson({ text, profiles }) === canonicalJson(document);
  // Setting it again is how a conflict is settled, and how a replacement is given what it has not taken.
  const isSettled = current !== null && (isPending(current) || (current.state === 'running' && edit_version === null));
  const edit =
    edit_version !== null && basedOn !== edit_version && `the gateway's file has an edit, which is version ${edit_version}`;
  return {
    ...{ key, document, problems, obstacle, writes, budget_notes },
    conflict: edit || (isSame || basedOn === edit_version ? null : conflictOf(current, basedOn)),
    changed: !isSame || !isSettled,
    diff: diffDocuments({ text, profiles }, document),
    current_version: current?.version ?? null,
  };
}
