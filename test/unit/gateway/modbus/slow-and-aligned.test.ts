import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { unpackText } from '../../../../shared/modbus/encodings.ts';
import { siteConfig } from '../../../support/site.ts';
import { addBank, bankDevice, virtualBus } from '../../../support/virtual-bus.ts';

const MINUTE = 60_000;

describe('once the time is known', () => {
  test('a 15-minute poll is read at once, and then at :00, :15, :30 and :45', async () => {
    const { simulator, start, run, timers } = virtualBus('tcp');
    addBank(simulator, 1);
    const originMs = timers.nowMs() - 13 * MINUTE;
    const { site, polls } = start([bankDevice(1, [0], { every: '15m' })]);
    await run(30_000);
    site.alignTo(originMs);
    await run(50 * MINUTE);
    expect(polls.map(({ dueMs }) => (dueMs - originMs) / MINUTE)).toEqual([13, 15, 30, 45, 60]);
  });

  test('steps and drift of the clock double no poll and leave no gap', async () => {
    const moves = fc.array(
      fc.tuple(fc.integer({ min: 1, max: 400 }), fc.oneof(fc.integer({ min: -20, max: 20 }), fc.integer())),
      { maxLength: 6 },
    );
    const property = fc.asyncProperty(
      fc.constantFrom(1000, 7000, 15 * MINUTE),
      fc.nat(),
      moves,
      async (everyMs, firstMs, moves) => {
        const { simulator, start, run } = virtualBus('tcp');
        addBank(simulator, 1);
        const { site, polls } = start([bankDevice(1, [0], { every: `${everyMs}ms` })]);
        let originMs = -firstMs;
        for (const [percent, byMs] of [...moves, [450, 0]]) {
          originMs += byMs;
          site.alignTo(originMs);
          await run((everyMs * percent) / 100);
        }
        const intervals = polls.slice(1).map(({ dueMs }, index) => dueMs - polls[index].dueMs);
        expect(Math.min(...intervals)).toBeGreaterThanOrEqual(Math.min(everyMs / 2, 10_000));
        expect(Math.max(...intervals)).toBeLessThanOrEqual(1.05 * everyMs);
        expect(polls.slice(-3).map(({ dueMs }) => Math.abs((dueMs - originMs) % everyMs))).toEqual([0, 0, 0]);
        expect(site.status().devices[0].skipped_polls).toBe(0);
        await site.stop();
      },
    );
    await fc.assert(property, { seed: 15, numRuns: 150 });
  });

  test('a clock that steps back across a boundary does not have it read twice', async () => {
    const { simulator, start, run, timers } = virtualBus('tcp');
    addBank(simulator, 1);
    const originMs = timers.nowMs();
    const { site, polls } = start([bankDevice(1, [0], { every: '15m' })]);
    site.alignTo(originMs);
    await run(15 * MINUTE + 5000);
    site.alignTo(originMs + 30_000);
    await run(16 * MINUTE);
    expect(polls.map(({ dueMs }) => (dueMs - originMs) / MINUTE)).toEqual([0, 15, 30.5]);
  });
});

describe('a point with its own `every`', () => {
  function setUp() {
    const bus = virtualBus('tcp');
    const unit = addBank(bus.simulator, 1);
    const device = bankDevice(1, [0, 1000]);
    device.points[1].every = '1m';
    const originMs = bus.timers.nowMs() - 20_000;
    const { site, polls } = bus.start([device]);
    site.alignTo(originMs);
    const reads = () =>
      polls.filter(({ slow }) => slow?.[0]?.isNew).map(({ dueMs, slow }) => [(dueMs - originMs) / 1000, slow[0].values[0]]);
    return { ...bus, unit, site, polls, reads };
  }

  test('is read at the start and on its boundaries, and costs the other polls nothing', async () => {
    const { run, unit, site, polls, reads } = setUp();
    await run(119_500);
    expect(reads()).toEqual([20, 60, 120].map((second) => [second, 2000]));
    expect(polls.map(({ values, qualities }) => [values, qualities])).toEqual(Array(120).fill([[1000], null]));
    expect(unit.requests).toBeLessThan(126);
    expect(site.status().devices[0]).toMatchObject({ state: 'ok', failed_polls: 0, skipped_polls: 0 });
  });

  test('is asked again after a lost reply, but not for ever', async () => {
    const { run, unit, reads } = setUp();
    await run(5000);
    unit.inject({ kind: 'drop', address: 1000 });
    await run(80_000);
    expect(reads().map(([, value]) => value)).toEqual([2000, Number.NaN, Number.NaN, Number.NaN]);
  });

  test('has no value while its device is silent, and is read again when that is back', async () => {
    const { run, unit, polls, reads } = setUp();
    await run(2500);
    unit.silent = true;
    await run(10_000);
    expect(polls.at(-1).slow ?? []).toEqual([]);
    unit.set('holding', 1000, 7);
    unit.silent = false;
    await run(15_000);
    expect(reads().map(([, value]) => value)).toEqual([2000, 7]);
  });
});

test.each([
  ['SN-42\0\0\0', 'ABCD', 'SN-42'],
  ['  SN-42 ', 'ABCD', 'SN-42'],
  ['\0\0SN\0old', 'ABCD', 'SN'],
  ['NS4-\xff2\xff\xff', 'BADC', 'SN-42'],
  ['\0S\0N\0\0', 'ABCD', 'SN'],
  ['S\x1b[N\r\n', 'ABCD', 'S[N'],
  ['Z\xc3\xa4hler ', 'ABCD', 'Zähler'],
  ['Z\xe4hler', 'ABCD', 'Zähler'],
  ['\xff\xff\0\0', 'ABCD', ''],
])('the string %j in order %s reads %j', (bytes, order, text) => {
  expect(unpackText(Buffer.from(bytes, 'latin1'), order)).toBe(text);
});

test("a point's `every` may not be shorter than its device's", () => {
  const serial = { name: 'serial', table: 'holding', address: 9, type: 'string', registers: 2 };
  const declare = (device, every) => () => {
    const points = [{ name: 'a', table: 'holding', address: 0, type: 'u16', every }, serial];
    siteConfig({ buses: { bus: { tcp: 'x' } }, devices: [{ name: 'd', bus: 'bus', unit: 1, every: device, points }] });
  };
  expect(declare('10s', '1s')).toThrow("every: is shorter than its device's, 10s");
  expect(declare(undefined, '500ms')).toThrow("is shorter than its device's, 1s");
  expect(declare('2h', '2h')).not.toThrow();
});
