// Gives a gateway a new version of its site configuration, or an earlier one again.
import * as z from 'zod';
import { InvalidFile, YamlFile } from '../../../shared/config/yaml-file.ts';
import { documentHash } from '../../../shared/site/document.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Transaction } from '../../platform/db/database.ts';
import { Conflict, withCliHint } from '../../platform/errors.ts';
import { wakeGateways } from '../calls.ts';
import { requirePermission } from '../state.ts';
import { siteState } from './overview.ts';
import { type Proposal, reviewDocument } from './review.ts';
import {
  currentVersion,
  documentOf,
  findVersion,
  insertVersion,
  isPending,
  lastRun,
  lockSite,
  moveVersions,
  newestVersion,
  versionSchema,
} from './versions.ts';

export interface Setting extends Proposal {
  author: string;
  note?: string;
  /** Overrides a conflict. */
  force?: boolean;
}

export const setResultSchema = z.object({
  changed: z.boolean().describe('False when the gateway has this very configuration already. `version` is then that one'),
  version: versionSchema,
  diff: z.string(),
});
export type SetResult = z.infer<typeof setResultSchema>;

/** Throws InvalidFile for its problems, and Conflict when the gateway does not allow it or it would overwrite something unseen. */
export async function setVersion(tx: Transaction, id: string, setting: Setting): Promise<SetResult> {
  const { author, note, force = false } = setting;
  const key = await lockedKey(tx, id);
  const { document, problems, conflict, changed, diff, current_version } = await reviewDocument(tx, id, setting);
  if (problems.length > 0) throw new InvalidFile(problems);
  if (!changed) return { changed, diff, version: versionSchema.parse(await findVersion(tx, key, current_version as number)) };
  if (conflict && !force) {
    const isLooseEdit = (await siteState(tx, key)).edit_version !== null;
    const way = isLooseEdit
      ? `Settle it with \`holdfast-cloud config use ${id} cloud|file\``
      : `Start again from \`holdfast-cloud config show ${id}\``;
    const hint = `${way}, or add --force to overwrite it.`;
    throw withCliHint(new Conflict(`Conflict on ${id}: ${conflict}.`), hint);
  }
  const hash = documentHash(new YamlFile(id, document.text), document.profiles);
  const given = { document, hash, author, note, based_on: current_version, isForced: force };
  const version = await insertVersion(tx, key, { ...given, origin: 'cloud', state: 'waiting' });
  const reason = `version ${version.version} was set before the gateway took it`;
  await moveVersions(tx, key, ['superseded', reason], `state = 'waiting' and version < $4`, [version.version]);
  const detail = [`version ${version.version}`, note, conflict && `forced, although ${conflict}`].filter(Boolean).join('; ');
  await recordChange(tx, author, { kind: 'config', subject: id, action: 'set', detail });
  await wakeGateways(tx, [id]);
  return { changed, version, diff };
}

async function lockedKey(tx: Transaction, id: string): Promise<number> {
  const key = await requirePermission(tx, id, 'configure');
  await lockSite(tx, key);
  return key;
}

/** With no `version`: the last that ran before the current one and differs from it, or the running one if another is on its way. */
export async function rollBack(
  tx: Transaction,
  id: string,
  { version, note, ...setting }: Pick<Setting, 'author' | 'note' | 'force'> & { version?: number },
): Promise<SetResult> {
  const key = await lockedKey(tx, id);
  const current = await currentVersion(tx, key);
  const previous = `ran_at = (select max(ran_at) from holdfast.config_versions where gateway_key = $1 and hash <> $2)`;
  const target = version
    ? await findVersion(tx, key, version)
    : current && (isPending(current) ? await lastRun(tx, key) : await newestVersion(tx, key, previous, [current.hash]));
  if (!target) throw new Conflict(`Gateway ${id} has run no earlier configuration.`);
  const name = `version ${target.version}`;
  // Whoever rolls an edit back has seen it.
  const again = { ...documentOf(target), name, isWhole: true, basedOn: current?.version };
  return setVersion(tx, id, { ...setting, ...again, note: [`rollback to ${name}`, note].filter(Boolean).join(': ') });
}

/** `cloud` keeps what the gateway runs, and `file` puts the edit of its file in force. The file itself is never written. */
export async function settleConflict(tx: Transaction, id: string, keep: 'cloud' | 'file', author: string): Promise<SetResult> {
  const key = await lockedKey(tx, id);
  const { edit_version } = await siteState(tx, key);
  const kept = edit_version && (await (keep === 'file' ? findVersion(tx, key, edit_version) : currentVersion(tx, key)));
  if (!kept) throw new Conflict(`Gateway ${id} has no edit that waits to be settled.`);
  const note = keep === 'file' ? `takes the edit, version ${edit_version}` : `sets aside the edit, version ${edit_version}`;
  return setVersion(tx, id, {
    ...documentOf(kept),
    name: `version ${kept.version}`,
    isWhole: true,
    basedOn: edit_version,
    author,
    note,
  });
}
