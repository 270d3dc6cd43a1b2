// Small programs in place of the .deb's, laid out and signed as it is.
import { execFileSync } from 'node:child_process';
import { createHash, createPublicKey, generateKeyPairSync } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unzipSync } from 'fflate';
import { signProgram } from '../../cloud/remote/releases/sign.ts';
import { trustKey } from '../../gateway/credentials/release-keys.ts';
import { thisInstall } from '../../gateway/platform/install.ts';

export const newKey = () => generateKeyPairSync('ed25519').privateKey;
export const publicPemOf = (key) => createPublicKey(key).export({ type: 'spki', format: 'pem' });
export const OPERATOR_KEY = newKey();
const USUAL_TERMS = { downgrade_from: [], trial_seconds: 600, trust: [], distrust: [] };

/** Bytes that do not compress, and are the same for the same seed. */
export const noise = (seed, bytes) => createHash('shake256', { outputLength: bytes }).update(seed).digest();

export function filesOf(version, { architecture = 'arm64', outbox_format = 1, bundleBytes = 1000 } = {}) {
  return {
    'build.json': Buffer.from(JSON.stringify({ version, architecture, outbox_format })),
    'runtime/node': noise('node', 300_000),
    'dist/gateway.js': noise(version, bundleBytes),
    'node_modules/@scope/name/.empty': Buffer.alloc(0),
  };
}

function writeProgram(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content, { mode: path === 'runtime/node' ? 0o755 : 0o644 });
  }
  return folder;
}

export function makeRelease(scope, version, { key = OPERATOR_KEY, architecture, outbox_format, bundleBytes, ...terms } = {}) {
  const files = filesOf(version, { architecture, outbox_format, bundleBytes });
  const { file } = signProgram(writeProgram(scope.folder(), files), key, { ...USUAL_TERMS, ...terms });
  const { 'manifest.json': manifest, 'manifest.sig': signature, ...parts } = unzipSync(file);
  const signed = { manifest: Buffer.from(manifest).toString(), signature: Buffer.from(signature).toString('base64') };
  return { version, files, file: Buffer.from(file), signed, parts };
}

/** Returns the path of a .deb that holds such a program. */
export function makeDebOf(scope, version) {
  const root = join(scope.folder(), 'root');
  writeProgram(join(root, 'usr/lib/holdfast'), filesOf(version));
  const control = `Package: holdfast\nVersion: ${version}\nArchitecture: arm64\nMaintainer: test\nDescription: test\n`;
  writeProgram(root, { 'DEBIAN/control': control });
  execFileSync('dpkg-deb', ['-Znone', '--build', root]);
  return `${root}.deb`;
}

/** Version 1.0.0-1 for arm64, which trusts the operator's key. */
export function installPackage(root, build = {}) {
  const install = thisInstall(writeProgram(join(root, 'usr/lib/holdfast'), filesOf('1.0.0-1', build)));
  for (const folder of [install.updates, install.downloads]) mkdirSync(folder, { recursive: true });
  trustKey(install, Buffer.from(publicPemOf(OPERATOR_KEY)));
  return install;
}

const asUpload = (file) => new Blob([file], { type: 'application/zip' });
export const uploadRelease = (cloud, file) => cloud.api('releases', { method: 'POST', body: asUpload(file) });

/** The steps for the record of changes. `gateway` has never connected. */
export async function changeReleases(step, scope, gateway) {
  const { version, file } = makeRelease(scope, '1.1.0-1');
  const path = join(scope.folder(), 'new.release');
  writeFileSync(path, file);
  await step('release', ['POST releases', [], asUpload(file)], ['release add', path]);
  await step(
    'rollout',
    ['POST releases/{version}/roll', [version], { gateways: [gateway] }],
    ['release roll', version, '--gateway', gateway],
  );
  await step('rollout', ['POST releases/{version}/halt', [version]], ['release halt', version]);
  await step('release', ['DELETE releases/{version}', [version]], ['release remove', version]);
}
