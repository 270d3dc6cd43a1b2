// Releases from the API to a real daemon and back. The test stands in for systemd.
import { readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync, zipSync } from 'fflate';
import { beforeAll, describe, expect, test } from 'vitest';
import { startLink } from '../../../demo/link.ts';
import { systemTimers } from '../../../gateway/clock/timers.ts';
import { versionPath } from '../../../gateway/config/saved.ts';
import { linkedProgram } from '../../../gateway/platform/install.ts';
import { readNote } from '../../../gateway/remote/update/handover.ts';
import { applyUpdate } from '../../../gateway/remote/update/unit/apply.ts';
import { postgresTool, startPostgres } from '../../../scripts/rigs/postgres.ts';
import { hasTools, until } from '../../../scripts/rigs/processes.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { meteredGateway } from '../../support/daemon.ts';
import { installPackage, makeRelease, newKey, uploadRelease } from '../../support/releases.ts';
import { suiteScope, testScope } from '../../support/scope.ts';

describe.skipIf(!hasTools('dpkg', postgresTool('postgres')))('releases', () => {
  const scope = suiteScope();
  let cloud: Awaited<ReturnType<typeof startTestCloud>>;
  let replica: typeof cloud;
  beforeAll(async () => {
    const databaseUrl = (await startPostgres(scope, { fsync: 'off' })).url;
    cloud = await startTestCloud(scope, { databaseUrl });
    replica = await startTestCloud(scope, { databaseUrl });
  });

  const post = (path, body = undefined) => replica.api(`releases/${path}`, { method: 'POST', body });
  const buildOf = async (id) => (await replica.api('releases')).body.gateways.find(({ gateway }) => gateway === id);
  const piecesHeld = async () => (await cloud.db.query('select count(*)::integer as n from holdfast.release_pieces'))[0].n;
  const untilUpdate = (id, version, state) =>
    until(`${version} is ${state}`, async () => {
      const last = (await buildOf(id)).last_update;
      return last?.version === version && last.state === state && last;
    });
  async function add(version, options = {}) {
    expect((await uploadRelease(replica, makeRelease(scope, version, options).file)).status).toBe(201);
    return version;
  }

  /** It sends its readings hourly, and its downloads stall while `gate.downBytes` have passed. */
  async function startSite() {
    const scope = testScope();
    const gate = { downBytes: Infinity };
    const shape = (deliver) => (chunk) => link.bytes.down < gate.downBytes && deliver(chunk);
    const link = await startLink(scope, () => cloud.mqttPort, shape);
    const site = await meteredGateway(scope, { ...cloud, mqttPort: link.port }, { remote: { update: true, configure: true } });
    Object.assign(site.setup.cloud, { send_every: '1h' });
    site.gateway.configure({ ...site.config, devices: [{ ...site.device, every: '1s' }] });
    const install = installPackage(scope.folder());
    const launched = () => linkedProgram(install, 'trial') ?? install.packaged;
    const launch = () => site.gateway.launch({ INVOCATION_ID: 'test', HOLDFAST_PROGRAM: launched() });
    launch();
    await until('it has said what it runs', async () => (await buildOf(site.id)).architecture);
    return { ...site, gate, link, install, restart: () => site.gateway.process.stop().then(launch) };
  }

  test('a download goes on after a halt and a restart, and the new version passes its trial before it takes a configuration', async () => {
    const { id, gate, link, install, restart, gateway } = await startSite();
    const version = await add('1.1.0-1', { bundleBytes: 600_000, trial_seconds: 40 });
    const downloaded = () =>
      readdirSync(install.downloads).reduce((sum, name) => sum + statSync(join(install.downloads, name)).size, 0);
    expect((await post(`${version}/roll`, { gateways: [id], dry_run: true })).body).toMatchObject({ rollout: null });
    expect((await buildOf(id)).last_update).toBeNull();

    gate.downBytes = 400_000;
    await post(`${version}/roll`, { gateways: [id] });
    await until('half has arrived', () => downloaded() > 300_000);
    expect(await untilUpdate(id, version, 'downloading')).toMatchObject({
      detail: expect.stringMatching(/^downloaded .* of 58/),
    });
    expect((await replica.api(`releases/${version}`, { method: 'DELETE' })).status).toBe(409);
    expect((await post(`${version}/halt`)).body.rollouts).toMatchObject([{ state: 'halted' }]);
    expect((await buildOf(id)).last_update).toBeNull();

    await restart();
    gate.downBytes = Infinity;
    const { rollout } = (await post(`${version}/roll`, { gateways: [id] })).body;
    expect(await until('it is handed over', () => readNote(install, 'request'))).toMatchObject({ answering: ['main'] });
    expect(link.bytes.down).toBeLessThan(750_000);

    const service = { restart, state: () => ({ hasFailed: false, restarts: 0 }) };
    const unit = applyUpdate({ install, service, timers: systemTimers() });
    async function runUnitUntil(text) {
      for (let step = ''; !step.includes(text); ) step = (await unit.next()).value ?? expect.fail(`It ended before "${text}"`);
    }
    const configPath = `gateways/${id}/config`;
    const configState = async () => (await replica.api(configPath)).body.current.state;
    writeFileSync(versionPath(gateway.dataDir), 'of a later version');
    await runUnitUntil('Restarted the service');
    await until('the trial lacks the saved configuration', () => readNote(install, 'health').lacking.includes('cannot be read'));
    rmSync(versionPath(gateway.dataDir));
    gateway.process.signal('SIGHUP');
    await replica.api(configPath, { method: 'PUT', body: { text: 'devices: []', force: true } });
    await runUnitUntil(`Release ${version} passed its trial`);
    expect(await configState()).toBe('waiting');
    await runUnitUntil('Done');
    await until('it takes the configuration', async () => (await configState()) !== 'waiting');
    await untilUpdate(id, version, 'installed');
    expect(await buildOf(id)).toMatchObject({ version, architecture: 'arm64', obstacle: null });
    await until('the rollout has it', async () => (await replica.api(`rollouts/${rollout.id}`)).body.counts.succeeded === 1);
    await until('the downloads are gone', () => downloaded() === 0);
    expect((await post(`${version}/roll`, { gateways: [id], dry_run: true })).body.plan.targets).toMatchObject([
      { state: 'unchanged' },
    ]);
  });

  test('a gateway says why it refuses a release, having fetched none of it, and one that cannot take it is skipped', async () => {
    const { id, link, install, gateway, config } = await startSite();
    for (const [version, reason, edit = {}] of [
      [await add('1.2.0-1', { key: newKey() }), 'not by a key that it trusts'],
      [await add('0.9.0-1'), 'was not signed with --downgrade-from 1.0.0-1'],
      [await add('1.2.0-2'), 'its file is not valid', { busses: {} }],
      [await add('1.2.0-3'), 'has a new id, data_dir or cloud', { cloud: { url: 'mqtt://127.0.0.1:1', token_file: 'token' } }],
    ]) {
      gateway.configure({ ...config, ...edit });
      await post(`${version}/roll`, { gateways: [id] });
      expect((await untilUpdate(id, version, 'refused')).detail).toContain(reason);
    }
    expect([readdirSync(install.downloads), readdirSync(install.updates)]).toEqual([[], []]);
    expect(link.bytes.down).toBeLessThan(20_000);

    const reasonFor = async (version) =>
      (await post(`${version}/roll`, { gateways: [id], dry_run: true })).body.plan.targets[0].detail;
    expect(await reasonFor(await add('1.3.0-1', { architecture: 'amd64' }))).toBe(
      'it is arm64, and the release is only for amd64',
    );
    gateway.configure({ ...config, remote: {} });
    gateway.process.signal('SIGHUP');
    await until('its file forbids it', async () => (await reasonFor('1.2.0-1'))?.includes('remote.update: true'));
  });

  test('a file that is not a whole signed release is refused, and leaves nothing', async () => {
    const { file } = makeRelease(scope, '2.0.0-1');
    const entries = unzipSync(file);
    const rezipped = (change) => zipSync({ ...entries, ...change }, { level: 0 });
    const flipped = (at) => Buffer.from(file).fill(file[at] ^ 1, at, at + 1);
    const before = await piecesHeld();
    for (const [bad, reason] of [
      [Buffer.from('!<arch>\ndebian-binary'.repeat(1000)), 'not what `holdfast-cloud release sign` writes'],
      [file.subarray(0, file.length / 2), 'cut short'],
      [flipped(file.indexOf('2.0.0-1')), 'signature does not match'],
      [flipped(file.length >> 1), 'not what was signed'],
      [rezipped({ extra: Buffer.from('x') }), 'a file that was not signed'],
    ])
      expect(await uploadRelease(cloud, bad)).toMatchObject({ status: 400, body: { error: expect.stringContaining(reason) } });
    expect((await cloud.api('releases', { method: 'POST', body: {} })).body.error).toContain('application/zip');
    expect(await piecesHeld()).toBe(before);
    expect((await post('2.0.0-1/roll', { tags: ['north'] })).status).toBe(404);
  });

  test('a version may be signed again, but never hold other files', async () => {
    const version = await add('3.0.0-1');
    const held = await piecesHeld();
    await add(version, { downgrade_from: ['3.1.0-1'] });
    expect((await uploadRelease(cloud, makeRelease(scope, version, { bundleBytes: 5 }).file)).status).toBe(409);
    const listed = async () => (await cloud.api('releases')).body.releases.filter((release) => release.version === version);
    expect([await listed(), await piecesHeld()]).toMatchObject([[{ downgrade_from: ['3.1.0-1'], is_rolling: false }], held]);
    expect((await cloud.api(`releases/${version}`, { method: 'DELETE' })).status).toBe(204);
    expect(await listed()).toEqual([]);
  });
});
