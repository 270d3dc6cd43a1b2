// Applying a site template: fill and check it for every site, then save it and start its rollout.
import { InvalidFile, YamlFile } from '../../../shared/config/yaml-file.ts';
import { UsageError } from '../../../shared/errors.ts';
import { MAX_DOCUMENT_BYTES } from '../../../shared/site/check-document.ts';
import { customProfilesOf, isStorable } from '../../../shared/site/document-text.ts';
import { firstFew, firstLines } from '../../../shared/text/phrases.ts';
import type { Database, Sql } from '../../platform/db/database.ts';
import { withCliHint } from '../../platform/errors.ts';
import type { Labels } from '../../registry/gateway-labels.ts';
import { reviewDocument } from '../config/review.ts';
import { currentVersion, isPending } from '../config/versions.ts';
import { chooseTargets, type Planned, planOf } from '../rollouts/plan.ts';
import { startRollout } from '../rollouts/rollouts.ts';
import { inState } from '../rollouts/status.ts';
import type { SiteText } from './kind.ts';
import { fillTemplate, isGatewayFact, type ParsedTemplate, type Placeholder, parseTemplate } from './placeholders.ts';
import type { Applied, ApplyRequest, SiteReview } from './request.ts';
import { conflictAt, noteUse, obstacleAt, removedDevices } from './sites.ts';
import { type Content, findTemplate, requireRevision, type SiteTemplate, saveTemplate, storedTemplate } from './store.ts';
import { lookUp, mergeValues, readValues } from './values.ts';
import { problemLines } from './words.ts';

/** What the CLI adds, having files. */
export interface Files {
  /** What problems call each. */
  textName?: string;
  valuesName?: string;
  /** The text of a custom profile, if it is at hand. */
  readProfile?(reference: string): string | undefined;
}

type Gateway = Pick<Labels, 'name' | 'timezone'> & { id: string };

interface Draft {
  name: string;
  template: ParsedTemplate;
  content: Content;
  gateways: Map<string, Gateway>;
  warnings: string[];
}

const MAX_PROBLEMS_LISTED = 30;

async function draftOf(
  sql: Sql,
  name: string,
  base: SiteTemplate | undefined,
  request: ApplyRequest,
  files: Files,
): Promise<Draft> {
  const { textName = name, valuesName = 'values' } = files;
  const given = { text: request.text ?? base?.text ?? '', profiles: request.profiles ?? {} };
  if (Buffer.byteLength(JSON.stringify(given)) > MAX_DOCUMENT_BYTES)
    throw new UsageError(`${textName}: larger, with its profiles, than the limit of ${MAX_DOCUMENT_BYTES / 1024} KiB`);
  if (!isStorable(given) || given.text.includes('\uFFFD')) throw new UsageError(`${textName}: not UTF-8 text. Save it as UTF-8.`);
  const template = parseTemplate(textName, given.text);
  const rows = await sql.query<Gateway>('select id, name, timezone from holdfast.gateways');
  const gateways = new Map(rows.map((gateway) => [gateway.id, gateway]));
  const { given: values, warnings } =
    request.values_csv === undefined
      ? { given: [], warnings: [] }
      : readValues(valuesName, request.values_csv, template.placeholders, new Set(gateways.keys()));
  const content = {
    text: template.text,
    profiles: { ...base?.profiles, ...given.profiles },
    values: mergeValues(base?.values ?? [], values),
    tags: request.tags.length > 0 ? [...new Set(request.tags)].sort() : (base?.tags ?? []),
  };
  return { name, template, content, gateways, warnings };
}

function fillFor({ template, content, gateways }: Draft, id: string): { text: string; missing: Placeholder[] } {
  const values = content.values.find(({ gateway }) => gateway === id)?.values ?? {};
  const fact = (name: string): string | undefined =>
    gateways.get(id)?.[name.slice('gateway.'.length) as keyof Gateway] ?? undefined;
  return fillTemplate(template, (name) => (isGatewayFact(name) ? fact(name) : lookUp(values, name)));
}

/** A placeholder may name a profile, so they are known only once a site's values are in. */
function addProfiles({ content }: Draft, file: YamlFile, { readProfile }: Files): void {
  for (const reference of customProfilesOf(file)) {
    const text = readProfile?.(reference);
    if (text !== undefined) content.profiles[reference] = text;
  }
}

/** Also marks what becomes of `target`. */
async function reviewSite(sql: Sql, draft: Draft, target: Planned, force: boolean, files: Files): Promise<SiteReview> {
  const { gateway, key } = target;
  const { textName: file = draft.name } = files;
  const { text, missing } = fillFor(draft, gateway);
  const invalid = (problems: SiteReview['problems']): SiteReview => {
    Object.assign(target, { state: 'skipped', detail: `not valid there: line ${problems[0]?.line}: ${problems[0]?.message}` });
    return { gateway, problems, diff: '' };
  };
  if (missing.length > 0) return invalid(missing.map(({ name, line }) => ({ file, line, message: `no value for {{${name}}}` })));
  try {
    if (files.readProfile) addProfiles(draft, new YamlFile(file, text), files);
  } catch (error) {
    if (!(error instanceof InvalidFile)) throw error;
    return invalid(error.problems);
  }
  const current = await currentVersion(sql, key);
  const { problems, diff, changed, document } = await reviewDocument(sql, gateway, {
    text,
    name: file,
    profiles: draft.content.profiles,
  });
  if (problems.length > 0) return invalid(problems);
  const conflict = await conflictAt(sql, key, current, draft.name, text, document);
  const removed = removedDevices(current?.text ?? '', text);
  // One that is still on its way may be taken back, with the rollout that this one replaces.
  if (!changed && current && !isPending(current)) Object.assign(target, { state: 'unchanged', own: current.version });
  else if (conflict && !force) Object.assign(target, { state: 'skipped', detail: conflict });
  else {
    const notes = [conflict && `forced, although ${conflict}`, removed.length > 0 && `removes ${firstFew(removed, 5)}`];
    target.detail = notes.filter(Boolean).join('; ') || null;
    target.own = { text, overwrites: force ? (current?.version ?? null) : null } satisfies SiteText;
  }
  return { gateway, problems, diff };
}

function refusalOf(sites: SiteReview[], { skip_invalid }: ApplyRequest): string | null {
  const invalid = sites.filter(({ problems }) => problems.length > 0).length;
  if (invalid === 0 || (skip_invalid && invalid < sites.length)) return null;
  return `It is not valid at ${invalid} of ${sites.length} sites.`;
}

/** Nothing is saved on a dry run, nor when it throws. */
export async function applyTemplate(
  db: Database,
  name: string,
  request: ApplyRequest,
  actor: string,
  files: Files = {},
): Promise<Applied> {
  const newest = await storedTemplate(db, name);
  const basedOn = request.based_on ?? newest?.revision ?? 0;
  requireRevision(name, newest, basedOn);
  const base = request.revision || request.text === undefined ? await findTemplate(db, name, request.revision) : newest;
  const draft = await draftOf(db, name, base && { ...base, tags: newest?.tags ?? [] }, request, files);
  const chosen = request.gateways.length > 0 ? request : { ...request, tags: draft.content.tags };
  const targets = await chooseTargets(db, 'configure', chosen);
  const sites: SiteReview[] = [];
  for (const target of inState(targets, 'waiting')) {
    const obstacle = await obstacleAt(db, target.key);
    if (obstacle) Object.assign(target, { state: 'skipped', detail: obstacle });
    else sites.push(await reviewSite(db, draft, target, request.force, files));
  }
  const answer = { plan: planOf(targets, request), sites, warnings: draft.warnings, refusal: refusalOf(sites, request) };
  if (request.dry_run) return { ...answer, rollout: null };
  if (answer.refusal) {
    const lines = [...firstLines(problemLines(sites), MAX_PROBLEMS_LISTED), `${answer.refusal} Nothing was changed.`];
    throw withCliHint(new UsageError(lines.join('\n')), 'Mend it, or leave those out with --skip-invalid.');
  }
  const rollout = await db.transaction(async (tx) => {
    const payload = { name, revision: await saveTemplate(tx, name, draft.content, basedOn, actor) };
    for (const { state, key, own } of targets) if (state === 'unchanged') await noteUse(tx, key, own as number, payload);
    const subject = `template ${name}, revision ${payload.revision}`;
    return startRollout(tx, { kind: 'config', subject, payload, targets, request: chosen, actor });
  });
  return { ...answer, rollout };
}
