import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { NODE_VERSION } from '../../scripts/package/node-runtime.ts';
import { HOLDFAST, hasTools, mustRun, run } from '../../scripts/rigs/processes.ts';
import { startSerialLine } from '../../scripts/rigs/serial.ts';
import { GatewayRig } from '../../scripts/rigs/site.ts';
import { testScope } from '../support/scope.ts';
import { DEB_SCRIPT, nodeArchive } from './rigs/inputs.ts';

const ARM_LIBRARIES = '/usr/aarch64-linux-gnu';
const ARCHIVE_NAME = `node-v${NODE_VERSION}-linux-arm64.tar.gz`;

/** Laid out like Node's download site. The checksum it lists is that of `listed`. */
async function serveRelease(scope, archive, listed = archive) {
  const files = {
    [`/v${NODE_VERSION}/${ARCHIVE_NAME}`]: archive,
    [`/v${NODE_VERSION}/SHASUMS256.txt`]: `${createHash('sha256').update(listed).digest('hex')}  ${ARCHIVE_NAME}\n`,
  };
  const server = createServer(({ url }, response) => response.writeHead(url in files ? 200 : 404).end(files[url]));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

describe.skipIf(!hasTools('dpkg-deb', 'qemu-aarch64-static', `${ARM_LIBRARIES}/lib/libstdc++.so.6`, 'socat'))('building', () => {
  test('by default it downloads Node for arm64, and the result polls a serial meter and commits', async () => {
    const scope = testScope();
    const root = scope.folder();
    const releases = await serveRelease(scope, readFileSync(await nodeArchive('arm64')));
    const deb = (await mustRun(process.execPath, [...DEB_SCRIPT, '--releases', releases, '--out', root])).trim();
    expect(await mustRun('dpkg-deb', ['--field', deb, 'Architecture'])).toBe('arm64\n');
    await mustRun('dpkg-deb', ['--extract', deb, root]);

    const line = await startSerialLine(scope);
    scope.start(HOLDFAST, ['simulate', 'eastron-sdm120', '--rtu', line.slave]);
    const gateway = new GatewayRig(scope, {
      config: {
        buses: { rs485: { rtu: line.master, baud: 9600, timeout: '5s' } },
        devices: [{ name: 'main', bus: 'rs485', unit: 1, every: '1s', profile: 'eastron-sdm120' }],
      },
    });
    const program = ['runtime/node', 'bin/holdfast.js'].map((path) => join(root, 'usr/lib/holdfast', path));
    gateway.process = scope.start('qemu-aarch64-static', [
      '-L',
      ARM_LIBRARIES,
      ...program,
      'run',
      '--config',
      gateway.configPath,
    ]);
    await gateway.until('the meter is read', ({ devices }) => devices[0].state === 'ok', 240_000);
    await gateway.accepts(3);
    expect((await gateway.process.stop()).status).toBe(0);

    expect((await gateway.cli('outbox', 'verify')).status).toBe(0);
    expect((await gateway.cli('outbox', 'export')).stdout).toMatch(/,2[23]\d(\.\d+)?,.*V,good/);
  });

  test('a download that does not match its checksum is refused', async () => {
    const scope = testScope();
    const out = scope.folder();
    const releases = await serveRelease(scope, 'cut sh', 'cut short');
    const { status, stderr } = await run(process.execPath, [...DEB_SCRIPT, '--releases', releases, '--out', out]);
    expect(stderr).toContain('does not match its checksum');
    expect([status, readdirSync(out)]).toEqual([1, []]);
  });

  test('a runtime for another processor, or no runtime at all, is refused', async () => {
    const out = testScope().folder();
    const build = (runtime) => run(process.execPath, [...DEB_SCRIPT, '--runtime', runtime, '--out', out]);
    writeFileSync(join(out, 'notes.txt'), 'text');
    expect(await build(await nodeArchive('amd64'))).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('not for arm64'),
    });
    expect(await build(join(out, 'notes.txt'))).toMatchObject({ status: 2, stderr: expect.stringContaining('not a .tar.gz') });
  });
});
