// The public keys whose releases this gateway takes. Only root, and a release that one of them signed, can change them.
import type { KeyObject } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { UsageError } from '../../shared/errors.ts';
import type { KeyChanges } from '../../shared/release/manifest.ts';
import { fingerprintOf, givenPublicKey, pemOf, publicKeyIn } from '../../shared/release/signature.ts';
import { syncFolder } from '../outbox/files.ts';
import type { Install } from '../platform/install.ts';

export interface TrustedKey {
  fingerprint: string;
  path: string;
  key: KeyObject;
}

const WRITABLE_BY_OTHERS = 0o022;

/** A key counts only if whoever could change it could change the program too. */
export function trustedKeys({ keys, packaged }: Install): TrustedKey[] {
  const owner = statSync(packaged).uid;
  const isGuarded = (path: string): boolean => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.uid === owner && (stats.mode & WRITABLE_BY_OTHERS) === 0;
  };
  if (!isGuarded(keys)) return [];
  const paths = readdirSync(keys).map((name) => join(keys, name));
  return paths
    .filter((path) => path.endsWith('.pem') && isGuarded(path))
    .flatMap((path) => {
      const key = publicKeyIn(readFileSync(path, 'utf8'));
      return key ? [{ fingerprint: fingerprintOf(key), path, key }] : [];
    });
}

/** Returns its fingerprint. */
export function trustKey({ keys }: Install, given: Buffer): string {
  const key = givenPublicKey(given);
  const fingerprint = fingerprintOf(key);
  const path = join(keys, `${fingerprint}.pem`);
  if (!existsSync(keys)) mkdirSync(keys, { recursive: true });
  rmSync(path, { force: true });
  writeFileSync(path, pemOf(key), { flush: true });
  // Whatever the umask is.
  chmodSync(keys, 0o755);
  chmodSync(path, 0o644);
  for (const folder of [keys, dirname(keys)]) syncFolder(folder);
  return fingerprint;
}

export function distrustKey(install: Install, fingerprint: string): void {
  const found = trustedKeys(install).filter((key) => key.fingerprint === fingerprint);
  if (found.length === 0) throw new UsageError(`No trusted key is ${fingerprint}. To see them: holdfast update status`);
  for (const { path } of found) rmSync(path);
  syncFolder(install.keys);
}

/** Safe to repeat. */
export function changeKeys(install: Install, { trust, distrust }: KeyChanges): void {
  for (const pem of trust) trustKey(install, Buffer.from(pem));
  const trusted = trustedKeys(install).map(({ fingerprint }) => fingerprint);
  for (const fingerprint of new Set(distrust)) if (trusted.includes(fingerprint)) distrustKey(install, fingerprint);
}
