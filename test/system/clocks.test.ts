import { beforeAll, describe, expect, test } from 'vitest';
import { Simulator } from '../../gateway/simulate/simulator.ts';
import { wrongClock } from '../../scripts/rigs/faketime.ts';
import { postgresTool, queryOnce, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools, until } from '../../scripts/rigs/processes.ts';
import { event, layoutOf, reading } from '../../scripts/rigs/scripted-gateway.ts';
import { CloudRig, GatewayRig } from '../../scripts/rigs/site.ts';
import { startTestCloud } from '../support/cloud.ts';
import { suiteScope, testScope } from '../support/scope.ts';

const DAY_MS = 86_400_000;

describe.skipIf(!hasTools(postgresTool('postgres'), 'faketime'))('wrong clocks', () => {
  const suite = suiteScope();
  let postgres: unknown;
  beforeAll(async () => {
    postgres = await startPostgres(suite, { fsync: 'off' });
  });

  async function realSite(config = {}) {
    const scope = testScope();
    const env = { DATABASE_URL: await postgres.createDatabase() };
    const cloud = await CloudRig.start(scope, env);
    const simulator = new Simulator();
    simulator.addUnit(1).set('holding', 0, 7);
    const buses = { lan: { tcp: `127.0.0.1:${await simulator.listen()}` } };
    scope.defer(() => simulator.close());
    const devices = [
      { name: 'main', bus: 'lan', unit: 1, every: '50ms', points: [{ name: 'v', table: 'holding', address: 0, type: 'u16' }] },
    ];
    const gateway = new GatewayRig(scope, {
      cloud: { port: cloud.mqttPort, token: await cloud.addGateway('site') },
      config: { outbox: { commit_every: '100ms' }, buses, devices, ...config },
    });
    async function restartCloud(offset) {
      await cloud.process.stop();
      Object.assign(env, { LD_PRELOAD: '' }, offset && wrongClock(offset));
      await cloud.start();
      env.LD_PRELOAD = '';
    }
    const count = async (where) =>
      Number((await queryOnce(env.DATABASE_URL, `select count(*) from records where ${where}`))[0].count);
    return { cloud, gateway, restartCloud, count };
  }

  const misdated = (column) => `${column} not between now() - interval '10 minutes' and now() + interval '1 second'`;

  test('a cloud that is 40 days behind misdates nothing, and is named', async () => {
    const { cloud, gateway, restartCloud, count } = await realSite();
    await cloud.cli('retention', 'set', '30d');
    await restartCloud('-40d');
    await until('the cloud doubts', async () => (await cloud.cli('clock', 'show')).status === 1);
    expect((await cloud.cli('clock', 'confirm')).stderr).toContain('cannot both be right');
    await gateway.start();
    await until('readings are stored', async () => (await count("kind = 'reading'")) > 20);
    await until('the wrong clock is named', async () =>
      (await cloud.cli('clock', 'show')).stdout.includes("cloud's machine is 40d behind"),
    );
    expect(cloud.process.output.stderr).toContain('40d behind');
    expect((await gateway.status()).warnings.map(({ code }) => code)).not.toContain('CLOCK_WRONG');

    await restartCloud(null);
    await gateway.until('it is connected again', ({ link, clock }) => link.state === 'connected' && clock.state === 'synced');
    await until('the clocks agree', async () => (await cloud.cli('clock', 'show')).status === 0);
    expect(await count(`clock = 'unsynced' or ${misdated('event_time')} or ${misdated('received_time')}`)).toBe(0);
  });

  test('while nobody can tell which clock is right times are unsynced, and afterwards they are mended', async () => {
    const validity = { valid_from: new Date(Date.now() - DAY_MS).toISOString() };
    const when = [{ type: 'threshold', variable: 'v', operator: '>', value: 1 }];
    const { gateway, restartCloud, count } = await realSite({
      rules: [{ name: 'In season', device: 'main', when, ...validity }],
    });
    await restartCloud('+365d');
    await gateway.start(wrongClock('-400d'));
    await until('readings are stored', async () => (await count("kind = 'reading'")) > 20);
    expect(await count("clock <> 'unsynced'")).toBe(0);
    expect(await gateway.status()).toMatchObject({ active_alarms: 0, clock: { state: 'unsynced', doubt: { clock: 'cloud' } } });

    await restartCloud(null);
    // The rule's validity has begun by true time, though not by the system clock.
    await gateway.until('the rule is valid', ({ active_alarms, clock }) => active_alarms === 1 && clock.state === 'corrected');
    await until('times are mended', async () => (await count("clock <> 'corrected'")) === 0);
    expect(await count(misdated('event_time'))).toBe(0);
  });

  async function scriptedSite() {
    const cloud = await startTestCloud(testScope(), { databaseUrl: await postgres.createDatabase() });
    const gateway = await cloud.gateway();
    const layouts = [layoutOf(`${gateway.id}.m`, [{ name: 'v' }])];
    const summary = () =>
      cloud.db.query('select clock, count(*), min(event_time), max(event_time) from records group by clock order by clock');
    return { cloud, gateway, layouts, summary };
  }

  const T = Date.UTC(2026, 0, 1);
  const unsynced = (monoMs) => reading(1, monoMs, [1], { monoMs, synced: false });

  test.each([
    ['a timeline', { timeline: { revision: 1, confirmations: [[1e9, T]] } }],
    ["a 0.1.0 gateway's offset", { trueOffsetMs: T }],
  ])('a long boot is corrected by %s in the background, while delivery goes on', async (_, time) => {
    const { cloud, gateway, layouts, summary } = await scriptedSite();
    for (let first = 0; first < 40_000; first += 8000)
      await gateway.send(
        Array.from({ length: 8000 }, (_, n) => unsynced(1000 * (first + n))),
        { layouts },
      );
    // Whatever touches the oldest row now waits, as a statement over millions of rows would.
    await cloud.db.transaction(async (tx) => {
      await tx.query('select from holdfast.polls where seq = 1 for update');
      expect(await gateway.heartbeat(time)).toMatchObject({ type: 'pong' });
      expect(await gateway.send([unsynced(40_000_000)])).toMatchObject({ through: 40_001 });
    });
    await until('all is corrected', async () => (await summary()).length === 1);
    expect(await summary()).toEqual([{ clock: 'corrected', count: 40_001, min: new Date(T), max: new Date(T + 40_000_000) }]);
    const { body } = await cloud.api(`gateways/${gateway.id}/audit`);
    expect(body.totals).toMatchObject({ stored: 40_001, unexplained: 0 });
  });

  test('stored times follow the timeline through a dispute, its end, drift and a pause', async () => {
    const { cloud, gateway, layouts } = await scriptedSite();
    let revision = 0;
    async function dated(confirmations) {
      await gateway.heartbeat({ timeline: { revision: ++revision, confirmations } });
      const rows = await cloud.db.query('select clock, event_time from records order by seq');
      return rows.map(({ clock, event_time }) => `${clock} ${(event_time - T) / 1000}`);
    }
    // The system clock is a day behind, and NTP vouches for it.
    const stamped = (monoMs) => ({ monoMs, wallMs: T - DAY_MS + monoMs, synced: false });
    await gateway.send([reading(1, 0, [1], stamped(10_000)), event('clock', 0, {}, stamped(60_000))], { layouts });
    expect(await dated([[0, T - DAY_MS]])).toEqual(['synced -86390', 'synced -86340']);
    expect(await dated([])).toEqual(['unsynced -86390', 'unsynced -86340']);
    expect(await dated([[20_000, T]])).toEqual(['corrected 10', 'corrected 60']);
    const drifted = [
      [20_000, T],
      [100_000, T + 4000],
    ];
    expect(await dated(drifted)).toEqual(['corrected 10', 'corrected 62']);
    await gateway.send([reading(1, T + 114_000, [1], { monoMs: 110_000 })]);
    expect(await dated([...drifted, [120_000, T + DAY_MS, true]])).toEqual(['corrected 10', 'corrected 62', 'unsynced 114']);
    revision = 0;
    expect((await dated([[0, 0]]))[0], 'after a heartbeat that was delayed').toBe('corrected 10');
  });

  test('the operator can end a doubt', async () => {
    let aheadMs = 0;
    const clocks = {
      monoMs: () => performance.now(),
      processMs: () => Date.now() + aheadMs,
      databaseMs: (shownMs) => shownMs + aheadMs,
    };
    const cloud = await startTestCloud(testScope(), { databaseUrl: await postgres.createDatabase(), clocks });
    aheadMs = 3 * DAY_MS;
    expect((await cloud.api('clock', { role: 'viewer' })).body).toMatchObject({
      state: 'in_doubt',
      problem: expect.stringContaining('3d'),
    });
    expect((await cloud.api('clock/confirm', { method: 'POST' })).body).toMatchObject({
      state: 'trusted',
      confirmed: true,
      problem: null,
    });
    expect(await cloud.metric('holdfast_clock_in_doubt')).toBe(0);
  });
});
