// Brings a gateway's versions into line with what it says it runs, and finds what it should be given next.
import type { SiteDocument } from '../../../shared/site/document.ts';
import { packDocument, type Sync, type SyncReply, unpackDocument } from '../../../shared/wire/config.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Transaction } from '../../platform/db/database.ts';
import type { Caller } from '../calls.ts';
import { IS_PENDING, insertVersion, isPending, lastRun, lockSite, moveVersions, newestVersion } from './versions.ts';

interface Site {
  isLate: boolean;
  lacks: string | null;
  edit_hash: string | null;
  edit_version: number | null;
  upload_hash: string | null;
  upload: Buffer;
}

interface Context {
  tx: Transaction;
  caller: Caller;
  site: Site;
  report: Sync;
}

/** The actor of what a gateway does by itself. */
const actorOf = ({ id }: Caller): string => `gateway:${id}`;

function noteChange({ tx, caller }: Context, action: string, detail: string): Promise<void> {
  return recordChange(tx, actorOf(caller), { kind: 'config', subject: caller.id, action, detail });
}

async function textOf({ tx, caller, site }: Context, hash: string): Promise<SiteDocument | null> {
  if (site.upload_hash === hash) return unpackDocument(Buffer.from(site.upload));
  return newestVersion(tx, caller.key, 'hash = $2', [hash]);
}

/** What was set without knowing of a change at the site must not overwrite it. */
async function haltPending({ tx, caller }: Context, reason: string, condition = 'true'): Promise<void> {
  await moveVersions(tx, caller.key, ['conflict', reason], `${IS_PENDING} and ${condition}`);
}

async function retireRunning({ tx, caller }: Context, reason: string | null = null): Promise<void> {
  await moveVersions(tx, caller.key, ['superseded', reason], `state = 'running'`);
}

async function noteFailure(context: Context): Promise<void> {
  const { tx, caller, report } = context;
  if (report.outcome?.state !== 'refused' && report.outcome?.state !== 'went_back') return;
  const { uid, state, reason } = report.outcome;
  const [version] = await moveVersions(tx, caller.key, [state, reason], `uid = $4 and ${IS_PENDING}`, [uid]);
  if (version) await noteChange(context, state === 'refused' ? 'refused' : 'went back', `version ${version}: ${reason}`);
}

/** Whether it runs a version that this database has. */
async function noteKnownVersion(context: Context): Promise<boolean> {
  const { tx, caller, report, site } = context;
  const { uid, hash, outcome } = report;
  // A version that says the same as the file is run as the file, with no uid.
  const asFile = `hash = $2 and (state in ('trying', 'running') or (state = 'waiting' and uid = $3) or version = $4)`;
  const known = uid
    ? await newestVersion(tx, caller.key, 'uid = $2', [uid])
    : await newestVersion(tx, caller.key, asFile, [hash, outcome?.state === 'running' ? outcome.uid : null, site.edit_version]);
  if (!known || known.state === 'running') return known !== null;
  const { version } = known;
  await retireRunning(context);
  await moveVersions(tx, caller.key, ['running', outcome?.uid === known.uid ? outcome.reason : null], 'version = $4', [version]);
  await tx.query('update holdfast.config_versions set hash = $3 where gateway_key = $1 and version = $2', [
    caller.key,
    version,
    hash,
  ]);
  if (!isPending(known)) await haltPending(context, `the gateway has changed to version ${version} meanwhile`);
  await noteChange(context, 'applied', `version ${version}`);
  return true;
}

/** A replacement gets what the site last ran, unless it has already turned that down. */
async function restore(context: Context, lacks: string): Promise<boolean> {
  const { tx, caller, report } = context;
  const former = await lastRun(tx, caller.key);
  if (!former) return false;
  await retireRunning(context, lacks);
  const hasFailed = report.outcome?.state === 'refused' || report.outcome?.state === 'went_back';
  if (hasFailed || (await newestVersion(tx, caller.key, IS_PENDING))) return true;
  const note = `version ${former.version} again, because ${lacks}`;
  const given = { document: former, hash: former.hash, author: actorOf(caller), note, based_on: former.version };
  const { version } = await insertVersion(tx, caller.key, { ...given, origin: 'cloud', state: 'waiting' });
  await noteChange(context, 'restored', `version ${version}: ${note}`);
  return true;
}

/** False while its text is lacking. */
async function noteUnknownVersion(context: Context): Promise<boolean> {
  const { tx, caller, report, site } = context;
  const { hash, uid, lacks } = report;
  const document = await textOf(context, hash);
  if (!document) return false;
  const former = await lastRun(tx, caller.key);
  // A gateway's first devices are no edit of anything that was seen here.
  const origin = !former || (site.lacks && former.origin === 'found' && former.state === 'running') ? 'found' : 'edit';
  const note = uid && 'set by another cloud, or since the backup that this one was restored from';
  await retireRunning(context);
  const given = { document, hash, uid, note, based_on: former?.version };
  const { version } = await insertVersion(tx, caller.key, { ...given, origin, state: 'running' });
  if (origin === 'edit') await noteChange(context, 'changed at the site', `version ${version}`);
  const reason = `the gateway runs a configuration that its author had not seen, which is version ${version}`;
  if (!lacks) await haltPending(context, reason, origin === 'found' ? 'not is_forced' : 'true');
  return true;
}

/** An edit of the file that is not in force. False while its text is lacking. */
async function noteEdit(context: Context): Promise<boolean> {
  const { tx, caller, report, site } = context;
  const { edit } = report;
  if (edit === site.edit_hash) return true;
  const document = edit ? await textOf(context, edit) : null;
  if (edit && !document) return false;
  await moveVersions(tx, caller.key, ['superseded', 'it was never in force'], `origin = 'edit' and state = 'conflict'`);
  let version: number | null = null;
  if (edit && document) {
    const reason = "an edit of the gateway's file, which is not in force";
    ({ version } = await insertVersion(tx, caller.key, { document, hash: edit, reason, origin: 'edit', state: 'conflict' }));
    await haltPending(context, `the gateway's file has an edit that its author had not seen, which is version ${version}`);
    await noteChange(context, 'changed at the site', `version ${version}, which is not in force`);
  }
  await tx.query('update holdfast.config_sites set edit_hash = $2, edit_version = $3 where gateway_key = $1', [
    caller.key,
    edit,
    version,
  ]);
  return true;
}

/** Returns the hash whose text it needs first, if any. */
async function follow(context: Context): Promise<string | null> {
  const { hash, edit, lacks } = context.report;
  await noteFailure(context);
  const isFollowed =
    (await noteKnownVersion(context)) ||
    (lacks !== null && (await restore(context, lacks))) ||
    (await noteUnknownVersion(context));
  if (!isFollowed) return hash;
  return (await noteEdit(context)) ? null : edit;
}

async function nextOffer({ tx, caller }: Context): Promise<SyncReply['offer']> {
  const next = await newestVersion(tx, caller.key, IS_PENDING);
  if (!next) return undefined;
  const { uid, version } = next;
  const reason = `version ${version} was set before the gateway confirmed it`;
  await moveVersions(tx, caller.key, ['superseded', reason], `${IS_PENDING} and version < $4`, [version]);
  return { uid, version, bytes: packDocument(next).length };
}

export async function receiveReport(tx: Transaction, caller: Caller, report: Sync): Promise<SyncReply> {
  const { key, epochKey } = caller;
  await lockSite(tx, key);
  const [site] = await tx.query<Site>(
    `select (epoch_key, seq) > ($2::integer, $3::integer) as "isLate", lacks, edit_hash, edit_version, upload,
       case when length(upload) = upload_bytes then upload_hash end as upload_hash
     from holdfast.config_sites where gateway_key = $1`,
    [key, epochKey, report.seq],
  );
  if (!site || site.isLate) return {};
  await tx.query('update holdfast.config_sites set epoch_key = $2, seq = $3 where gateway_key = $1', [key, epochKey, report.seq]);
  const context = { tx, caller, site, report };
  const wants = await follow(context);
  if (wants && !report.withheld) return { wants };
  const problem = wants && `the cloud has no copy of its configuration: ${report.withheld}`;
  if (problem) await moveVersions(tx, key, ['refused', problem], IS_PENDING);
  await tx.query(
    `update holdfast.config_sites set digest = $2, lacks = $3, problem = $4, upload_hash = null, upload = '' where gateway_key = $1`,
    [key, report.digest, report.lacks, problem],
  );
  const running = await newestVersion(tx, key, `state = 'running'`);
  return { running: running?.version, offer: await nextOffer(context) };
}
