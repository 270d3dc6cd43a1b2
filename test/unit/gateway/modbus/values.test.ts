import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { integerRange, ORDERS, registerReader, writeRegisters } from '../../../../shared/modbus/registers.ts';
import { shown, siteConfig } from '../../../support/site.ts';
import { PROBES, virtualBus } from '../../../support/virtual-bus.ts';

const words = (text) => text.split(' ').map((word) => Number.parseInt(word, 16));

async function decoded(text, point) {
  const { simulator, start, run } = virtualBus('tcp');
  simulator.addUnit(1).setWords('holding', 0, words(text));
  const { latest } = start([{ name: 'd', unit: 1, points: [{ name: 'v', table: 'holding', address: 0, ...point }] }]);
  await run(100);
  return latest().v;
}

test.each([
  ['00B1 0000', { type: 'u32', order: 'CDAB' }, 177],
  ['0044', { type: 'i16', scale: 0.1 }, 6.8],
  ['4400', { type: 'u16', order: 'BADC' }, 68],
  ['FFFF', { type: 'u16' }, 65_535],
  ['FFFF FFFE', { type: 'i32' }, -2],
  ['4366 199A', { type: 'f32' }, 230.1],
  ['199A 4366', { type: 'f32', order: 'CDAB' }, 230.1],
  ['6643 9A19', { type: 'f32', order: 'BADC' }, 230.1],
  ['9A19 6643', { type: 'f32', order: 'DCBA' }, 230.1],
  ['0001 0203 0405 0607', { type: 'u64' }, 0x01020304050607],
  ['0607 0405 0203 0001', { type: 'u64', order: 'CDAB' }, 0x01020304050607],
  ['0100 0302 0504 0706', { type: 'u64', order: 'BADC' }, 0x01020304050607],
  ['0706 0504 0302 0100', { type: 'i64', order: 'DCBA' }, 0x01020304050607],
  ['4009 21FB 5444 2D18', { type: 'f64' }, Math.PI],
  ['0020 0000 0000 0000', { type: 'u64' }, 2 ** 53],
  ['0020 0000 0000 0001', { type: 'u64' }, [2 ** 53, 'rounded']],
  ['7FC0 0000', { type: 'f32' }, 'not_available'],
  ['7F80 0000', { type: 'f32' }, 'not_available'],
  ['7FFF FFFF', { type: 'i32' }, 2 ** 31 - 1],
  ['7FFF FFFF', { type: 'i32', not_available: 'max' }, 'not_available'],
  ['8000', { type: 'i16', not_available: 0x8000 }, 'not_available'],
  ['0000', { type: 'u16', not_available: 'min' }, 0],
  ['FFFF FFFF FFFF FFFF', { type: 'u64', not_available: 'max' }, 'not_available'],
  ['8000 0000 0000 0000', { type: 'i64', not_available: ['min', -1] }, 'not_available'],
  ['3A98 FFFE', { type: 'i16', scale_factor: 1 }, 150],
  ['3A98 8000', { type: 'i16', scale_factor: 1 }, 'not_available'],
  ['0200', { bit: 9 }, 1],
  ['FDFF', { type: 'u16', bit: 9 }, 0],
  ['FA5F', { type: 'i16', bits: [4, 11] }, 0xa5],
  ['8000 0000', { type: 'i32', bit: 31 }, 1],
  ['0100', { type: 'bool' }, 1],
  ['3F86 6666', { type: 'pf4q' }, 0.95],
  ['BF86 6666', { type: 'pf4q' }, -0.95],
  ['BF73 3333', { type: 'pf4q' }, -0.95],
  ['4020 0000', { type: 'pf4q', max: 1 }, [2.5, 'implausible']],
  ['0003', { type: 'u16', scale: 0.1, max: 0.3 }, 0.3],
  ['0004', { type: 'u16', scale: 0.1, max: 0.3 }, [0.4, 'implausible']],
])('%s as %j is %j', async (text, point, expected) => {
  expect(await decoded(text, point)).toEqual(expected);
});

test('every integer survives writing and reading in every order', () => {
  for (const type of ['u16', 'i16', 'u32', 'i32', 'u64', 'i64']) {
    const [min, max] = integerRange(type);
    const survives = (value, order) => {
      const data = Buffer.alloc(10);
      writeRegisters(data, 2, type, order, value);
      return BigInt(registerReader(type, order)(data, 2)) === value;
    };
    fc.assert(fc.property(fc.bigInt({ min, max }), fc.constantFrom(...ORDERS), survives), { seed: 1 });
  }
});

describe('a counter', () => {
  async function flags(readings, every = '1s') {
    const { simulator, start, run } = virtualBus('tcp');
    const unit = simulator.addUnit(1);
    unit.beforeRead = () => unit.set('holding', 0, readings[unit.requests - PROBES - 1] ?? 0, 'f64');
    const { polls, config } = start([
      { name: 'd', unit: 1, every, points: [{ name: 'E', table: 'holding', address: 0, type: 'f64', counter: true }] },
    ]);
    await run(config.devices[0].everyMs * (readings.length - 0.5));
    expect(polls.map((poll) => poll.values[0])).toEqual(readings);
    return polls.map((poll) => (shown(poll).E[1] === 'stepped_back' ? '!' : '.')).join('');
  }

  test('keeps and flags a passing 0', async () => {
    expect(await flags([40482.83, 0, 40482.83])).toBe('.!.');
    expect(await flags([40482.83, ...Array(60).fill(0), 40482.9])).toBe(`.${'!'.repeat(60)}.`);
  });

  test('is good again after a real reset', async () => {
    expect(await flags([9999, 0, 1, 2, 3])).toBe('.!!..');
    expect(await flags([9999, ...Array(11).fill(5)])).toBe(`.${'!'.repeat(9)}..`);
    expect(await flags([9999, ...Array(13).fill(0)], '61s')).toBe(`.${'!'.repeat(10)}...`);
  });
});

describe("a counter's trusted value", () => {
  const meter = (address = 0, every = '1s') => [
    { name: 'd', unit: 1, every, points: [{ name: 'E', table: 'holding', address, type: 'u16', counter: true }] },
  ];

  async function started(state, reading, devices = meter()) {
    const { simulator, start, run } = virtualBus('tcp');
    const unit = simulator.addUnit(1);
    unit.setWords('holding', 0, [reading, reading]);
    const saves = [];
    const saveState = (key, value) => {
      if (key.startsWith('counter/')) saves.push(value);
      return value === undefined ? state.delete(key) : state.set(key, value);
    };
    const loadState = (prefix) => new Map([...state].filter(([key]) => key.startsWith(prefix)));
    const running = start(devices, {}, { journal: { saveState, loadState } });
    await run(500);
    return { ...running, unit, run, saves };
  }

  test('outlasts a crash, but not a move to another register', async () => {
    const state = new Map();
    await started(state, 500);
    expect((await started(state, 0)).latest()).toEqual({ E: [0, 'stepped_back'] });
    expect((await started(state, 7, meter(1))).latest()).toEqual({ E: 7 });
    expect([...state.values()]).toEqual([7, [expect.any(Number), 0, 0]]);
  });

  test('is saved seldom while it counts, at once when it first moves and after a reset, and on stopping', async () => {
    const { unit, run, saves, site } = await started(new Map(), 500);
    unit.beforeRead = () => unit.set('holding', 0, 499 + unit.requests - PROBES);
    await run(1_000_000);
    unit.beforeRead = () => unit.set('holding', 0, unit.requests - PROBES - 1001);
    await run(10_000);
    await site.stop();
    expect(saves).toEqual([500, 501, expect.closeTo(1400, -1), 3, 10]);
  });

  test('outlasts a reload that changes how the meter is polled', async () => {
    const { unit, run, site, given, latest } = await started(new Map(), 500);
    unit.set('holding', 0, 0);
    site.apply(siteConfig({ ...given, devices: meter(0, '2s').map((device) => ({ ...device, bus: 'bus' })) }));
    await run(200);
    expect(latest()).toEqual({ E: [0, 'stepped_back'] });
  });
});
