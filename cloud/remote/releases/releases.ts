// The releases that the cloud holds.
import * as z from 'zod';
import { UsageError } from '../../../shared/errors.ts';
import { type Manifest, parseManifest } from '../../../shared/release/manifest.ts';
import { fingerprintOf, publicKeyIn, type SignedManifest } from '../../../shared/release/signature.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Database, Sql, Transaction } from '../../platform/db/database.ts';
import { Conflict, NotFound, withCliHint } from '../../platform/errors.ts';
import { lockRollouts } from '../rollouts/advance.ts';
import { ReleaseFile } from './release-file.ts';
import { describeKeys } from './words.ts';

export const releaseSchema = z.object({
  version: z.string(),
  architecture: z.string(),
  bytes: z.number().describe('All of it, packed. A gateway fetches only the files that it lacks'),
  signed_by: z.string().describe("The key's fingerprint, as `holdfast update status` shows those that a gateway trusts"),
  downgrade_from: z.array(z.string()).describe('The newer versions that it may replace'),
  trial_seconds: z.number(),
  trusts: z.array(z.string()).describe('The fingerprints of the keys that a gateway trusts too, once it has confirmed it'),
  distrusts: z.array(z.string()).describe('Those of the keys that it then no longer trusts'),
  is_rolling: z.boolean().describe('Whether it has a rollout that can be halted'),
  added_by: z.string(),
  added_at: z.date(),
});
export type Release = z.infer<typeof releaseSchema>;

type Row = Pick<Release, 'version' | 'architecture' | 'bytes' | 'is_rolling' | 'added_by' | 'added_at'> & { manifest: string };

/** SQL for the keys of a version's rollouts that are under way. */
export const rolloutsOfSql = (version: string): string =>
  `select r.key from holdfast.rollouts r where r.kind = 'release' and r.payload ->> 'version' = ${version} and r.halted_at is null
     and exists (select from holdfast.rollout_targets where rollout_key = r.key and state in ('waiting', 'offered', 'trying'))`;

const COLUMNS = `version, architecture, bytes, added_by, added_at, manifest, exists (${rolloutsOfSql('releases.version')}) as is_rolling`;

function fingerprintIn(pem: string): string {
  const key = publicKeyIn(pem);
  return key ? fingerprintOf(key) : 'unknown';
}

export function termsOf({ key, downgrade_from, trial_seconds, trust, distrust }: Manifest): Omit<Release, keyof Row> {
  return { signed_by: fingerprintIn(key), downgrade_from, trial_seconds, trusts: trust.map(fingerprintIn), distrusts: distrust };
}

const releaseOf = ({ manifest, ...row }: Row): Release => ({ ...row, ...termsOf(parseManifest(manifest)) });

/** The last added first. */
export async function listReleases(sql: Sql): Promise<Release[]> {
  const rows = await sql.query<Row>(`select ${COLUMNS} from holdfast.releases where bytes is not null order by key desc`);
  return rows.map(releaseOf);
}

export function missingRelease(version: string): NotFound {
  return withCliHint(new NotFound(`There is no release ${version}.`), 'To see them all: holdfast-cloud release list');
}

/** The same files may be added again under a new signature. Other files under one version would make the fleet's versions untrue. */
async function keyToReplace(sql: Sql, { version, architecture, list }: Manifest): Promise<number | undefined> {
  const [held] = await sql.query<{ key: number; manifest: string }>(
    'select key, manifest from holdfast.releases where version = $1 and architecture = $2 and bytes is not null',
    [version, architecture],
  );
  if (held && parseManifest(held.manifest).list.sha256 !== list.sha256)
    throw new Conflict(
      `There is a release ${version} for ${architecture} with other files. Build this with a higher --revision.`,
    );
  return held?.key;
}

async function publish(tx: Transaction, draft: number, signed: SignedManifest, bytes: number, actor: string): Promise<Release> {
  const manifest = parseManifest(signed.manifest);
  await tx.query("select pg_advisory_xact_lock(hashtext('releases'))");
  const replaced = await keyToReplace(tx, manifest);
  const [row] = await tx.query<Row>(
    `update holdfast.releases set manifest = $2, signature = $3, bytes = $4, added_by = $5, added_at = holdfast.now()
     where key = $1 returning ${COLUMNS}`,
    [replaced ?? draft, signed.manifest, signed.signature, bytes, actor],
  );
  if (!row) throw new Conflict('The release was removed while it was being added. Add it again.');
  const downgrade = manifest.downgrade_from.length > 0 ? `; may replace ${manifest.downgrade_from.join(', ')}` : '';
  const detail = `for ${manifest.architecture}; signed by ${describeKeys(termsOf(manifest))}${downgrade}`;
  await recordChange(tx, actor, { kind: 'release', subject: manifest.version, action: replaced ? 'replaced' : 'added', detail });
  return releaseOf(row);
}

/** A slow upload holds no transaction open: the release is a draft until all of it has been checked. */
async function store(db: Database, file: ReleaseFile, actor: string): Promise<Release> {
  const { signed, manifest } = await file.head();
  await keyToReplace(db, manifest);
  await db.query("delete from holdfast.releases where bytes is null and added_at < holdfast.now() - interval '1 day'");
  const [{ key }] = (await db.query(
    'insert into holdfast.releases (version, architecture, manifest, signature, added_by) values ($1, $2, $3, $4, $5) returning key',
    [manifest.version, manifest.architecture, signed.manifest, signed.signature, actor],
  )) as [{ key: number }];
  try {
    let bytes = 0;
    for await (const { part, start, data } of file.pieces(manifest)) {
      await db.query('insert into holdfast.release_pieces values ($1, $2, $3, $4)', [key, part, start, data]);
      bytes += data.length;
    }
    return await db.transaction((tx) => publish(tx, key, signed, bytes, actor));
  } finally {
    await db.query('delete from holdfast.releases where key = $1 and bytes is null', [key]);
  }
}

export function addRelease(db: Database, source: AsyncIterable<Uint8Array>, actor: string): Promise<Release> {
  return store(db, new ReleaseFile(source), actor).catch((error) => {
    throw error instanceof UsageError ? new UsageError(`The release file is refused: ${error.message}.`) : error;
  });
}

/** For every architecture. Gateways that run it keep it. */
export function removeRelease(db: Database, version: string, actor: string): Promise<void> {
  return db.transaction(async (tx) => {
    await lockRollouts(tx);
    if ((await tx.query(rolloutsOfSql('$1'), [version])).length > 0)
      throw withCliHint(new Conflict(`Release ${version} is being rolled out.`), `First: holdfast-cloud release halt ${version}`);
    const removed = await tx.query('delete from holdfast.releases where version = $1 and bytes is not null returning key', [
      version,
    ]);
    if (removed.length === 0) throw missingRelease(version);
    await recordChange(tx, actor, { kind: 'release', subject: version, action: 'removed' });
  });
}
