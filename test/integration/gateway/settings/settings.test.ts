// The real daemon, against a cloud that only greets and hands out settings.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { sectionStatuses, settingsMessage } from '../../../../cloud/settings/sections.ts';
import { loadConfig } from '../../../../gateway/config/load.ts';
import { Daemon } from '../../../../gateway/daemon.ts';
import { thisMachine } from '../../../../gateway/machine.ts';
import { storePath } from '../../../../gateway/outbox/files.ts';
import { readSavedState } from '../../../../gateway/outbox/inspect.ts';
import { Store } from '../../../../gateway/outbox/store.ts';
import { silentLog } from '../../../../shared/log.ts';
import { toFlat } from '../../../../shared/wire/flat-settings.ts';
import { decodeFrame, encodeFrame } from '../../../../shared/wire/frame.ts';
import { UNADDRESSED } from '../../../../shared/wire/messages.ts';
import { DEFAULT_SETTINGS, SECTION_SCHEMAS } from '../../../../shared/wire/settings.ts';
import { testScope } from '../../../support/scope.ts';
import { virtualTimers } from '../../../support/virtual-bus.ts';

const ratios = (ratio, rest = {}) => [{ device: 'METER', ct: [{ fromMs: 0, ratio }], vt: [], ...rest }];
const settingsOf = (version, ratio) => toFlat({ ...DEFAULT_SETTINGS, ratios: ratios(ratio) }, version);

/** With `settings` it is a 0.1.0 cloud. With `content` it sends that as today's does, by what the gateway has told it. */
function connectTo(cloud) {
  return async ({ signal }) => {
    if (!cloud) throw new Error('no route');
    const listeners = [];
    function publish(frame) {
      const message = decodeFrame(frame);
      const { type, epoch, id, monoMs, epochs, settingsVersion, capabilities, sections } = message;
      const { installation, settings, content, version } = cloud;
      const answer = (message) => queueMicrotask(() => listeners[0](encodeFrame(message)));
      const ledgers = epochs?.map(({ id }) => ({ epoch: id, through: 0, ranges: [] }));
      const time = { epoch, id, monoMs, cloudMs: Date.now() };
      if (type === 'hello') {
        Object.assign(cloud, { capabilities, answers: cloud.staleAnswers ?? sections ?? null, heartbeats: [], sent: [] });
        answer({ type: 'welcome', ...time, knowsAfter: true, ledgers, installation, hasSettings: Boolean(settings ?? content) });
      }
      if (type !== 'heartbeat') return;
      cloud.heartbeats.push(message);
      Object.assign(cloud, { heldVersion: settingsVersion }, sections !== undefined && { answers: sections });
      if (cloud.heartbeats.length !== cloud.losesPong) answer({ type: 'pong', ...time, cloned: false });
      if (settings?.version > settingsVersion) answer({ type: 'settings', ...UNADDRESSED, settings });
      if (!(version > settingsVersion)) return;
      cloud.sent.push(settingsMessage({ ...DEFAULT_SETTINGS, ...content }, cloud));
      answer(cloud.sent.at(-1));
    }
    const closed = new Promise((resolve) => signal.addEventListener('abort', resolve));
    return { publish, closed, onFrame: (listener) => listeners.push(listener) };
  };
}

function site() {
  const folder = testScope().folder();
  const path = join(folder, 'gateway.yaml');
  writeFileSync(join(folder, 'token'), 'token');
  const timers = virtualTimers();
  const last = {};
  return {
    last,
    saved: () => readSavedState(join(folder, 'data'), 'settings').get('settings'),
    /** Runs for a moment under this id, and returns the CT ratio in force. */
    async run(id, cloud = null, forMs = 1500) {
      writeFileSync(
        path,
        `id: ${id}
data_dir: data
cloud: { url: "mqtt://127.0.0.1", token_file: token }
buses: { lan: { tcp: "127.0.0.1:1" } }
devices: [{ name: m, id: METER, bus: lan, unit: 1, every: 1h, ct_ratio: 1, points: [{ name: I, table: input, address: 0, type: f32, ct: true }] }]`,
      );
      const openLink = () => Promise.reject(new Error('no meter'));
      const machine = { ...thisMachine(), timers, openLink, openUplink: connectTo(cloud), isNtpSynchronized: async () => false };
      const daemon = new Daemon(loadConfig(path), silentLog, machine);
      await timers.run(forMs);
      last.status = daemon.status();
      await timers.until(daemon.stop());
      return last.status.devices[0].ct_ratio;
    },
    saveAsReleased(settings) {
      const store = new Store(storePath(join(folder, 'data')), 'write');
      store.write({ notes: new Map([['state/settings', settings]]) });
      store.close();
    },
  };
}

const FIRST = { installation: 'first', settings: settingsOf(900, 40) };

test('under a new id the old settings stand in until the cloud is heard, and its own come though their version is lower', async () => {
  const { run } = site();
  expect([await run('a', FIRST), await run('a')]).toEqual([40, 40]);
  expect([await run('b'), await run('b', { installation: 'first' }), await run('b')]).toEqual([40, 1, 1]);
  await run('a', FIRST);
  expect([await run('b', { ...FIRST, settings: settingsOf(5, 7) }), await run('b')]).toEqual([7, 7]);
});

test('the ratio does not fall back to the file while the settings of a new id are on their way', async () => {
  const { run } = site();
  await run('a', FIRST);
  // Its welcome says that there are some, but they do not arrive.
  expect(await run('b', { installation: 'first', content: {} }, 70_000)).toBe(40);
  expect(
    await run('b', { installation: 'first', version: 1, content: { ratios: ratios(50, { phase: 1 }) } }),
    'when its own are refused',
  ).toBe(1);
});

test("another installation's settings replace them under the same id, and a restored one's do not", async () => {
  const { run } = site();
  await run('a', FIRST);
  expect(await run('a', { ...FIRST, settings: settingsOf(5, 7) })).toBe(40);
  expect(await run('a', { installation: 'second', settings: settingsOf(5, 7) })).toBe(7);
  expect([await run('a', { installation: 'third' }), await run('a')]).toEqual([1, 1]);
});

test('what 0.1.0 saved stays through an upgrade with no uplink, and belongs to the id and the cloud that it had', async () => {
  const { run, saveAsReleased } = site();
  await run('a');
  saveAsReleased(FIRST.settings);
  expect([await run('a'), await run('a', { installation: 'first' }), await run('a', { installation: 'second' })]).toEqual([
    40, 40, 1,
  ]);
  saveAsReleased(FIRST.settings);
  expect(await run('b', {})).toBe(1);
});

describe('sections', () => {
  const cloudWith = (version, content, rest = {}) => ({ installation: 'first', version, content, ...rest });
  const statuses = (cloud) =>
    Object.fromEntries(
      sectionStatuses({ ...DEFAULT_SETTINGS, ...cloud.content }, cloud).map(({ section, status, reason }) => [
        section,
        reason ? `${status}: ${reason}` : status,
      ]),
    );
  const uplink = { maxPayloadBytes: 2000 };
  const withContent = ({ sections }) => sections.filter(({ content }) => content).map(({ name }) => name);

  test('only what changed is sent, what is no longer listed returns to its default, and 0.1.0 can read what is saved', async () => {
    const { run, saved } = site();
    expect(await run('a', cloudWith(1, { ratios: ratios(40), uplink }))).toBe(40);
    const second = cloudWith(2, { ratios: ratios(50), uplink });
    expect(await run('a', second, 5000)).toBe(50);
    expect(second.sent.map(withContent)).toEqual([['ratios']]);
    expect(new Set(Object.values(statuses(second)))).toEqual(new Set(['applied']));
    expect(saved()).toMatchObject({ ...settingsOf(2, 50), ...uplink });
    expect(await run('a', cloudWith(3, { uplink }))).toBe(1);
    expect(saved()).toMatchObject({ version: 3, devices: [], ...uplink });
  });

  test('a heartbeat carries answers only until one with them is answered', async () => {
    const cloud = cloudWith(1, { ratios: ratios(40) }, { losesPong: 2 });
    await site().run('a', cloud, 15_000);
    expect(cloud.heartbeats.map((beat) => 'sections' in beat).slice(0, 5)).toEqual([false, true, true, false, false]);
    expect(cloud.sent).toHaveLength(1);
  });

  test('an unknown key, an unknown section and invalid content are each refused whole, and hold up nothing else', async () => {
    const { run, last } = site();
    await run('a', cloudWith(1, { ratios: ratios(40) }));
    const command_policy = [{ device: 'METER', timeoutMs: -1, maxRetry: 1 }];
    const cloud = cloudWith(2, { ratios: ratios(50, { phase: 1 }), constructor: { on: true }, command_policy, uplink });
    expect(await run('a', cloud, 70_000)).toBe(40);
    expect(statuses(cloud)).toEqual({
      ratios: 'needs_upgrade: this version of Holdfast does not know phase',
      constructor: 'needs_upgrade: this version of Holdfast does not know the section',
      command_policy: expect.stringMatching(/^refused: command_policy.0.timeoutMs: /),
      rules: 'applied',
      uplink: 'applied',
    });
    expect(cloud.sent).toHaveLength(1);
    expect(await run('a'), 'after a restart').toBe(40);
    expect(last.status.refused_settings.map(({ section }) => section).sort()).toEqual([
      'command_policy',
      'constructor',
      'ratios',
    ]);
    expect(last.status.warnings).toContainEqual(
      expect.objectContaining({ code: 'SETTINGS_REFUSED', message: expect.stringContaining('phase') }),
    );
    await run('a', cloudWith(3, { ratios: ratios(40) }));
    expect(last.status).toMatchObject({ refused_settings: [], devices: [{ ct_ratio: 40 }] });
  });

  test('an upgrade applies a refused section with no uplink, and going back refuses it again', async () => {
    const { run, last } = site();
    const content = { ratios: ratios(50, { phase: 1 }) };
    expect(await run('a', cloudWith(1, content))).toBe(1);
    const today = SECTION_SCHEMAS.ratios;
    const goBack = () => void Object.assign(SECTION_SCHEMAS, { ratios: today });
    onTestFinished(goBack);
    SECTION_SCHEMAS.ratios = z.array(today.element.extend({ phase: z.number() }));
    expect(await run('a')).toBe(50);
    await run('a', cloudWith(2, { ...content, uplink }));
    goBack();
    await run('a');
    expect(last.status.refused_settings).toMatchObject([{ section: 'ratios' }]);
  });

  test('a cloud that wrongly believes a section to be held is put right', async () => {
    const { run } = site();
    const first = cloudWith(1, { ratios: ratios(40) });
    await run('a', first, 5000);
    await run('a', cloudWith(2, { ratios: ratios(50) }));
    const cloud = cloudWith(3, first.content, { staleAnswers: first.answers });
    expect(await run('a', cloud, 70_000)).toBe(40);
    expect(cloud.sent.map(withContent)).toEqual([[], ['ratios']]);
  });

  test("another installation hears that the first one's are gone", async () => {
    const { run } = site();
    await run('a', cloudWith(900, { ratios: ratios(40) }));
    const cloud = cloudWith(5, { ratios: ratios(40) }, { installation: 'second' });
    expect(await run('a', cloud)).toBe(40);
    expect(cloud.sent.map(withContent)).toEqual([['ratios']]);
  });

  test('what the flat form cannot carry is never shown as applied on a 0.1.0 gateway', () => {
    const content = { ratios: ratios(50, { phase: 1 }), later: [1], uplink };
    const cloud = { content, version: 7, heldVersion: 7, capabilities: [], answers: null };
    const needsUpgrade = expect.stringMatching(/^needs_upgrade/);
    expect(statuses(cloud)).toMatchObject({ ratios: needsUpgrade, later: needsUpgrade, uplink: 'applied' });
  });
});
