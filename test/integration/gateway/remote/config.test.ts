// Remote configuration between real daemons and the real cloud, on virtual time.
import { existsSync, readFileSync } from 'node:fs';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { addGateway } from '../../../../cloud/registry/gateways.ts';
import { adoptCloudVersion } from '../../../../gateway/config/adopt.ts';
import { loadConfig } from '../../../../gateway/config/load.ts';
import { seededRandom } from '../../../../gateway/simulate/random.ts';
import { ConfiguredBox, meter, siteOf } from '../../../support/configured-box.ts';
import { suiteScope } from '../../../support/scope.ts';
import { startVirtualFleet } from '../../../support/virtual-fleet.ts';

const ONE = siteOf(meter('main', 2));
const TWO = siteOf(meter('main', 2), meter('second', 3));
const WRITING = siteOf(meter('main', 2, ', commands: { start: { table: holding, address: 400, value: 1 } }'));
const PROFILE = 'points:\n  - { name: level, table: holding, address: 0, type: u16 }\n';
const WITH_PROFILE = siteOf('  - { name: main, bus: lan, unit: 2, every: 2s, profile: maps/tank.yaml }\n');

const scope = suiteScope();
let fleet: Awaited<ReturnType<typeof startVirtualFleet>>;
let boxes = [];
let sites = 0;
beforeAll(async () => {
  fleet = await startVirtualFleet(scope);
});
afterEach(async () => {
  fleet.link.isDown = false;
  for (const box of boxes) await box.stop();
  boxes = [];
});

/** The cloud's workers cost the most, so they get one turn however long this is. */
async function pass(seconds) {
  const { database } = fleet.cloud;
  await database.handOverNotices();
  await database.holdDuring(() => fleet.link.run.timers.run(1000 * (seconds - 1)));
  await fleet.pass(1);
}

async function until(probe, seconds = 60) {
  for (let second = 0; second < seconds; second += 4) {
    if (await probe()) return;
    await pass(4);
  }
  throw new Error(`Not within ${seconds} virtual seconds: ${probe}`);
}

async function newSite() {
  const id = `site-${++sites}`;
  const token = await addGateway(fleet.db, id);
  const api = (path = '', ...rest) => fleet.api(`gateways/${id}/config${path}`, ...rest);
  const site = {
    id,
    api,
    box: () => boxes[boxes.push(new ConfiguredBox(fleet, scope, { id, token })) - 1],
    problems: async () => (await fleet.api(`gateways/${id}`)).problems.filter((name) => name.startsWith('config')),
    history: async () => (await api('/versions')).versions.map(({ origin, state }) => `${origin} ${state}`).reverse(),
    set: (text, more = {}) => api('', 'PUT', { text, ...more }),
    async outcome(set) {
      const look = async () => api(`/versions/${(await set).version.version}`);
      await until(async () => !['waiting', 'trying'].includes((await look()).state), 400);
      return look();
    },
  };
  return site;
}

async function runningSite(text = ONE, prepare = () => {}) {
  const site = await newSite();
  const box = site.box();
  prepare(box);
  box.write(text).start();
  await until(async () => (await site.api()).current);
  return [site, box];
}

async function expectCleanAudit({ id }) {
  await pass(4);
  const { totals } = await fleet.api(`gateways/${id}/audit`);
  expect(totals).toMatchObject({ lost: 0, unexplained: 0 });
  expect(totals.stored).toBeGreaterThan(0);
}

describe('a change', () => {
  test('starts from a copy without secrets, is tried and kept, outlasts a restart, and is rolled back', async () => {
    const [site, box] = await runningSite(`  send_every: 2s\n# router: hunter2\n${WITH_PROFILE}`, (own) =>
      own.put('maps/tank.yaml', PROFILE),
    );
    const { current } = await site.api();
    expect(current).toMatchObject({ text: `cloud:\n  send_every: 2s\n${WITH_PROFILE}`, profiles: { 'maps/tank.yaml': PROFILE } });

    const file = box.text;
    const outcome = await site.outcome(site.set(WITH_PROFILE + meter('second', 3) + meter('absent', 9), { note: 'More meters' }));
    expect(outcome).toMatchObject({ state: 'running', author: 'simulation', note: 'More meters', based_on: 1 });
    expect(outcome.reason).toMatch(/^no values from absent/);
    expect(outcome.diff).toContain(`+${meter('second', 3)}`);
    (await box.stop()).start();
    expect([box.text, box.devices]).toEqual([file, ['main', 'second', 'absent']]);
    expect(loadConfig(box.path).cloud.sendEveryMs).toBe(2000);
    expect(box.daemon.status().configuration).toEqual({ source: 'cloud', version: 2, on_trial: false, conflict: false });

    expect((await site.outcome(site.api('/rollback', 'POST'))).state).toBe('running');
    expect([box.devices, box.daemon.status().configuration.source]).toEqual([['main'], 'file']);
    expect((await site.set(current.text)).changed).toBe(false);
    await expectCleanAudit(site);
    expect(await site.history()).toEqual(['found superseded', 'cloud superseded', 'cloud running']);
  });

  test('is undone when a device that answered has stopped, even under a new name', async () => {
    const [site, box] = await runningSite();
    const outcome = await site.outcome(site.set(siteOf(meter('renamed', 9, `, id: ${site.id}.main`))));
    expect(outcome).toMatchObject({ state: 'went_back', ran_at: null, reason: expect.stringMatching(/have stopped: renamed/) });
    await pass(3);
    expect(box.daemon.status().devices).toMatchObject([{ name: 'main', state: 'ok' }]);
    expect([box.warnings, (await site.api()).failed.version]).toEqual([['CONFIG_NOT_TAKEN'], 2]);
    expect(await site.problems()).toEqual(['config_failed']);
    await site.set(TWO);
    expect(await site.problems()).toEqual([]);
    await expectCleanAudit(site);
  });

  test('is undone when a new device keeps the others off the bus, but not for many that are only absent', async () => {
    const [site] = await runningSite();
    async function outcomeWith(site, ...meters) {
      const set = await site.set(ONE + meters.join(''));
      await pass(2);
      await pass(24);
      return site.outcome(set);
    }
    const absent = Array.from({ length: 23 }, (_, index) => meter(`absent${index}`, 10 + index));
    expect(await outcomeWith(site, ...absent)).toMatchObject({
      state: 'running',
      reason: expect.stringMatching(/^no values from .* 18 more$/),
    });
    const [other] = await runningSite();
    const outcome = await outcomeWith(other, meter('hog', 9, ', timeout: 60s'));
    expect(outcome).toMatchObject({ state: 'went_back', reason: expect.stringMatching(/their turn on the bus: main$/) });
  });

  test('is undone when it cuts the gateway off', async () => {
    const slow = ONE.replace('2s', '5m');
    const [site, box] = await runningSite(slow);
    box.isCutOff = ({ cloud }) => cloud.backlogBytesPerSecond !== null;
    const set = await site.set(`${slow}cloud: { backlog_rate: 1kB/s }\n`);
    await until(() => box.daemon.status().configuration.on_trial);
    await pass(300);
    expect(await site.outcome(set)).toMatchObject({ state: 'went_back', reason: expect.stringMatching(/cloud was not reached/) });
  });

  test('is given up when the daemon dies in each trial', async () => {
    const [site, box] = await runningSite();
    const set = await site.set(TWO);
    for (let trial = 0; trial < 3; trial++) {
      await until(() => box.devices.length === 2);
      expect((await box.crash()).start().devices).toEqual(['main']);
    }
    expect(await site.outcome(set)).toMatchObject({ state: 'went_back', reason: 'the gateway stopped during each of 3 trials' });
    await expectCleanAudit(site);
  });

  test('survives a crash or a reload at any moment, on a link that loses and repeats frames', async () => {
    const [site, box] = await runningSite();
    const [{ run }, random] = [fleet.link, seededRandom(5)];
    const { fault } = run;
    run.fault = (share) => share >= 0.05 && random() < share;
    fleet.link.lossRate = 0.05;
    try {
      for (const [round, seconds] of [2, 7, 4].entries()) {
        const [text, devices] = round % 2 === 0 ? [TWO, ['main', 'second']] : [siteOf(meter('other', 2)), ['other']];
        const [before, set] = [box.devices, await site.set(text)];
        await pass(1);
        await pass(seconds);
        if (round === 2) await box.reload();
        else (await box.crash()).start();
        expect([before, devices]).toContainEqual(box.devices);
        expect([(await site.outcome(set)).state, box.devices]).toEqual(['running', devices]);
      }
    } finally {
      run.fault = fault;
    }
    expect((await site.history()).filter((line) => !line.startsWith('cloud'))).toEqual(['found superseded']);
    await expectCleanAudit(site);
  });

  test('waits for a gateway that is offline, which takes only the newest, in many chunks', async () => {
    const [site, box] = await runningSite();
    await box.stop();
    const random = seededRandom(3);
    const long = `${TWO}${Array.from({ length: 1500 }, () => `# ${random()}\n`).join('')}`;
    await site.set(siteOf(meter('never', 2)));
    const set = await site.set(long);
    box.start();
    expect((await site.outcome(set)).state).toBe('running');
    expect(loadConfig(box.path).origin.cloud.read().text).toBe(long);
    expect(await site.history()).toEqual(['found superseded', 'cloud superseded', 'cloud running']);
  });
});

describe("the gateway's file", () => {
  test('decides about writes and about configuring at all, whatever the cloud believes', async () => {
    const [site, box] = await runningSite();
    await expect(site.set(WRITING)).rejects.toThrow(/400.*configuration:4:.*declares the write main.start.*remote.commands/);
    for (const [remote, text, reason] of [
      ['{ configure: true }', WRITING, /version 2:4:.*declares the write main.start/],
      ['{ commands: true }', TWO, /remote.configure/],
    ]) {
      await box.stop();
      await fleet.db.query(`update holdfast.gateways set remote_state = '{}' where id = $1`, [site.id]);
      const set = await site.set(text);
      Object.assign(box, { remote }).write(ONE).start();
      expect(await site.outcome(set)).toMatchObject({ state: 'refused', reason: expect.stringMatching(reason) });
      expect(loadConfig(box.path).origin.cloud).toBeNull();
    }
    await expect(site.set(TWO)).rejects.toThrow(/409.*remote.configure/);
    await Object.assign(box, { remote: '{ configure: true, commands: true }' }).write(ONE).reload();
    await pass(2);
    expect((await site.outcome(site.set(WRITING))).state).toBe('running');
  });

  test('is followed while it is in force, and an edit stops what was set without knowing of it', async () => {
    const [site, box] = await runningSite();
    box.write(siteOf(meter('local', 2)));
    expect((await site.outcome(site.set(TWO))).state).toBe('conflict');
    await box.reload();
    await until(async () => (await site.api()).running_version === 3);
    expect([box.devices, (await site.api()).edit_version]).toEqual([['local'], null]);
    await expect(site.set(TWO)).rejects.toThrow(/409.*changed at the site/);
    expect((await site.outcome(site.set(TWO, { based_on: 3 }))).state).toBe('running');
  });

  test("is in conflict when edited under the cloud's version, until either end settles it", async () => {
    const [site, box] = await runningSite();
    await site.outcome(site.set(TWO));
    async function edit(name) {
      const before = box.devices;
      await box.write(siteOf(meter(name, 2))).reload();
      await until(async () => (await site.api()).edit_version);
      expect([box.devices, box.warnings]).toEqual([before, ['CONFIG_CONFLICT']]);
      expect(await site.problems()).toEqual(['config_conflict']);
    }
    async function expectSettled(devices) {
      await until(async () => (await site.api()).edit_version === null);
      const { current } = await site.api();
      expect([box.devices, box.warnings, current.state]).toEqual([devices, [], 'running']);
      expect(await site.problems()).toEqual([]);
      expect(current.text.match(/(?<=- \{ name: )\w+/g)).toEqual(devices);
    }
    await edit('a');
    await expect(site.set(ONE)).rejects.toThrow(/409.*file has an edit/);
    await site.outcome(site.api('/use', 'POST', { keep: 'cloud' }));
    await expectSettled(['main', 'second']);
    await edit('b');
    await site.outcome(site.api('/use', 'POST', { keep: 'file' }));
    await expectSettled(['b']);

    await site.outcome(site.set(WITH_PROFILE, { profiles: { 'maps/tank.yaml': PROFILE } }));
    await edit('c');
    const kept = adoptCloudVersion(loadConfig(box.path));
    expect(await box.daemon.handlers.useFile()).toBeNull();
    await expectSettled(['main']);
    expect([readFileSync(kept, 'utf8').includes('name: c'), existsSync(`${box.folder}/maps`)]).toEqual([true, false]);

    await site.outcome(site.set(TWO, { force: true }));
    await edit('d');
    await box.daemon.handlers.useFile();
    await expectSettled(['d']);
  });
});

describe("the cloud's copy", () => {
  test('goes to a replacement, whose devices keep their history, and to a gateway whose own copy is damaged', async () => {
    const [site, dead] = await runningSite(WITH_PROFILE, (own) => own.put('maps/tank.yaml', PROFILE));
    await pass(3);
    await dead.stop();
    const box = site.box().write().start();
    await until(async () => (await site.api()).running_version === 2);
    expect((await fleet.api(`gateways/${site.id}`)).devices).toMatchObject([{ id: `${site.id}.main`, state: 'answering' }]);

    (await box.stop()).put('data/site.json', '\0'.repeat(100));
    expect([box.start().devices, box.warnings]).toEqual([[], ['CONFIG_UNREADABLE']]);
    await until(async () => (await site.api()).running_version === 3);
    expect([box.devices, box.warnings]).toEqual([['main'], []]);

    await box.daemon.handlers.useFile();
    await pass(10);
    expect([box.devices, (await site.history()).at(-1)]).toEqual([[], 'edit running']);
    expect(loadConfig(Object.assign(box, { id: 'clone' }).write().path).origin.cloud).toBeNull();
    await expectCleanAudit(site);
  });

  test('brings writes to a replacement only once its file allows them', async () => {
    const [site, dead] = await runningSite(WRITING);
    await dead.stop();
    const box = site.box().write().start();
    await until(async () => (await site.api()).failed);
    await pass(10);
    expect([box.warnings, await site.history()]).toEqual([['CONFIG_NOT_TAKEN'], ['found superseded', 'cloud refused']]);
    await Object.assign(box, { remote: '{ configure: true, commands: true }' }).write().reload();
    await until(async () => (await site.api()).running_version === 3);
    expect([box.devices, box.warnings]).toEqual([['main'], []]);
  });

  test('that is restored from a backup does not undo what was set since', async () => {
    const [site, box] = await runningSite();
    const { database } = fleet.cloud;
    await box.stop();
    const set = await site.set(TWO, { force: true });
    const backup = await database.backUp();
    box.start();
    await site.outcome(set);
    await site.outcome(site.set(siteOf(meter('newest', 2))));
    await database.restore(backup);
    fleet.link.dropConnections();
    await until(async () => (await site.api()).running_version === 3);
    await pass(10);
    expect([box.devices, await site.history()]).toEqual([['newest'], ['found superseded', 'cloud conflict', 'edit running']]);
  });
});
