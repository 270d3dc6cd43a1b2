// Lays out the gateway's files as they are installed, and packs them.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { currentFormat } from '../../gateway/outbox/schema.ts';
import { packagePath, VERSION } from '../../shared/package.ts';
import { BUILD_FILE, type Build } from '../../shared/release/manifest.ts';
import { GATEWAY_ENTRY, licencesOf } from './licences.ts';
import { ARCHITECTURES, type Architecture, unpackRuntime } from './node-runtime.ts';

export interface DebOptions {
  architecture: Architecture;
  revision: number;
  maintainer: string;
  /** A Node release, as a .tar.gz. */
  runtime: Buffer;
  outFolder: string;
}

const PROGRAM = 'usr/lib/holdfast';
const DOCS = 'usr/share/doc/holdfast';
const UNITS = ['holdfast.service', 'holdfast-update.path', 'holdfast-update.service'];

/** Where each file or folder of the project goes. */
function placements(): [from: string, to: string][] {
  const bundle = readdirSync(packagePath('dist')).filter((name) => /^gateway\b.*\.js$/.test(name));
  const program = ['package.json', 'bin', 'shared/profiles/catalogue', ...bundle.map((name) => `dist/${name}`)];
  return [
    ...program.map((path): [string, string] => [path, `${PROGRAM}/${path}`]),
    ...['postinst', 'prerm', 'postrm'].map((name): [string, string] => [`scripts/package/debian/${name}`, `DEBIAN/${name}`]),
    ['scripts/package/debian/holdfast', 'usr/bin/holdfast'],
    ...UNITS.map((name): [string, string] => [`systemd/${name}`, `lib/systemd/system/${name}`]),
    ['systemd/holdfast.sysusers', 'usr/lib/sysusers.d/holdfast.conf'],
    ['systemd/holdfast.tmpfiles', 'usr/lib/tmpfiles.d/holdfast.conf'],
    ['docs', DOCS],
    ['LICENSE', `${DOCS}/copyright`],
  ];
}

function keepOnly(folder: string, kept: string[]): void {
  for (const name of readdirSync(folder)) if (!kept.includes(name)) rmSync(join(folder, name), { recursive: true });
}

/** Their packages hold binaries for every platform, so nothing is compiled. Returns the node_modules folder. */
function fetchNativeModules(architecture: Architecture, folder: string): string {
  const platform = `linux-${ARCHITECTURES[architecture].node}`;
  const modules = join(folder, 'node_modules');
  cpSync(packagePath('scripts/package/runtime'), folder, { recursive: true });
  execFileSync('npm', ['ci', '--ignore-scripts', '--no-bin-links', '--prefer-offline', '--loglevel=error'], { cwd: folder });
  keepOnly(join(modules, 'better-sqlite3'), ['package.json', 'LICENSE', 'lib', 'prebuilds']);
  keepOnly(join(modules, 'better-sqlite3/prebuilds'), [`${platform}.node`]);
  keepOnly(join(modules, '@serialport/bindings-cpp/prebuilds'), [platform]);
  return modules;
}

function controlFile({ version, architecture }: Build, maintainer: string, root: string): string {
  const sizeKiB = Number.parseInt(execFileSync('du', ['-sk', '--apparent-size', root], { encoding: 'utf8' }), 10);
  return `Package: holdfast
Version: ${version}
Architecture: ${architecture}
Maintainer: ${maintainer}
Installed-Size: ${sizeKiB}
Depends: libc6 (>= 2.34), libgcc-s1, libstdc++6 (>= 11), systemd (>= 249)
Section: net
Priority: optional
Description: Modbus edge gateway
 Polls meters, queues their readings on disk and delivers each one exactly once.
`;
}

/** Needs a built dist/, and an empty folder to work in. Returns the path of the .deb. */
export async function buildDeb(options: DebOptions, workFolder: string): Promise<string> {
  const { architecture, revision, outFolder } = options;
  const [root, node] = [join(workFolder, 'root'), join(workFolder, 'node')];
  const place = (from: string, to: string): void => cpSync(from, join(root, to), { recursive: true });

  unpackRuntime(options.runtime, architecture, node);
  place(join(node, 'bin/node'), `${PROGRAM}/runtime/node`);
  place(join(node, 'LICENSE'), `${DOCS}/NODE-LICENSE.txt`);
  place(fetchNativeModules(architecture, join(workFolder, 'modules')), `${PROGRAM}/node_modules`);
  for (const [from, to] of placements()) place(packagePath(from), to);
  rmSync(join(root, PROGRAM, 'bin/holdfast-cloud.js'));
  writeFileSync(join(root, DOCS, 'THIRD-PARTY-LICENSES.txt'), await licencesOf([GATEWAY_ENTRY]));
  const build: Build = { version: `${VERSION.replace('-', '~')}-${revision}`, architecture, outbox_format: currentFormat() };
  writeFileSync(join(root, PROGRAM, BUILD_FILE), `${JSON.stringify(build)}\n`);
  writeFileSync(join(root, 'DEBIAN/control'), controlFile(build, options.maintainer, root));
  // `dpkg --verify` then finds files that a failing card has damaged.
  execFileSync('sh', ['-c', 'find lib usr -type f -exec md5sum {} + > DEBIAN/md5sums'], { cwd: root });
  // Whatever the umask of the checkout was.
  execFileSync('chmod', ['+x', join(root, PROGRAM, 'bin/holdfast.js')]);
  execFileSync('chmod', ['-R', 'u=rwX,go=rX,a-s', root]);

  const deb = join(outFolder, `holdfast_${VERSION}-${revision}_${architecture}.deb`);
  mkdirSync(outFolder, { recursive: true });
  execFileSync('dpkg-deb', ['--root-owner-group', '-Zzstd', '--build', root, deb]);
  return deb;
}
