// Whether this gateway takes a release. The daemon asks before it downloads, and the update unit asks again.
import { spawnSync } from 'node:child_process';
import { UsageError } from '../../../shared/errors.ts';
import { type Manifest, parseManifest } from '../../../shared/release/manifest.ts';
import { isSignedBy, type SignedManifest } from '../../../shared/release/signature.ts';
import { trustedKeys } from '../../credentials/release-keys.ts';
import type { Install } from '../../platform/install.ts';
import { readBuild, readNote } from './handover.ts';

const MAX_FAILURES = 3;

function isNewer(version: string, than: string): boolean {
  const { status, error } = spawnSync('dpkg', ['--compare-versions', version, 'gt', than], { stdio: 'ignore' });
  if (error) throw error;
  return status === 0;
}

/** Nothing in a manifest is looked at until its signature is known to be good. */
export function verifiedManifest(install: Install, signed: SignedManifest): Manifest {
  const keys = trustedKeys(install);
  if (keys.length === 0) throw new UsageError('it trusts no key. On the gateway: sudo holdfast update trust KEY');
  if (!keys.some(({ key }) => isSignedBy(key, signed)))
    throw new UsageError(`the signature is not by a key that it trusts (${keys.map((key) => key.fingerprint).join(', ')})`);
  return parseManifest(signed.manifest);
}

/** Throws the reason why it may not replace the program in this folder. */
export function checkFit(install: Install, manifest: Manifest, program: string): void {
  const { version, architecture, outbox_format: format } = readBuild(program);
  const failures = (readNote(install, 'outcomes') ?? []).filter(
    (was) => was.version === manifest.version && was.state === 'failed',
  );
  if (manifest.architecture !== architecture)
    throw new UsageError(`the release is for ${manifest.architecture}, and the gateway is ${architecture}`);
  if (manifest.version === version) throw new UsageError(`it runs ${version} already`);
  if (!isNewer(manifest.version, version) && !manifest.downgrade_from.includes(version))
    throw new UsageError(`it runs ${version}, and ${manifest.version} was not signed with --downgrade-from ${version}`);
  if (manifest.outbox_format < format) throw new UsageError(`${manifest.version} could not read the outbox of ${version}`);
  if (failures.length >= MAX_FAILURES)
    throw new UsageError(`${manifest.version} has failed here ${failures.length} times. Build it with a higher --revision`);
}
