// What would stop an update can be mended only at the site, so the technician should hear of it before leaving.
import type { Config } from '../config/load.ts';
import { trustedKeys } from '../credentials/release-keys.ts';
import { thisInstall } from '../platform/install.ts';
import { type Finding, ok, warning } from './finding.ts';

export function checkUpdates({ remote }: Pick<Config, 'remote'>, install = thisInstall()): Finding[] {
  const keys = install ? trustedKeys(install).map(({ fingerprint }) => fingerprint) : [];
  if (!remote.update)
    return keys.length > 0
      ? [warning('updates', 'A key is trusted, but updates are off', 'Under remote, add update: true.')]
      : [];
  if (!install) return [warning('updates', 'remote.update is on, but this is not the .deb', 'Install the .deb to take updates.')];
  if (keys.length > 0) return [ok('updates', `It takes releases signed by ${keys.join(', ')}`)];
  return [warning('updates', 'It trusts no key, so it refuses every update', 'Run: sudo holdfast update trust KEY')];
}
