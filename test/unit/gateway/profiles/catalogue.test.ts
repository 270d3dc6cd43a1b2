import { describe, expect, test } from 'vitest';
import { builtInProfileNames, loadProfile } from '../../../../gateway/profiles/profile.ts';
import { VARIABLES } from '../../../../gateway/simulate/electrical.ts';
import { layoutSchema } from '../../../../shared/records/layout.ts';
import { virtualBus } from '../../../support/virtual-bus.ts';

const UNIT_OF = { VRMS: 'V', IRMS: 'A', P: 'W', Q: 'var', PF: '1', FREQ: 'Hz', E: 'kWh' };

test('the catalogue has 17 profiles', () => {
  expect(builtInProfileNames()).toHaveLength(17);
});

describe.each(builtInProfileNames())('%s', (profile) => {
  test('uses the common names and units, and says where it comes from', () => {
    const { points, sources, checkedOnHardware, description } = loadProfile(profile);
    expect(description).not.toBe('');
    expect(sources.length).toBeGreaterThanOrEqual(2);
    expect(checkedOnHardware).toBe(false);
    expect(new Set(points.map((point) => point.address)).size).toBe(points.length);
    for (const { name, unit, counter, ct } of points) {
      expect(VARIABLES).toContain(name);
      expect(unit).toBe(UNIT_OF[name.split('_')[0]]);
      expect(counter).toBe(unit === 'kWh');
      expect(ct).toBe(profile.startsWith('chint') && ['A', 'W', 'var', 'kWh'].includes(unit));
    }
  });

  test('is read within its limits, and passes real faults as good values', async () => {
    const { simulator, start, run } = virtualBus();
    const meter = simulator.addMeter(2, profile);
    const { polls, latest, config } = start([{ name: 'm', unit: 2, profile, every: '2s' }]);
    expect(layoutSchema.safeParse(config.devices[0].layout).error).toBeUndefined();
    await run(1900);
    expect(latest().VRMS_R).toBeCloseTo(230, -1);
    for (const [volts, amperes, hertz] of [
      [400, 900, 61],
      [0, 0, 0],
    ]) {
      meter.override('VRMS_R', volts);
      meter.override('IRMS_R', amperes);
      meter.override('FREQ', hertz);
      await run(2000);
      expect(latest()).toMatchObject({ VRMS_R: volts, IRMS_R: amperes, FREQ: hertz });
    }
    expect(polls.map((poll) => poll.qualities)).toEqual([null, null, null]);
  });
});

// Addresses and words as the makers' documents give them, independent of the profile files.
test.each([
  ['abb-b23-b24', 'holding', 0x5b14, [0x0001, 0xe8e4], 'P_TOTAL', 1251.56],
  ['abb-b23-b24', 'holding', 0x5b1c, [0xffff, 0xd04a], 'Q_TOTAL', -122.14],
  ['abb-b23-b24', 'holding', 0x5b2c, [0x1383], 'FREQ', 49.95],
  ['abb-b23-b24', 'holding', 0x5b3a, [0x03cc], 'PF_TOTAL', 0.972],
  ['abb-b23-b24', 'holding', 0x5b3a, [0x7fff], 'PF_TOTAL', 'not_available'],
  ['abb-b23-b24', 'holding', 0x5004, [0xffff, 0xffff, 0xffff, 0xffff], 'E_EXPORT', 'not_available'],
  ['eastron-sdm630', 'input', 0x0000, [0x4366, 0x3334], 'VRMS_R', 230.20001],
  ['eastron-sdm630', 'input', 0x0000, [0xd966, 0x4366], 'VRMS_R', [expect.any(Number), 'implausible']],
  ['gavazzi-em340', 'input', 0x0028, [0xcfc7, 0xffff], 'P_TOTAL', -1234.5],
  ['gavazzi-em340', 'input', 0x0028, [0xffff, 0x7fff], 'P_TOTAL', 'not_available'],
  ['gavazzi-em24-rs485', 'input', 0x003e, [0x86a0, 0x0001], 'E_IMPORT', 10_000],
  ['schneider-pm5000', 'holding', 3059, [0x4148, 0x0000], 'P_TOTAL', 12_500],
  ['schneider-pm5000', 'holding', 3083, [0x3f8c, 0xcccd], 'PF_TOTAL', 0.9],
  ['schneider-pm2000', 'holding', 3083, [0xffc0, 0x0000], 'PF_TOTAL', 'not_available'],
  ['schneider-iem3000', 'holding', 3203, [0, 0, 0x0012, 0xd687], 'E_IMPORT', 1234.567],
  ['schneider-iem3000', 'holding', 3207, [0x8000, 0, 0, 0], 'E_EXPORT', 'not_available'],
  ['chint-dtsu666-101e', 'holding', 0x2006, [0x450f, 0xd000], 'VRMS_R', 230.1],
  ['chint-dtsu666-401e', 'holding', 0x401e, [0x42f6, 0x8000], 'E_IMPORT', 123.25],
  ['janitza-umg96rm', 'holding', 19_068, [0x47f1, 0x2000], 'E_IMPORT', 123.456],
  ['peacefair-pzem-016-004t', 'input', 1, [0x03e8, 0x0000], 'IRMS_R', 1],
  ['entes-mpr-3x-4x', 'holding', 24, [0, 0x1388], 'FREQ', 50],
])('%s: %s %d holding %j is %s = %j', async (profile, table, address, words, variable, expected) => {
  const { simulator, start, run } = virtualBus('tcp');
  simulator.addUnit(1).setWords(table, address, words);
  const { latest } = start([{ name: 'm', unit: 1, profile }]);
  await run(500);
  expect(latest()[variable]).toEqual(expected);
});
