// The download of a release in virtual time, and what a release on trial may do.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { distrustKey, trustedKeys, trustKey } from '../../../../gateway/credentials/release-keys.ts';
import { checkUpdates } from '../../../../gateway/doctor/updates.ts';
import { MIGRATIONS } from '../../../../gateway/outbox/schema.ts';
import { Download } from '../../../../gateway/remote/update/download.ts';
import { answeringDevices, deliveryProblem, measuringProblem } from '../../../../gateway/remote/update/health.ts';
import { parseList, parseManifest } from '../../../../shared/release/manifest.ts';
import { sha256Of } from '../../../../shared/release/signature.ts';
import { installPackage, makeRelease, newKey, publicPemOf } from '../../../support/releases.ts';
import { suiteScope, testScope } from '../../../support/scope.ts';
import { skippingTimers } from '../../../support/skipping-timers.ts';
import { VirtualGateway } from '../../../support/virtual-gateway.ts';

const BUNDLE_BYTES = 100_000;
const release = makeRelease(suiteScope(), '1.1.0-1', { bundleBytes: BUNDLE_BYTES });

function startSite(conditions = {}) {
  const root = testScope().folder();
  const [install, timers] = [installPackage(root), skippingTimers()];
  const site = {
    ...{ install, pieces: [], told: [], bytesPerSecond: 1e6, outbox: { free_bytes: 1e6, hours_left: 1000 } },
    ...{ hasBacklog: (_nowMs) => false, refusalOf: (_bytes, _nowMs) => null, carry: (data) => data, ...conditions },
    fetchedBytes: () => site.pieces.reduce((sum, { bytes }) => sum + bytes, 0),
    run: () => new Download(host, install, new AbortController().signal, tell).run(parseManifest(release.signed.manifest)),
    whole: () => readdirSync(install.downloads).filter((name) => sha256Of(readFileSync(join(install.downloads, name))) === name),
  };
  const tell = async (detail) => void site.told.push(detail);
  async function call(_topic, { part, from, bytes }) {
    const data = site.carry(Buffer.from(release.parts[part].subarray(from, from + bytes)));
    site.pieces.push({ bytes: data.length, atMs: timers.nowMs() });
    timers.skip((1000 * data.length) / site.bytesPerSecond);
    return { data };
  }
  const host = {
    timers,
    calls: { call, link: { hasBacklog: () => site.hasBacklog(timers.nowMs()) } },
    allowance: { refusalOf: (bytes) => site.refusalOf(bytes, timers.nowMs()) },
    config: () => ({ dataDir: root }),
    status: () => ({ outbox: site.outbox, data: site.data }),
  };
  return site;
}

test('only what changed is fetched, and no byte twice, wherever it is cut off', async () => {
  const cuts = fc.uniqueArray(fc.integer({ min: 1, max: 12 }), { maxLength: 5 });
  const property = fc.asyncProperty(cuts, async (cutCalls) => {
    let calls = 0;
    const site = startSite({ carry: (data) => (cutCalls.includes(++calls) ? expect.fail('cut off') : data) });
    for (const _ of cutCalls) await site.run().catch((error) => expect(error.message).toBe('cut off'));
    await site.run().catch(() => site.run());
    // The list, the bundle and build.json.
    expect(site.whole()).toHaveLength(3);
    expect(site.fetchedBytes()).toBe(site.whole().reduce((sum, name) => sum + release.parts[name].length, 0));
  });
  await fc.assert(property, { seed: 1, numRuns: 10 });
});

test('a part that a power cut has spoilt is fetched again, and wrong bytes from the cloud are refused', async () => {
  const site = startSite();
  await site.run();
  for (const [index, name] of site.whole().entries())
    writeFileSync(join(site.install.downloads, name), Buffer.alloc(10 + 200 * index));
  await site.run();
  expect(site.whole()).toHaveLength(3);
  await expect(startSite({ carry: (data) => data.fill(1) }).run()).rejects.toThrow('not what was signed');
  await expect(startSite({ carry: () => Buffer.alloc(0) }).run()).rejects.toThrow('wrong size');
});

test('it gives way to readings, and takes a slow link for a second at a time', async () => {
  const hasBacklog = (nowMs) => nowMs < 60_000 || (nowMs > 70_000 && nowMs < 90_000);
  const site = startSite({ hasBacklog, bytesPerSecond: 4000 });
  await site.run();
  expect(site.pieces.filter(({ atMs, bytes }) => hasBacklog(atMs) || bytes > 4096)).toEqual([]);
  expect(site.told.filter((detail) => detail.includes('its readings go first'))).toHaveLength(2);
});

test('it does not wait for readings that the data budget holds back', async () => {
  const site = startSite({ hasBacklog: (nowMs) => nowMs < 60_000, data: { budget: { state: 'holding' } } });
  await site.run();
  expect(site.whole()).toHaveLength(3);
  expect(site.pieces.filter(({ atMs }) => atMs >= 60_000)).toEqual([]);
});

test('it begins only when all of it fits in the data budget, and says so once', async () => {
  const nextMonthMs = 86_400_000;
  const site = startSite({ refusalOf: (bytes, nowMs) => (bytes > BUNDLE_BYTES && nowMs < nextMonthMs ? 'no room' : null) });
  await site.run();
  expect(site.pieces.filter(({ atMs }) => atMs < nextMonthMs)).toHaveLength(1);
  expect(site.told.filter((detail) => detail.endsWith('waiting: no room'))).toHaveLength(1);
  expect(site.whole()).toHaveLength(3);
});

test('it takes no room that the outbox would need in an outage', async () => {
  const site = startSite({ outbox: { free_bytes: 1e15, hours_left: 40 } });
  await expect(site.run()).rejects.toThrow('too little disk');
  expect(site.pieces).toEqual([]);
});

test('no path in a release leads out of its folder', () => {
  const part = { sha256: sha256Of(''), bytes: 0 };
  const listOf = (path) => JSON.stringify([{ path, executable: false, ...part, part }]);
  for (const path of ['', '.', '..', '../a', 'a/../../b', 'a/./b', '/etc/a', 'a//b', 'a/', 'a\0', 'a\n'])
    expect(() => parseList(listOf(path)), path).toThrow('not a plain relative path');
  expect(parseList(listOf('node_modules/@a/b-c/.d.json'))).toHaveLength(1);
});

test('a key is trusted as editors save it, and a private key never', () => {
  const [install, key] = [installPackage(testScope().folder()), newKey()];
  const trust = (text, encoding = 'utf8') => trustKey(install, Buffer.from(text, encoding));
  const saved = `\ufeffOur key\r\n${publicPemOf(key).replaceAll('\n', '\r\n')}`;
  expect([trust(saved), trust(saved, 'utf16le')]).toEqual(Array(2).fill(trust(publicPemOf(key))));
  expect(trustedKeys(install)).toHaveLength(2);
  expect(() => trust(key.export({ type: 'pkcs8', format: 'pem' }))).toThrow('must stay with you');
  expect(() => trust('ssh-ed25519 AAAA')).toThrow('not an Ed25519 public key');
});

test('doctor warns of updates that are only half set up', () => {
  const install = installPackage(testScope().folder());
  const found = (update, where = install) =>
    checkUpdates({ remote: { update } }, where)
      .map(({ level, message }) => `${level}: ${message}`)
      .join();
  expect(found(true)).toMatch(/^ok: .*[0-9a-f]{16}$/);
  expect(found(false)).toMatch(/^warning: .*updates are off/);
  expect(found(true, null)).toMatch(/^warning: .*not the .deb/);
  distrustKey(install, trustedKeys(install)[0].fingerprint);
  expect(found(true)).toMatch(/^warning: .*trusts no key/);
  expect(found(false)).toBe('');
});

test('a version on trial must read what answered before, store it, and have an ack', () => {
  const device = (name, state, last_good_age_ms) => ({ name, state, last_good_age_ms });
  const good = {
    devices: [device('main', 'ok', 5), device('odd', 'partial', 5), device('dead', 'silent', null)],
    outbox: { problem: null },
    link: { state: 'connected', problem: null, last_ack_age_ms: 5 },
  };
  const lacking = (change) =>
    measuringProblem({ ...good, ...change }, answeringDevices(good)) ?? deliveryProblem({ ...good, ...change }, 1000);
  expect(lacking({})).toBeNull();
  expect(lacking({ devices: [good.devices[0], device('odd', 'failing', null)] })).toContain('did not read odd');
  expect(lacking({ outbox: { problem: 'disk I/O error' } })).toContain('could not store');
  expect(lacking({ link: { ...good.link, state: 'disconnected' } })).toContain('did not reach the cloud');
  for (const last_ack_age_ms of [null, 1500])
    expect(lacking({ link: { ...good.link, last_ack_age_ms } })).toContain('did not acknowledge');
});

test('a release on trial leaves the outbox in the format of the version before', () => {
  const gateway = new VirtualGateway();
  const restart = () => {
    gateway.run(5);
    gateway.recorder.close();
    gateway.start();
  };
  const step = vi.fn();
  MIGRATIONS.push(step);
  vi.stubEnv('HOLDFAST_PROGRAM', join(testScope().folder(), 'opt/holdfast/releases/1.1.0-1'));
  onTestFinished(() => void (MIGRATIONS.splice(0) && vi.unstubAllEnvs()));
  restart();
  restart();
  expect(step).not.toHaveBeenCalled();
  vi.unstubAllEnvs();
  restart();
  expect(step).toHaveBeenCalledOnce();
  expect(gateway.contents().polls).toHaveLength(15);
});
