// The real daemon, against a cloud that only greets and hands out settings.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../../../gateway/config/load.ts';
import { Daemon } from '../../../../gateway/daemon.ts';
import { thisMachine } from '../../../../gateway/machine.ts';
import { storePath } from '../../../../gateway/outbox/files.ts';
import { Store } from '../../../../gateway/outbox/store.ts';
import { silentLog } from '../../../../shared/log.ts';
import { decodeFrame, encodeFrame } from '../../../../shared/wire/frame.ts';
import { UNADDRESSED } from '../../../../shared/wire/messages.ts';
import { DEFAULT_COMMAND_POLICY, NO_SETTINGS } from '../../../../shared/wire/settings.ts';
import { testScope } from '../../../support/scope.ts';
import { virtualTimers } from '../../../support/virtual-bus.ts';

const settingsOf = (version, ratio) => ({
  ...NO_SETTINGS,
  version,
  devices: [{ id: 'METER', ct: [{ fromMs: 0, ratio }], vt: [], groups: [], ...DEFAULT_COMMAND_POLICY }],
});

function connectTo(cloud) {
  return async ({ signal }) => {
    if (!cloud) throw new Error('no route');
    const listeners = [];
    function publish(frame) {
      const { type, epoch, id, monoMs, epochs, settingsVersion } = decodeFrame(frame);
      const { installation, settings } = cloud;
      const answer = (message) => queueMicrotask(() => listeners[0](encodeFrame(message)));
      const ledgers = epochs?.map(({ id }) => ({ epoch: id, through: 0, ranges: [] }));
      if (type === 'hello')
        answer({ type: 'welcome', epoch, id, monoMs, cloudMs: Date.now(), knowsAfter: true, ledgers, installation });
      if (type === 'heartbeat' && settings?.version > settingsVersion) answer({ type: 'settings', ...UNADDRESSED, settings });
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
  return {
    /** Runs for a moment under this id, and returns the CT ratio in force. */
    async run(id, cloud = null) {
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
      await timers.run(1500);
      const ratio = daemon.status().devices[0].ct_ratio;
      await timers.until(daemon.stop());
      return ratio;
    },
    saveAsReleased(settings) {
      const store = new Store(storePath(join(folder, 'data')), 'write');
      store.write({ notes: new Map([['state/settings', settings]]) });
      store.close();
    },
  };
}

const FIRST = { installation: 'first', settings: settingsOf(900, 40) };

test('under a new id the old settings go at once, and its own come though their version is lower', async () => {
  const { run } = site();
  expect([await run('a', FIRST), await run('a')]).toEqual([40, 40]);
  expect([await run('b'), await run('a')]).toEqual([1, 1]);
  await run('a', FIRST);
  expect([await run('b', { ...FIRST, settings: settingsOf(5, 7) }), await run('b')]).toEqual([7, 7]);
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
  expect(await run('b')).toBe(1);
});
