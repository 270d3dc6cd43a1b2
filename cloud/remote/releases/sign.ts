// Makes a release file from a .deb, on the operator's own machine. It is a zip of the manifest, its signature and the parts.
import { execFileSync } from 'node:child_process';
import { createPrivateKey, createPublicKey, type KeyObject, sign } from 'node:crypto';
import { existsSync, lstatSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { brotliCompressSync, constants } from 'node:zlib';
import { zipSync } from 'fflate';
import { codeOf, UsageError } from '../../../shared/errors.ts';
import { BUILD_FILE, buildSchema, type Manifest, type Part, parseList, parseManifest } from '../../../shared/release/manifest.ts';
import { fingerprintOf, pemOf, sha256Of } from '../../../shared/release/signature.ts';
import { MANIFEST_ENTRY, SIGNATURE_ENTRY } from './release-file.ts';

export type Terms = Pick<Manifest, 'downgrade_from' | 'trial_seconds' | 'trust' | 'distrust'>;

export interface Signed {
  manifest: Manifest;
  file: Uint8Array;
}

/** Only Node is larger. The better setting would take it minutes. */
const LARGE_BYTES = 16 * 2 ** 20;

export function privateKeyIn(pem: Buffer, passphrase: string | undefined, variable: string): KeyObject {
  const advice = 'To make one: openssl genpkey -algorithm ed25519 -out release.key';
  let key: KeyObject;
  try {
    key = createPrivateKey({ key: pem, passphrase: passphrase ?? '' });
  } catch {
    if (pem.includes('ENCRYPTED')) throw new UsageError(`The key is encrypted. Put its right passphrase in ${variable}.`);
    throw new UsageError(`The key is not a private key in PEM. ${advice}`);
  }
  if (key.asymmetricKeyType !== 'ed25519') throw new UsageError(`The key is ${key.asymmetricKeyType}, not Ed25519. ${advice}`);
  return key;
}

/** `program` is the folder that the .deb installs as /usr/lib/holdfast. */
export function signProgram(program: string, key: KeyObject, terms: Terms): Signed {
  const publicKey = createPublicKey(key);
  // So every gateway that takes the release is left with a key that is known to work.
  if (terms.distrust.includes(fingerprintOf(publicKey)))
    throw new UsageError(
      'A release cannot retire the key that signs it. Add a new key with --trust, and sign the next with that.',
    );
  const parts: Record<string, Buffer> = {};
  function pack(content: Buffer): Part {
    const params = { [constants.BROTLI_PARAM_QUALITY]: content.length > LARGE_BYTES ? 5 : 9 };
    const packed = brotliCompressSync(content, { params });
    const sha256 = sha256Of(packed);
    parts[sha256] = packed;
    return { sha256, bytes: packed.length };
  }
  const paths = readdirSync(program, { recursive: true, encoding: 'utf8' }).sort();
  const files = paths.flatMap((path) => {
    const stats = lstatSync(join(program, path));
    if (stats.isDirectory()) return [];
    if (!stats.isFile()) throw new UsageError(`A release holds only plain files, and ${path} is not one.`);
    const content = readFileSync(join(program, path));
    return [
      { path, executable: (stats.mode & 0o100) !== 0, sha256: sha256Of(content), bytes: content.length, part: pack(content) },
    ];
  });
  const build = buildSchema.parse(JSON.parse(readFileSync(join(program, BUILD_FILE), 'utf8')));
  const list = pack(Buffer.from(JSON.stringify(parseList(JSON.stringify(files)))));
  const manifest = Buffer.from(`${JSON.stringify({ format: 1, ...build, ...terms, key: pemOf(publicKey), list })}\n`);
  // In the order in which they can be checked as they arrive.
  const head = { [MANIFEST_ENTRY]: manifest, [SIGNATURE_ENTRY]: sign(null, manifest, key), [list.sha256]: Buffer.alloc(0) };
  return { manifest: parseManifest(manifest.toString()), file: zipSync({ ...head, ...parts }, { level: 0 }) };
}

export function signDeb(deb: string, key: KeyObject, terms: Terms): Signed {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-release-'));
  const program = join(folder, 'usr/lib/holdfast');
  try {
    try {
      execFileSync('dpkg-deb', ['--extract', resolve(deb), folder], { stdio: 'pipe' });
    } catch (error) {
      if (codeOf(error) === 'ENOENT') throw new UsageError('Signing needs dpkg-deb. Do it where the .deb was built.');
      throw new UsageError(`Cannot unpack ${deb}: ${String((error as { stderr: Buffer }).stderr).trim()}`);
    }
    if (!existsSync(join(program, BUILD_FILE)))
      throw new UsageError(`${deb} is not a Holdfast package that can be sent as an update. Those of 0.1.0 cannot.`);
    return signProgram(program, key, terms);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
