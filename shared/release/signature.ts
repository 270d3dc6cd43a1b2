// Plain Ed25519 over the manifest's bytes, as `openssl pkeyutl -rawin` makes and checks it, and SHA-256 over all that it names.
import { createHash, createPublicKey, type KeyObject, verify } from 'node:crypto';
import { brotliDecompressSync } from 'node:zlib';
import { UsageError } from '../errors.ts';
import { MAX_LIST_BYTES, type Manifest, parseList, type ReleaseFile } from './manifest.ts';

export interface SignedManifest {
  manifest: string;
  /** In base64. */
  signature: string;
}

export const sha256Of = (bytes: Buffer | string): string => createHash('sha256').update(bytes).digest('hex');
export const pemOf = (key: KeyObject): string => key.export({ type: 'spki', format: 'pem' }).toString();
export const fingerprintOf = (key: KeyObject): string => sha256Of(key.export({ type: 'spki', format: 'der' })).slice(0, 16);

/** Null for anything else, and that includes a private key, from which Node would derive one. */
export function publicKeyIn(text: string): KeyObject | null {
  try {
    const key = createPublicKey(/-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----/.exec(text)?.[0] ?? '');
    return key.asymmetricKeyType === 'ed25519' ? key : null;
  } catch {
    return null;
  }
}

/** For a key that a person gave. */
export function givenPublicKey(bytes: Buffer): KeyObject {
  // Dropping zero bytes reads a key that Windows saved as UTF-16.
  const text = bytes.filter(Boolean).toString();
  if (text.includes('PRIVATE KEY'))
    throw new UsageError('That is a private key, which must stay with you. Give the output of: openssl pkey -in KEY -pubout');
  const key = publicKeyIn(text);
  if (!key) throw new UsageError('That is not an Ed25519 public key in PEM, as `openssl pkey -in KEY -pubout` writes it.');
  return key;
}

export function isSignedBy(key: KeyObject, { manifest, signature }: SignedManifest): boolean {
  return verify(null, Buffer.from(manifest), key, Buffer.from(signature, 'base64'));
}

export function unpackList({ list }: Manifest, packed: Buffer): ReleaseFile[] {
  if (sha256Of(packed) !== list.sha256) throw new UsageError('its list of files is not the one that was signed');
  return parseList(brotliDecompressSync(packed, { maxOutputLength: 4 * MAX_LIST_BYTES }).toString());
}
