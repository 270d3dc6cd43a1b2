import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { HOLDFAST, HOLDFAST_CLOUD, hasTools, mustRun, run, until } from '../../scripts/rigs/processes.ts';
import { packagePath, VERSION } from '../../shared/package.ts';
import { testScope } from '../support/scope.ts';
import { freshCheckout, unpackedNode } from './rigs/inputs.ts';

/** Installs globally under an empty prefix, with the Node in `nodeFolder`, and uses both executables from elsewhere. */
async function expectWorkingInstall(scope, source, nodeFolder) {
  const prefix = scope.folder();
  const inherited = process.env.PATH.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const env = {
    PATH: [join(prefix, 'bin'), join(nodeFolder, 'bin'), ...inherited].join(delimiter),
    // SQLite is compiled against this Node's own headers, and unoptimised, which takes a third of the time.
    npm_config_build_from_source: 'better-sqlite3',
    npm_config_nodedir: nodeFolder,
    CFLAGS: '-O0',
    CXXFLAGS: '-O0',
  };
  const options = { env, cwd: scope.folder() };
  await mustRun('npm', ['install', '--global', '--prefer-offline', '--prefix', prefix, source], options);

  for (const name of ['holdfast', 'holdfast-cloud']) {
    expect(await mustRun(name, ['--version'], options)).toBe(`${VERSION}\n`);
    expect(await mustRun(name, ['--help'], options)).toContain('Examples:');
  }
  const installed = join(prefix, 'lib/node_modules/holdfast');
  expect(readdirSync(join(installed, 'systemd'))).toContain('holdfast.service');
  expect(readFileSync(join(installed, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8')).toMatch(/^===== mqtt [\s\S]*^===== preact /m);

  // The demo needs the profiles, the migrations, SQLite and the console.
  const demo = scope.start('holdfast', ['demo'], options);
  const printedLink = () => /(http:\S+)\/#token=/.exec(demo.output.stdout) ?? (demo.output.status !== null && []);
  const [, origin] = await until('the demo is up', printedLink, 240_000);
  expect(demo.output).toMatchObject({ status: null });
  const [, script] = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(origin)).text());
  expect((await fetch(new URL(script, origin))).headers.get('content-type')).toContain('javascript');
  await until('it shows a reading', () => / kW/.test(demo.output.stdout));
  expect(await demo.stop('SIGINT')).toMatchObject({ status: 0, stdout: expect.stringContaining('stored exactly once') });
}

describe.skipIf(!hasTools('git', 'g++', 'make', 'python3'))('npm install --global', () => {
  test('of the packed tarball', async () => {
    const scope = testScope();
    const checkout = await freshCheckout(scope);
    const packed = await mustRun('npm', ['pack', '--prefer-offline', '--loglevel=error'], { cwd: checkout });
    await expectWorkingInstall(scope, join(checkout, packed.trim().split('\n').at(-1)), dirname(dirname(process.execPath)));
  });

  test('of a git URL, on the Node that the .deb carries', async () => {
    const scope = testScope();
    await expectWorkingInstall(scope, `git+file://${await freshCheckout(scope)}`, await unpackedNode(scope));
  });
});

async function librariesOutside(bundles) {
  const { metafile } = await build({
    entryPoints: [packagePath(bundles)],
    ...{ bundle: true, packages: 'external', platform: 'node', format: 'esm', outdir: 'build', write: false, metafile: true },
  });
  const imports = Object.values(metafile.inputs).flatMap((input) => input.imports);
  return imports
    .filter(({ external, path }) => external && !isBuiltin(path))
    .map(({ path }) => /^(@[^/]+\/)?[^/]+/.exec(path)[0]);
}

test('every library that the bundles leave outside is a dependency', async () => {
  expect(Object.keys(manifest.dependencies)).toEqual(expect.arrayContaining(await librariesOutside('dist/*.js')));
});

test("the cloud's image removes no library that the cloud loads, however late", async () => {
  const removed = readFileSync(packagePath('cloud/Dockerfile'), 'utf8').match(/(?<=node_modules\/)\S+/g);
  const loaded = await librariesOutside('dist/cloud*.js');
  expect(loaded.filter((name) => removed.includes(name.split('/')[0]))).toEqual([]);
});

test.each(['18.19.0', '20.18.3'])('Node %s is turned away with a clear message', async (version) => {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions,"node",{value:"${version}"})`;
  for (const program of [HOLDFAST, HOLDFAST_CLOUD]) {
    const { status, stderr } = await run(process.execPath, ['--import', pretend, program, '--version']);
    expect(stderr).toContain(`needs Node 20.19 or later, and this is Node ${version}`);
    expect(status).toBe(1);
  }
});
