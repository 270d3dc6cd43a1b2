// What the packaging suites start from. Slow downloads are kept between runs.
import { copyFileSync, existsSync, mkdirSync, renameSync, rmdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { ARCHITECTURES, NODE_VERSION } from '../../../scripts/package/node-runtime.ts';
import { hasTools, mustRun } from '../../../scripts/rigs/processes.ts';
import { packagePath } from '../../../shared/package.ts';

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'holdfast-tests');
const DEBIAN_PACKAGES = 'systemd,systemd-sysv,systemd-container,dbus,socat,libstdc++6';

/** Like `hasTools`, for suites that also need to be root on amd64. */
export function hasRootAnd(...tools) {
  if (process.getuid() === 0 && process.arch === 'x64') return hasTools(...tools);
  if (process.env.CI) throw new Error('This suite needs root on amd64');
  console.warn('Skipped: needs root on amd64');
  return false;
}

/** A minimal Debian 12 with systemd, and with no Node or compiler. Do not write to it. */
export async function debianTree() {
  const tree = join(CACHE, `bookworm-${DEBIAN_PACKAGES.replaceAll(',', '_')}`);
  const make = `[ -d "$1" ] || { rm -rf --one-file-system "$1.new" &&
    unshare --mount debootstrap --variant=minbase --include="$2" bookworm "$1.new" &&
    rm "$1.new"/var/cache/apt/archives/*.deb && mv "$1.new" "$1"; }`;
  mkdirSync(CACHE, { recursive: true });
  await mustRun('flock', [`${tree}.lock`, 'sh', '-c', make, 'sh', tree, DEBIAN_PACKAGES]);
  return tree;
}

/** Node's release binary as repackaged on npm, so that tests need nothing but a registry. */
export async function nodeArchive(architecture) {
  const name = `node-linux-${ARCHITECTURES[architecture].node}`;
  const archive = join(CACHE, `${name}-${NODE_VERSION}.tgz`);
  if (!existsSync(archive)) {
    const draft = join(CACHE, String(process.pid));
    mkdirSync(draft, { recursive: true });
    const packed = await mustRun('npm', ['pack', '--loglevel=error', `${name}@${NODE_VERSION}`], { cwd: draft });
    renameSync(join(draft, packed.trim()), archive);
    rmdirSync(draft);
  }
  return archive;
}

/** The folder of that Node, with bin/ and include/ in it. */
export async function unpackedNode(scope) {
  const folder = scope.folder();
  await mustRun('tar', ['-xzf', await nodeArchive('amd64'), '--strip-components=1', '-C', folder]);
  return folder;
}

/** A git repository of the working tree as it is now, with nothing installed or built. */
export async function freshCheckout(scope) {
  const folder = scope.folder();
  const listed = await mustRun('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: packagePath('') });
  for (const file of listed.split('\0').filter((name) => name && existsSync(packagePath(name)))) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    copyFileSync(packagePath(file), join(folder, file));
  }
  const commit = 'git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm snapshot';
  await mustRun('sh', ['-c', `git init -q && git add -A && ${commit}`], { cwd: folder });
  return folder;
}

/** The arguments of Node for `npm run deb`, less its rebuild of the dist/ that other suites are using. */
export const DEB_SCRIPT = ['--import', 'tsx', packagePath('scripts/package/main.ts')];

export async function makeDeb(scope, architecture, ...args) {
  const options = ['--arch', architecture, '--runtime', await nodeArchive(architecture), '--out', scope.folder(), ...args];
  return (await mustRun(process.execPath, [...DEB_SCRIPT, ...options])).trim();
}
