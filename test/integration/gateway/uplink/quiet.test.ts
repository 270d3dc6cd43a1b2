// What a small site says and when, with real daemons and the real cloud on virtual time.
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { seededRandom } from '../../../../gateway/simulate/random.ts';
import { decodeFrame, encodeFrame } from '../../../../shared/wire/frame.ts';
import { suiteScope } from '../../../support/scope.ts';
import { startVirtualFleet } from '../../../support/virtual-fleet.ts';
import { watchLink } from '../../../support/watched-link.ts';

const MINUTE = 60;
const scope = suiteScope();
let fleet: Awaited<ReturnType<typeof startVirtualFleet>>;
let sites = 0;
beforeAll(async () => {
  fleet = await startVirtualFleet(scope, { periodicWork: false });
});
afterEach(() => fleet.stopAll());

const POINTS = [{ name: 'level', table: 'holding', address: 0, type: 'u16' }];
const HIGH = { name: 'High', device: 'm0', when: [{ type: 'threshold', variable: 'level', operator: '>', value: 50 }] };

/** Connected and settled, with nothing counted yet. */
async function startSite({
  meters = 1,
  every = '1m',
  send_every = undefined,
  record_every = undefined,
  prepare = (_link) => {},
} = {}) {
  const id = `site-${++sites}`;
  await fleet.api('gateways', 'POST', { id });
  const link = watchLink(fleet, id);
  prepare(link);
  const commands = { start: { table: 'holding', address: 400, value: 1 } };
  const devices = Array.from({ length: meters }, (_, n) => ({
    name: `m${n}`,
    bus: 'lan',
    unit: 10 + n,
    every,
    record_every,
    points: POINTS,
    commands,
  }));
  const gateway = fleet.start(id, devices);
  const units = devices.map(({ unit }) => gateway.run.plant.simulator.addUnit(unit));
  const setLevel = (level) => units.map((unit) => unit.setWords('holding', 0, [level]));
  setLevel(10);
  units[0].setWords('holding', 400, [0]);
  Object.assign(gateway.site, { rules: [HIGH], cloud: { url: 'mqtt://127.0.0.1:1883', token_file: 'token', send_every } });
  await Promise.all([gateway.reload(), fleet.stride(2 * MINUTE)]);
  link.take();
  const device = `${id}.m0`;
  return {
    ...{ id, device, link, gateway, setLevel, meter: units[0] },
    shown: () => fleet.api(`gateways/${id}`),
    stateOfDevice: async () => (await fleet.api(`gateways/${id}`)).devices[0].state,
    ageSeconds: async () => (fleet.nowMs() - Date.parse((await fleet.api(`devices/${device}/latest`)).event_time)) / 1000,
    async commandSeconds() {
      const startMs = fleet.nowMs();
      const asked = await fleet.api(`devices/${device}/commands`, 'POST', { name: 'start', expires_in: '10m' });
      const run = () => fleet.api(`devices/${device}/command-results/${asked.id}`);
      await secondsUntil(async () => (await run()).outcome !== 'pending', 1);
      expect((await run()).outcome).toBe('done');
      return (fleet.nowMs() - startMs) / 1000;
    },
    /** Stops it, and compares the ends. */
    async expectAllStored() {
      const accepted = gateway.daemon.status().outbox.accepted_seq;
      await fleet.stopAll();
      const { totals } = await fleet.api(`gateways/${id}/audit`);
      expect(totals).toMatchObject({ pending: 0, lost: 0, unexplained: 0 });
      expect(totals.stored).toBeGreaterThanOrEqual(accepted);
    },
  };
}

async function secondsUntil(holds, stepSeconds = 5) {
  const startMs = fleet.nowMs();
  for (let steps = 0; !(await holds()); steps++) {
    if (steps === 100) throw new Error(`It never came about that ${holds}`);
    await fleet.stride(stepSeconds);
  }
  return (fleet.nowMs() - startMs) / 1000;
}

describe('with the defaults', () => {
  test('polls of one instant go at once in one frame, with no heartbeat or keep-alive, and share their acks', async () => {
    const site = await startSite({ meters: 3, every: '10s' });
    await fleet.stride(5 * MINUTE);
    expect(site.link.take()).toEqual({ batch: 30, ack: 6 });
    expect(await site.ageSeconds()).toBeLessThan(12);
    expect(await site.shown()).toMatchObject({
      link: 'online',
      problems: [],
      pending: 0,
      silent_after_ms: 30_000,
      held_for_ms: 0,
    });
    await site.expectAllStored();
  });

  test('a frame that is lost on its way is sent again once the next has shown the hole', async () => {
    const site = await startSite({ every: '10s' });
    let toLose = 1;
    site.link.isLost = ({ type, isOneWay }) => type === 'batch' && isOneWay && toLose-- > 0;
    await secondsUntil(() => toLose <= 0, 1);
    await fleet.stride(11);
    const [{ stored, newest }] = await fleet.db.query(
      'select count(*) as stored, max(seq) as newest from records where gateway_id = $1',
      [site.id],
    );
    expect([stored, newest]).toEqual(Array(2).fill(site.gateway.daemon.status().outbox.accepted_seq));
  });

  test('an idle site sends signs of life and an hourly heartbeat, and soon gives up a dead link', async () => {
    const site = await startSite({ every: '15m' });
    await fleet.stride(15 * MINUTE);
    site.link.take();
    await fleet.stride(60 * MINUTE);
    const { alive, ack, ...others } = site.link.take();
    expect(others).toEqual({ batch: 4, heartbeat: 1, pong: 1 });
    expect(alive).toBeLessThanOrEqual(48);
    expect(ack).toBeLessThanOrEqual(12);
    expect(await site.shown()).toMatchObject({ link: 'online', problems: [], silent_after_ms: 150_000 });
    site.link.forget();
    site.link.refusal = new Error('no route');
    const isGivenUp = () => site.gateway.daemon.status().link.state === 'disconnected';
    expect(await secondsUntil(isGivenUp)).toBeLessThanOrEqual(75 + 50);
  });

  test('a cloud that has lost the heartbeat asks for another', async () => {
    const site = await startSite();
    await fleet.db.query('update holdfast.gateways set health = null, last_heartbeat = null where id = $1', [site.id]);
    expect(await secondsUntil(async () => (await site.shown()).health)).toBeLessThanOrEqual(65);
  });

  test('a cloud without the capability gets a heartbeat each minute, and only frames that it knows', async () => {
    function asOlderCloud(frame) {
      const message = decodeFrame(frame);
      return message.type === 'welcome' ? encodeFrame({ ...message, capabilities: undefined }) : frame;
    }
    const { link } = await startSite({ every: '30s', prepare: (link) => Object.assign(link, { rewrite: asOlderCloud }) });
    await fleet.stride(5 * MINUTE);
    expect(link.up.filter(({ isOneWay, life, cadence }) => isOneWay || life || cadence)).toEqual([]);
    expect(link.take()).toEqual({ batch: 10, ack: 10, heartbeat: 5, pong: 5 });
  });

  test('a refused token is tried ever less often, and a good one is taken at the next attempt', async () => {
    const refusal = Object.assign(new Error('not authorised'), { code: 5 });
    const site = await startSite({ every: '1h', prepare: (link) => Object.assign(link, { refusal }) });
    await fleet.stride(60 * MINUTE);
    expect(site.link.attempts.length).toBeLessThan(20);
    expect(site.gateway.daemon.status().link.problem).toMatch(/refused the token/);
    site.link.refusal = null;
    expect(await secondsUntil(async () => (await site.shown()).link === 'online', MINUTE)).toBeLessThanOrEqual(3600);
  });
});

describe('with send_every', () => {
  test('a site that keeps to its cadence is never late or silent, and one that stops is', async () => {
    const site = await startSite({ send_every: '15m', prepare: (link) => Object.assign(link, { idleLimitMs: 300_000 }) });
    const from = fleet.nowMs();
    const seen = new Set();
    for (let minutes = 0; minutes < 30; minutes += 3) {
      await fleet.stride(3 * MINUTE);
      const { link, problems, pending, devices } = await site.shown();
      expect({ link, problems, pending, state: devices[0].state }).toEqual({
        link: 'online',
        problems: [],
        pending: 0,
        state: 'answering',
      });
      expect(await site.ageSeconds()).toBeLessThan(16 * MINUTE);
      for (const { state } of (await fleet.api(`devices/${site.device}/coverage?from=${from}`)).segments) seen.add(state);
    }
    expect([...seen].sort()).toEqual(['measured', 'on_its_way']);
    const { batch, alive, heartbeat = 0 } = site.link.take();
    expect(batch).toBeLessThanOrEqual(3);
    expect(batch + alive + heartbeat).toBeLessThanOrEqual(8);
    expect(site.link.attempts).toHaveLength(2);
    expect(await site.shown()).toMatchObject({ held_for_ms: 900_000, silent_after_ms: 570_000 });

    // Its will is lost too.
    fleet.link.isDown = true;
    expect(await secondsUntil(async () => (await site.shown()).link === 'silent', MINUTE)).toBeLessThanOrEqual(570 + MINUTE);
    await fleet.stride(20 * MINUTE);
    fleet.link.isDown = false;
    await secondsUntil(async () => (await site.shown()).link === 'online', 30);
    const { segments } = await fleet.api(`devices/${site.device}/coverage?from=${from}`);
    expect(segments.map(({ state }) => state).slice(0, 3)).toEqual(['measured', 'filled_in', 'measured']);
    await site.expectAllStored();
  });

  test('an alarm, its readings, a command and its result do not wait', async () => {
    const site = await startSite({ every: '10s', send_every: '1h' });
    await fleet.stride(4 * MINUTE);
    site.setLevel(90);
    await fleet.stride(11);
    expect((await fleet.api(`inbox?gateway=${site.id}`)).alarms).toMatchObject([{ name: 'High' }]);
    expect((await fleet.api(`devices/${site.device}/latest`)).values.level.value).toBe(90);
    await fleet.stride(4 * MINUTE);
    expect(await site.commandSeconds()).toBeLessThanOrEqual(2);
    await fleet.stride(MINUTE);
    expect(site.gateway.daemon.status().link.sending).toMatchObject({ every_ms: 3_600_000, waiting: 6 });
    await site.expectAllStored();
  });

  test('it learns the limit of a NAT that forgets sooner, and commands then come at once', async () => {
    const site = await startSite({
      every: '5m',
      send_every: '15m',
      prepare: (link) => Object.assign(link, { idleLimitMs: 100_000 }),
    });
    await fleet.stride(15 * MINUTE);
    const connections = site.link.attempts.length;
    for (let tries = 0; tries < 3; tries++) {
      await fleet.stride(200);
      expect(await site.commandSeconds()).toBeLessThanOrEqual(2);
    }
    expect(site.link.attempts).toHaveLength(connections);
    await site.expectAllStored();
  });

  test('a connection that is closed while idle does not shorten the pauses, and steady sendings share their acks', async () => {
    const site = await startSite({ send_every: '5m' });
    fleet.link.dropConnections();
    await fleet.stride(15 * MINUTE);
    site.link.take();
    await fleet.stride(5 * 285);
    expect(site.link.take()).toEqual({ batch: 5, ack: 1 });
  });

  test('a meter that keeps flapping costs a few frames, and its state is still right', async () => {
    const site = await startSite({ every: '10s', send_every: '15m' });
    for (let flaps = 0; flaps < 15; flaps++) {
      const mend = site.meter.inject({ kind: 'drop' });
      await fleet.stride(40);
      mend();
      await fleet.stride(40);
    }
    const { heartbeat, batch } = site.link.take();
    expect(heartbeat).toBeGreaterThan(2);
    expect(heartbeat + batch).toBeLessThan(25);
    await fleet.stride(290);
    expect((await site.shown()).troubled_devices).toBe(0);
    expect(await site.stateOfDevice()).toBe('answering');
  });

  test('alarms in a row are each shown as over, and do not delay the news of a meter that stops', async () => {
    const site = await startSite({ every: '10s', send_every: '24h' });
    for (let alarms = 0; alarms < 3; alarms++) {
      site.setLevel(60);
      await fleet.stride(12);
      site.setLevel(10);
      await fleet.stride(12);
      expect((await site.shown()).active_alarms).toBe(0);
    }
    site.meter.inject({ kind: 'drop' });
    await fleet.stride(50);
    expect(await site.stateOfDevice()).toBe('not_answering');
  });

  test('live data has the polls that record_every leaves out, also without send_every', async () => {
    const site = await startSite({ every: '10s', record_every: '1h' });
    expect(await fleet.api(`devices/${site.device}/live`, 'PUT', {})).toMatchObject({
      held_for_ms: 0,
      record_every_ms: 3_600_000,
    });
    await fleet.stride(30);
    expect(await site.ageSeconds()).toBeLessThan(12);
  });

  test('live data comes at once, outlasts a reconnection, and ends by itself or on request', async () => {
    const site = await startSite({ every: '10s', send_every: '24h' });
    const live = (method = 'GET', body = undefined) => fleet.api(`devices/${site.device}/live`, method, body);
    async function isFresh() {
      await fleet.stride(30);
      return (await site.ageSeconds()) < 12;
    }
    expect(await isFresh()).toBe(false);
    expect(await live('PUT', { for_ms: 100_000 })).toMatchObject({ state: 'asked', held_for_ms: 86_400_000 });
    expect([await isFresh(), (await live()).state]).toEqual([true, 'live']);
    fleet.link.dropConnections();
    expect([await isFresh(), await isFresh(), (await live()).state]).toEqual([true, true, 'live']);
    expect([await isFresh(), (await live()).state]).toEqual([false, 'off']);
    await live('PUT', {});
    expect(await isFresh()).toBe(true);
    await live('DELETE');
    expect(await isFresh()).toBe(false);
    site.link.take();
    await fleet.stride(10 * MINUTE);
    expect(site.link.take()).not.toHaveProperty('nudge');
    await expect(live('PUT', { for_ms: 86_400_000 })).rejects.toThrow('400');
    await fleet.stopAll();
    await fleet.stride(1);
    await expect(live('PUT', {})).rejects.toThrow(/409.*not online/);
  });

  test.each([undefined, '2m'])('every record arrives through lost frames, cuts and restarts (%s)', async (send_every) => {
    const random = seededRandom(Number(process.env.HOLDFAST_SEED ?? 1));
    const site = await startSite({ every: '20s', send_every });
    site.link.isLost = () => random() < 0.15;
    const faults = [
      () => site.link.forget(),
      () => fleet.link.dropConnections(),
      () => site.setLevel(random() * 100),
      async () => {
        site.gateway.stop('clean');
        await secondsUntil(() => site.gateway.mayStart, 1);
        site.gateway.start();
      },
    ];
    for (let step = 0; step < 10; step++) {
      await faults[Math.floor(random() * faults.length)]();
      await fleet.stride(random() * 90);
    }
    site.link.isLost = () => false;
    await fleet.stride(3 * MINUTE);
    expect(site.gateway.daemon.status().link.state).toBe('connected');
    await site.expectAllStored();
  });
});
