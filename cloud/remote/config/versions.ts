// The versions of each gateway's site configuration, and what became of them.
import * as z from 'zod';
import { plainText } from '../../../shared/records/layout.ts';
import type { SiteDocument } from '../../../shared/site/document.ts';
import type { Sql, Transaction } from '../../platform/db/database.ts';
import { NotFound } from '../../platform/errors.ts';
import { type Page, type Paged, pageOf } from '../../platform/paging.ts';

export const VERSION_STATES = ['waiting', 'trying', 'running', 'refused', 'went_back', 'conflict', 'superseded'] as const;
export type VersionState = (typeof VERSION_STATES)[number];

export const noteSchema = plainText(200);
export const NO_DOCUMENT: SiteDocument = { text: '', profiles: {} };

export const versionSchema = z.object({
  version: z.int(),
  state: z.enum(VERSION_STATES),
  reason: z.string().nullable().describe('Why it is in that state'),
  origin: z.enum(['cloud', 'found', 'edit']).describe('Set here; first reported by the gateway; or changed at the site later'),
  author: z.string().nullable().describe('Null unless it was set here'),
  note: z.string().nullable(),
  based_on: z.int().nullable(),
  created_at: z.date(),
  changed_at: z.date(),
  ran_at: z.date().nullable().describe('When the gateway confirmed it. Null if it never has'),
});

export type Version = z.infer<typeof versionSchema>;
export type StoredVersion = Version & SiteDocument & { uid: string; hash: string };

export interface NewVersion
  extends Pick<Version, 'origin' | 'state'>,
    Partial<Pick<Version, 'author' | 'note' | 'based_on' | 'reason'>> {
  document: SiteDocument;
  hash: string;
  /** One that the gateway knows it by already. */
  uid?: string | null;
  isForced?: boolean;
}

const COLUMNS = Object.keys(versionSchema.shape).join(', ');
export const IS_PENDING = `state in ('waiting', 'trying')`;

export const isPending = ({ state }: Pick<Version, 'state'>): boolean => state === 'waiting' || state === 'trying';
export const documentOf = ({ text, profiles }: SiteDocument): SiteDocument => ({ text, profiles });

/** The newest version for which the SQL `condition` holds. Its values start at $2. */
export async function newestVersion(
  sql: Sql,
  key: number,
  condition: string,
  values: unknown[] = [],
): Promise<StoredVersion | null> {
  const [row] = await sql.query<StoredVersion>(
    `select ${COLUMNS}, text, profiles, uid, hash from holdfast.config_versions where gateway_key = $1 and (${condition})
     order by version desc limit 1`,
    [key, ...values],
  );
  return row ?? null;
}

/** What an edit starts from: the version that is on its way to the gateway, or else the last that the site ran. */
export function currentVersion(sql: Sql, key: number): Promise<StoredVersion | null> {
  return newestVersion(sql, key, `${IS_PENDING} or state = 'running'`).then((found) => found ?? lastRun(sql, key));
}

/** Also while a replacement has not taken it over. */
export function lastRun(sql: Sql, key: number): Promise<StoredVersion | null> {
  return newestVersion(sql, key, 'ran_at = (select max(ran_at) from holdfast.config_versions where gateway_key = $1)');
}

/** With its outcome: `state`, `reason`, and `ran_at`, which stays when a later version supersedes it. */
export async function findVersion(sql: Sql, key: number, version: number): Promise<StoredVersion> {
  const found = await newestVersion(sql, key, 'version = $2::bigint', [version]);
  if (!found) throw new NotFound(`This gateway has no configuration version ${version}.`);
  return found;
}

export async function listVersions(sql: Sql, key: number, page: Page): Promise<Paged<Version>> {
  const rows = await sql.query<Version>(
    `select ${COLUMNS} from holdfast.config_versions where gateway_key = $1 and ($2::bigint is null or version < $2)
     order by version desc limit $3`,
    [key, page.cursor ?? null, page.limit + 1],
  );
  return pageOf(rows, page, ({ version }) => version);
}

/** Comes before any change of the gateway's versions. */
export async function lockSite(tx: Transaction, key: number): Promise<void> {
  await tx.query('insert into holdfast.config_sites (gateway_key) values ($1) on conflict do nothing', [key]);
  await tx.query('select from holdfast.config_sites where gateway_key = $1 for update', [key]);
}

/** Moves the versions for which the SQL `condition` holds, and returns their numbers. Its values start at $4. */
export async function moveVersions(
  tx: Transaction,
  key: number,
  [state, reason]: [VersionState, string | null],
  condition: string,
  values: unknown[] = [],
): Promise<number[]> {
  const moved = await tx.query<{ version: number }>(
    `update holdfast.config_versions
     set state = $2, reason = $3, changed_at = now(), ran_at = case when $2 = 'running' then clock_timestamp() else ran_at end
     where gateway_key = $1 and (${condition}) returning version`,
    [key, state, reason, ...values],
  );
  return moved.map(({ version }) => version);
}

export async function insertVersion(tx: Transaction, key: number, given: NewVersion): Promise<Version> {
  const { document, hash, origin, state, author = null, note = null, based_on = null, reason = null, uid = null } = given;
  const [row] = await tx.query<Version>(
    `insert into holdfast.config_versions
       (gateway_key, version, text, profiles, origin, state, author, note, based_on, is_forced, hash, reason, uid, ran_at)
     select $1, coalesce(max(version), 0) + 1, $2, $3::text::jsonb, $4, $5, $6, $7, $8, $9, $10, $11,
       coalesce($12, replace(gen_random_uuid()::text, '-', '')), case when $5 = 'running' then clock_timestamp() end
     from holdfast.config_versions where gateway_key = $1 returning ${COLUMNS}`,
    [
      key,
      document.text,
      JSON.stringify(document.profiles),
      origin,
      state,
      author,
      note,
      based_on,
      !!given.isForced,
      hash,
      reason,
      uid,
    ],
  );
  return row as Version;
}

/** Takes back a version that the gateway has not begun to try. False when it is too late. */
export async function withdrawVersion(tx: Transaction, key: number, version: number, reason: string): Promise<boolean> {
  await lockSite(tx, key);
  return (await moveVersions(tx, key, ['superseded', reason], `version = $4 and state = 'waiting'`, [version])).length > 0;
}
