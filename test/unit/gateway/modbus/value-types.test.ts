import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PointDecoder } from '../../../../gateway/poll/point-decoder.ts';
import { loadScenario } from '../../../../gateway/simulate/scenario.ts';
import { ORDERS } from '../../../../shared/modbus/registers.ts';
import { parseProfile } from '../../../../shared/profiles/profile.ts';
import { qualityName } from '../../../../shared/records/quality.ts';
import { scaledValue } from '../../../../shared/records/values.ts';
import { shown, siteConfig } from '../../../support/site.ts';
import { virtualBus } from '../../../support/virtual-bus.ts';

const SEEDED = { seed: 15, numRuns: 300 };
const pointOf = (keys) => ({ name: 'v', table: 'holding', ...(!keys.addresses && { address: 0 }), ...keys });
const profileOf = (...points) => parseProfile('p.yaml', JSON.stringify({ points }));

function decoderOf(keys) {
  const decoder = new PointDecoder(profileOf(pointOf(keys)).points[0], null);
  return (hex) => {
    const quality = qualityName(decoder.decode(Buffer.from(hex.replaceAll(' ', ''), 'hex'), 0, 0));
    if (Number.isNaN(decoder.value)) return quality;
    const value = scaledValue(decoder.value, decoder.point) + 0;
    return quality === 'good' ? value : [value, quality];
  };
}

const LEVEL = { type: 'u16', range: { raw: [4000, 20000], value: [0, 6] } };
const word = (value) => (value & 0xffff).toString(16).padStart(4, '0');

test.each([
  [word(1250), { type: 'u16', scale: 0.1, offset: -100 }, 25],
  [word(2982), { type: 'u16', scale: 0.1, offset: -273.15 }, 25.05],
  ['4395 1333', { type: 'f32', offset: -273.15 }, 25],
  ['3A98 FFFE', { type: 'i16', scale_factor: 1, offset: -149.9 }, 0.1],
  [word(1250), { type: 'u16', scale: 0.1, offset: -100, max: 25 }, 25],
  [word(1251), { type: 'u16', scale: 0.1, offset: -100, max: 25 }, [25.1, 'implausible']],
  ['FFFF', { type: 'u16', offset: -40, not_available: 'max' }, 'not_available'],
  ['FFFF', { type: 'u16', offset: -40 }, [65_495, 'implausible']],
  ['0000 0000 0000 0005', { type: 'u64', scale: 0.1, offset: 0.2 }, 0.7],
  [word(4000), LEVEL, 0],
  [word(12_000), LEVEL, 3],
  [word(20_500), LEVEL, 6.1875],
  [word(3800), LEVEL, -0.075],
  [word(3700), LEVEL, [-0.1125, 'implausible']],
  [word(3600), LEVEL, 'sensor_fault'],
  [word(0), LEVEL, 'sensor_fault'],
  [word(21_000), LEVEL, 'sensor_fault'],
  [word(27_648), { type: 'i16', range: { raw: [0, 27_648], value: [-50, 100] } }, 100],
  ['8000', { type: 'i16', range: { raw: [0, 27_648], value: [-50, 100] } }, 'sensor_fault'],
  ['FFFF', { type: 'u16', range: { raw: [0, 65_535], value: [10, 0] }, unit: 'm' }, 0],
  ['4140 0000', { type: 'f32', range: { raw: [4, 20], value: [0, 6] } }, 3],
  ['8007', { type: 'sm16' }, -7],
  ['FFFF', { type: 'bcd16', not_available: 0xffff }, 'not_available'],
  ['12A4', { type: 'bcd16' }, 'bad_digits'],
  ['0003 0002', { type: 'mod10k', order: 'CDAB' }, 20_003],
  ['2710 0002', { type: 'mod10k', order: 'CDAB' }, 'bad_digits'],
  ['270F 270F 270F 270F', { type: 'mod10k', registers: 4 }, [1e16, 'rounded']],
  ['0005 FFFF 0001', { type: 'u32', addresses: [0, 2], order: 'CDAB' }, 65_541],
  ['FE07', { type: 'i8', byte: 'high' }, -2],
  ['07FF', { type: 'u8', unit: '%' }, 255],
  ['3C00', { type: 'f16' }, 1],
  ['7C00', { type: 'f16' }, 'not_available'],
])('%s as %j is %j', (hex, keys, expected) => {
  expect(decoderOf(keys)(hex)).toEqual(expected);
});

describe('against a reference that works on the digits as text', () => {
  const binary = (hex) => [...hex].map((digit) => Number.parseInt(digit, 16).toString(2).padStart(4, '0')).join('');
  const unsigned = (hex) => Number(`0x${hex}`);
  const signed = (hex) => unsigned(hex) - (hex[0] >= '8' ? 16 ** hex.length : 0);
  const signAndMagnitude = (hex) => Number(`0b${binary(hex).slice(1)}`) * (hex[0] >= '8' ? -1 : 1) + 0;
  const bcd = (hex) => (/^\d+$/.test(hex) ? Number(hex) : 'bad_digits');
  const mod10k = (hex) => {
    const groups = hex.match(/..../g).map((group) => String(unsigned(group)).padStart(4, '0'));
    return groups.every(({ length }) => length === 4) ? Number(groups.join('')) : 'bad_digits';
  };
  const half = (hex) => {
    const [, sign, exponent, fraction] = /(.)(.{5})(.+)/.exec(binary(hex));
    if (exponent === '11111') return 'not_available';
    const power = Math.max(1, Number(`0b${exponent}`)) - 15;
    return (sign === '1' ? -1 : 1) * (Number(`0b${exponent === '00000' ? 0 : 1}${fraction}`) / 1024) * 2 ** power + 0;
  };
  const anyWord = fc.oneof(fc.nat(0xffff), fc.nat(10_100), fc.nat(9999).map(unsigned)).map(word);

  test.each([
    [{ type: 'u8' }, 1, (hex) => unsigned(hex.slice(2))],
    [{ type: 'i8', byte: 'high' }, 1, (hex) => signed(hex.slice(0, 2))],
    [{ type: 'u48' }, 3, unsigned],
    [{ type: 'i48' }, 3, signed],
    [{ type: 'i48', addresses: [0, 1, 2] }, 3, signed],
    [{ type: 'sm16' }, 1, signAndMagnitude],
    [{ type: 'sm32' }, 2, signAndMagnitude],
    [{ type: 'bcd16' }, 1, bcd],
    [{ type: 'bcd32' }, 2, bcd],
    [{ type: 'mod10k' }, 2, mod10k],
    [{ type: 'mod10k', registers: 3 }, 3, mod10k],
    [{ type: 'f16' }, 1, half],
  ])('%j, in every order', (keys, length, reference) => {
    for (const order of ORDERS) {
      const decode = decoderOf({ ...keys, order });
      const property = fc.property(fc.array(anyWord, { minLength: length, maxLength: length }), (words) => {
        const swapped = words.map((hex) => (/^(BADC|DCBA)$/.test(order) ? hex.slice(2) + hex.slice(0, 2) : hex));
        return decode((/^(CDAB|DCBA)$/.test(order) ? swapped.reverse() : swapped).join('')) === reference(words.join(''));
      });
      fc.assert(property, SEEDED);
    }
  });

  test('a scale and an offset give the exact decimal, and an integer is recorded as one', () => {
    const decimal = fc.tuple(fc.integer({ min: -99_999, max: 99_999 }).filter(Boolean), fc.nat(4));
    const property = fc.property(
      fc.integer({ min: -32_767, max: 32_766 }),
      decimal,
      decimal,
      (raw, [s, sPlaces], [o, oPlaces]) => {
        const keys = { scale: Number(`${s}e-${sPlaces}`), offset: Number(`${o}e-${oPlaces}`) };
        const exact = Number(`${BigInt(raw * s) * 10n ** BigInt(4 - sPlaces) + BigInt(o) * 10n ** BigInt(4 - oPlaces)}e-4`);
        const single = Buffer.alloc(4);
        single.writeFloatBE(raw);
        expect(decoderOf({ type: 'i16', ...keys })(word(raw))).toBe(exact);
        expect(decoderOf({ type: 'f32', ...keys })(single.toString('hex'))).toBe(exact);
        expect(profileOf(pointOf({ type: 'i16', ...keys })).points[0].type).toBe('i64');
      },
    );
    fc.assert(property, SEEDED);
  });

  test('a range gives its ends exactly, and the straight line between them', () => {
    const tenths = fc.integer({ min: -9999, max: 9999 }).map((n) => n / 10);
    const property = fc.property(
      fc.nat(9999),
      fc.integer({ min: 1, max: 50_000 }),
      tenths,
      tenths,
      fc.nat(),
      (low, span, from, to, at) => {
        fc.pre(from !== to);
        const decode = decoderOf({ type: 'u16', range: { raw: [low, low + span], value: [from, to] } });
        expect([decode(word(low)), decode(word(low + span))]).toEqual([from, to]);
        expect(decode(word(low + (at % span)))).toBeCloseTo(from + ((to - from) * (at % span)) / span, 9);
      },
    );
    fc.assert(property, SEEDED);
  });
});

test.each([
  [{ type: 'u16', scale: 0.1, range: LEVEL.range }, 'cannot be combined with range'],
  [{ type: 'u16', range: { raw: [5, 5], value: [0, 1] } }, 'lower number first'],
  [{ type: 'u32', addresses: [0, 2, 4] }, 'one address for each word'],
  [{ type: 'u32', addresses: [2, 2] }, 'must all differ'],
  [{ type: 'string' }, 'is required for a string'],
  [{ type: 'string', registers: 2, scale: 2 }, 'no meaning for a string'],
  [{ type: 'mod10k', registers: 5 }, 'must be 2, 3 or 4'],
  [{ type: 'u16', byte: 'high' }, 'needs the type u8 or i8'],
  [{ type: 'f32', over_range: 0x7fff }, 'needs a 16-bit or 32-bit integer'],
  [{ type: 'i32', scale: -1, over_range: 0x7fff }, 'needs a positive scale'],
  [{ type: 'u16', scale: 0.1, states: { 1: 'on' } }, 'cannot be combined with states'],
  [{ type: 'f32', states: { 1: 'on' } }, 'needs an integer or a bit'],
  [{ type: 'u8', states: { 256: 'on' } }, 'cannot hold'],
  [{ type: 'u16', states: { on: 1 } }, 'must be a code'],
  [{ type: 'string', registers: 2 }, 'needs a point that is a number'],
])('%j is refused', (keys, message) => {
  const devices = [{ name: 'd', bus: 'lan', unit: 1, points: [pointOf(keys)] }];
  expect(() => siteConfig({ buses: { lan: { tcp: '127.0.0.1:502' } }, devices })).toThrow(message);
});

test('a simulated meter shows its value in every type', async () => {
  const types = ['u8', 'i8', 'u48', 'i48', 'f16', 'sm16', 'sm32', 'bcd16', 'bcd32', 'mod10k'].map((type) => ({ type }));
  const others = [
    { type: 'u16', scale: 0.1, offset: -100 },
    { type: 'u16', range: { raw: [4000, 20_000], value: [0, 200] } },
  ];
  const points = [...types, ...others].map((keys, n) => pointOf({ name: `v${n}`, address: 4 * n, order: 'DCBA', ...keys }));
  points.push(pointOf({ name: 'apart', type: 'f32', addresses: [70, 60] }));
  const { simulator, start, run } = virtualBus('tcp');
  const meter = simulator.addMeter(1, profileOf(...points));
  for (const { name } of points) meter.override(name, 123);
  const { latest } = start([{ name: 'd', unit: 1, points }]);
  await run(500);
  expect(Object.values(latest())).toEqual(points.map(() => 123));
});

test('a scenario sets registers of these types, and refuses a value that they cannot hold', () => {
  const load = (...registers) => {
    const { simulator } = virtualBus('tcp');
    loadScenario(
      simulator,
      's.yaml',
      JSON.stringify({ units: [{ unit: 1, registers: registers.map((keys) => ({ table: 'input', ...keys })) }] }),
    );
    return simulator.units.get(1).getWords('input', 0, 4);
  };
  const serial = { address: 2, type: 'string', registers: 2, value: 'AB1' };
  expect(load({ address: 0, type: 'sm16', value: -7 }, { address: 1, type: 'bcd16', value: 1234 }, serial)).toEqual([
    0x8007, 0x1234, 0x4142, 0x3100,
  ]);
  expect(() => load({ address: 0, type: 'bcd16', value: 10_000 })).toThrow('does not fit');
});

describe('a counter whose words lie apart, and which counts at every request', () => {
  test.each([
    ['comes in one request', {}, [], 1],
    ['is never torn when the limits split it', { max_gap: 0 }, [], 3],
    ['is never torn when the meter refuses what lies between', {}, [5], 3],
    ['is never torn in pairs of registers', { max_registers: 4, even_only: true }, [], 3],
  ])('%s', async (_, limits, holes, requests) => {
    const { simulator, start, run } = virtualBus('tcp');
    const unit = simulator.addUnit(1);
    for (const hole of holes) unit.holes.add(hole);
    let count = 0;
    unit.beforeRead = () => {
      count += 5000;
      unit.set('holding', 1, count & 0xffff);
      unit.set('holding', 9, count >>> 16);
    };
    const { polls } = start([
      { name: 'd', unit: 1, ...limits, points: [pointOf({ type: 'u32', addresses: [1, 9], order: 'CDAB' })] },
    ]);
    await run(99_500);
    expect(polls.filter((poll) => shown(poll).v % 5000 === 0)).toHaveLength(100);
    expect(Math.floor(unit.requests / 100)).toBe(requests);
  });
});
