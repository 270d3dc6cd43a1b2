// Gives a gateway a new version of its site configuration, or an earlier one again.
import { InvalidFile } from '../../../shared/config/yaml-file.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Transaction } from '../../platform/db/database.ts';
import { Conflict, withCliHint } from '../../platform/errors.ts';
import { wakeGateways } from '../calls.ts';
import { requirePermission } from '../state.ts';
import { type Proposal, reviewDocument } from './review.ts';
import { findVersion, insertVersion, lockSite, moveVersions, type Version, versionSchema } from './versions.ts';

export interface Setting extends Proposal {
  author: string;
  note?: string;
  /** Overrides a conflict. */
  force?: boolean;
}

export interface SetResult {
  /** False when the gateway has this very document already. `version` is then that one. */
  changed: boolean;
  version: Version;
  diff: string;
}

/** Throws InvalidFile for its problems, and Conflict when the gateway does not allow it or it would overwrite something unseen. */
export async function setVersion(tx: Transaction, id: string, setting: Setting): Promise<SetResult> {
  const { author, note, force = false } = setting;
  const key = await requirePermission(tx, id, 'configure');
  await lockSite(tx, key);
  const { document, problems, conflict, changed, diff, current_version } = await reviewDocument(tx, id, setting);
  if (problems.length > 0) throw new InvalidFile(problems);
  if (!changed) return { changed, diff, version: versionSchema.parse(await findVersion(tx, key, current_version as number)) };
  if (conflict && !force) {
    const hint = `Start again from \`holdfast-cloud config show ${id}\`, or add --force to overwrite it.`;
    throw withCliHint(new Conflict(`Conflict on ${id}: ${conflict}.`), hint);
  }
  const given = { document, author, note, based_on: current_version, isForced: force };
  const version = await insertVersion(tx, key, { ...given, origin: 'cloud', state: 'waiting' });
  const reason = `version ${version.version} was set before the gateway took it`;
  await moveVersions(tx, key, ['superseded', reason], `state = 'waiting' and version < $4`, [version.version]);
  const detail = [`version ${version.version}`, note, conflict && `forced, although ${conflict}`].filter(Boolean).join('; ');
  await recordChange(tx, author, { kind: 'config', subject: id, action: 'set', detail });
  await wakeGateways(tx, [id]);
  return { changed, version, diff };
}
