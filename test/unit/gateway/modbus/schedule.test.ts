import { describe, expect, test } from 'vitest';
import { predictLoad } from '../../../../gateway/poll/load.ts';
import { shown, siteConfig } from '../../../support/site.ts';
import { addBank, bankDevice, virtualBus } from '../../../support/virtual-bus.ts';

const good = (polls) => polls.filter((poll) => poll.qualities === null);

test('slots do not drift, however long a poll takes', async () => {
  const { simulator, start, run } = virtualBus();
  addBank(simulator, 1).delayMs = 137.3;
  const { polls } = start([bankDevice(1, [0])]);
  await run(3_600_000);
  expect(polls.map((poll) => poll.dueMs - polls[0].dueMs)).toEqual(Array.from({ length: 3600 }, (_, slot) => 1000 * slot));
});

describe.each(['rtu', 'tcp'])('silent units on %s', (kind) => {
  test('units 1, 3 and 4 keep their rate; 2 is backed off, recorded and retried', async () => {
    const { simulator, start, run } = virtualBus(kind);
    const units = [1, 2, 3, 4].map((id) => addBank(simulator, id));
    units[1].silent = true;
    const { pollsOf, latest, site } = start([1, 2, 3, 4].map((id) => bankDevice(id, [0, 1000])));
    await run(299_900);
    for (const name of ['unit1', 'unit3', 'unit4']) expect(good(pollsOf(name)).length).toBeGreaterThanOrEqual(299);
    expect(pollsOf('unit2').length).toBeGreaterThanOrEqual(298);
    expect(new Set(pollsOf('unit2').map((poll) => shown(poll).a0))).toEqual(new Set(['timeout', 'backed_off']));
    expect(units[1].requests).toBeLessThan(25);
    expect(site.status().devices.map((device) => device.state)).toEqual(['ok', 'silent', 'ok', 'ok']);
    expect(site.status().buses[0].overloaded).toBe(false);
    units[1].silent = false;
    await run(20_000);
    expect(latest('unit2')).toEqual({ a0: 1000, a1000: 2000 });
  });

  test('ten silent units do not slow the one that answers, and each comes back', async () => {
    const { simulator, start, run } = virtualBus(kind);
    const ids = Array.from({ length: 11 }, (_, index) => index + 1);
    const units = ids.map((id) => Object.assign(addBank(simulator, id), { silent: id < 11 }));
    const { pollsOf, site } = start(ids.map((id) => bankDevice(id, [0])));
    await run(30_000);
    const before = good(pollsOf('unit11')).length;
    await run(300_000);
    expect(good(pollsOf('unit11')).length - before).toBeGreaterThanOrEqual(299);
    for (const unit of units) unit.silent = false;
    await run(25_000);
    expect(site.status().devices.map((device) => device.state)).toEqual(Array(11).fill('ok'));
  });

  test('a unit that has the bus to itself is back within seconds', async () => {
    const { simulator, start, run } = virtualBus(kind);
    const unit = Object.assign(addBank(simulator, 1), { silent: true });
    const { latest } = start([bankDevice(1, [0])]);
    await run(600_000);
    unit.silent = false;
    await run(5000);
    expect(latest()).toEqual({ a0: 1000 });
  });
});

test("a TCP gateway's exception 11 counts as silence", async () => {
  const { simulator, start, run } = virtualBus('tcp');
  Object.assign(simulator.addUnit(1), { delayMs: 500 }).inject({ kind: 'exception', code: 11 });
  const { site } = start([bankDevice(1, [0])]);
  await run(5000);
  expect(site.status().devices[0].state).toBe('silent');
});

test('a meter that needs a pause, and one that is slow, get their own timing', async () => {
  const { simulator, start, run } = virtualBus();
  addBank(simulator, 1).pauseMs = 100;
  addBank(simulator, 2).delayMs = 600;
  const { polls } = start([bankDevice(1, [0, 1000], { pause: '100ms' }), bankDevice(2, [0], { timeout: '700ms' })], {
    timeout: '100ms',
  });
  await run(9990);
  polls.length = 0;
  await run(10_000);
  expect(polls).toHaveLength(20);
  expect(good(polls)).toHaveLength(20);
});

test('a bus that cannot keep up skips evenly, says so, and was predicted to', async () => {
  const { simulator, start, run } = virtualBus();
  const ids = Array.from({ length: 10 }, (_, index) => index + 1);
  for (const id of ids) simulator.addMeter(id, 'eastron-sdm630').delayMs = 20;
  const { config, site, logged, polls } = start(ids.map((unit) => ({ name: `m${unit}`, unit, profile: 'eastron-sdm630' })));
  await run(120_000);
  const { buses, devices } = site.status();
  const counts = devices.map((device) => device.polls);
  expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
  for (const device of devices) expect(device.polls + device.skipped_polls).toBeGreaterThanOrEqual(118);
  expect(buses[0]).toMatchObject({ overloaded: true, load: expect.closeTo(1, 1) });
  expect(logged).toEqual([expect.stringContaining('cannot keep up')]);
  expect(predictLoad(config)[0].load).toBeCloseTo((10 * 120) / polls.length, 1);
});

test("a technician's requests do not make a bus one that cannot keep up", async () => {
  const { simulator, start, run } = virtualBus();
  addBank(simulator, 1);
  const { site, logged } = start([bankDevice(1, [0])]);
  await run(2000);
  const askAbsentUnit = (line) => line.ask({ unit: 9, functionCode: 3, address: 0, count: 1 }, { timeoutMs: 2500, pauseMs: 0 });
  const scan = (left) => left > 0 && site.borrow('bus', askAbsentUnit).then(() => scan(left - 1));
  scan(5);
  await run(15_000);
  const { buses, devices } = site.status();
  expect(devices[0].skipped_polls).toBeGreaterThan(3);
  expect([buses[0].overloaded, logged]).toEqual([false, []]);
});

test('a reload leaves unchanged devices and the port alone', async () => {
  const { simulator, start, run, wire } = virtualBus();
  for (const id of [1, 2, 3]) addBank(simulator, id);
  const { site, given, pollsOf } = start([bankDevice(1, [0]), bankDevice(2, [0])]);
  await run(1500);
  site.apply(siteConfig(given));
  await run(1000);
  site.apply(siteConfig({ ...given, devices: [given.devices[0], { bus: 'bus', ...bankDevice(3, [5]) }] }));
  await run(2000);
  expect(['unit1', 'unit2', 'unit3'].map((name) => good(pollsOf(name)).length)).toEqual([5, 3, 3]);
  expect(wire.opened).toBe(1);
  site.apply(siteConfig({ ...given, buses: { bus: { ...given.buses.bus, baud: 19_200 } } }));
  await run(400);
  expect(wire.opened).toBe(2);
  expect(good(pollsOf('unit1'))).toHaveLength(6);
});

test('a bus that is held past all its timeouts is not progressing', async () => {
  const { simulator, start, run } = virtualBus();
  addBank(simulator, 1);
  const { site } = start([bankDevice(1, [0])]);
  site.borrow('bus', () => new Promise(() => {}));
  await run(10_000);
  expect(site.isProgressing()).toBe(true);
  await run(30_000);
  expect(site.isProgressing()).toBe(false);
});
