// Writes the cloud's version into the site's file, so that a technician can go on from there.
import { chmodSync, existsSync, mkdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { UsageError } from '../../shared/errors.ts';
import { shortHash } from '../../shared/rules/hash.ts';
import { fileWithDocument } from './document-of.ts';
import { type Config, loadConfig, loadFile } from './load.ts';
import { isEdited, SETTLE_ADVICE } from './origin.ts';
import { replaceFile } from './replace-file.ts';
import { forgetCloudVersion } from './saved.ts';

/** No path comes from the cloud: a profile that the site does not have already gets a place that is chosen here. */
function placeProfile({ path, origin }: Config, reference: string, text: string): string {
  if (origin.file.read().profiles[reference] === text) return reference;
  const name = basename(reference).replace(/\.ya?ml$/i, '');
  const own = join('cloud-profiles', shortHash(text), `${name.replace(/[^\w.-]/g, '_').slice(0, 128)}.yaml`);
  const target = resolve(dirname(path), own);
  mkdirSync(dirname(target), { recursive: true });
  // Whatever root's umask is, the service must be able to get at the profile.
  for (const folder of [dirname(target), dirname(dirname(target))]) chmodSync(folder, 0o755);
  replaceFile(target, text, statSync(path));
  return own;
}

/** Before a command edits the file, as `scan` does: the edit then builds on what runs. A conflict is left for a person. */
export function bringFileUpToDate(path: string): void {
  const config = loadConfig(path);
  if (isEdited(config.origin)) throw new UsageError(`it has an edit that conflicts with the cloud's version. ${SETTLE_ADVICE}`);
  adoptCloudVersion(config);
}

/** Returns where the former file is kept. The file is in force from the next load on. */
export function adoptCloudVersion(config: Config): string | null {
  const { path, dataDir, origin } = config;
  if (!origin.cloud) return null;
  const { text, profiles } = origin.cloud.read();
  const renamed = new Map(Object.entries(profiles).map(([name, profile]) => [name, placeProfile(config, name, profile)]));
  const target = realpathSync(path);
  const former = readFileSync(target, 'utf8');
  const adopted = fileWithDocument(former, text, renamed);
  loadFile(path, new YamlFile(path, adopted));
  let copy = 1;
  while (existsSync(`${target}.${copy}.old`)) copy++;
  replaceFile(`${target}.${copy}.old`, former, statSync(target));
  replaceFile(target, adopted, statSync(target));
  forgetCloudVersion(dataDir);
  return `${target}.${copy}.old`;
}
