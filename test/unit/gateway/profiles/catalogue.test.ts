import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { packagePath } from '../../../../shared/package.ts';
import { builtInProfileNames, loadProfile } from '../../../../shared/profiles/profile.ts';
import { FAMILIES, STANDARD_VARIABLES, standardVariable } from '../../../../shared/profiles/variables.ts';
import { layoutSchema } from '../../../../shared/records/layout.ts';
import { shown } from '../../../support/site.ts';
import { virtualBus } from '../../../support/virtual-bus.ts';

const PROFILES = builtInProfileNames().map((name) => loadProfile(name));
const MANUAL = readFileSync(packagePath('docs/catalogue.md'), 'utf8');

test('the catalogue has at least 60 different register maps, in every family', () => {
  const mapOf = ({ points }) =>
    points.map(({ name, table, address, wireType, scale }) => [name, table, address, wireType, scale]).join();
  expect(new Set(PROFILES.map(mapOf)).size).toBeGreaterThanOrEqual(60);
  expect(new Set(PROFILES.map(({ family }) => family))).toEqual(new Set(FAMILIES));
});

test('the manual lists every profile and every standard variable', () => {
  expect([...PROFILES, ...STANDARD_VARIABLES].filter(({ name }) => !MANUAL.includes(`\`${name}\``))).toEqual([]);
});

describe.each(PROFILES.map((profile) => [profile.name, profile]))('%s', (name, profile) => {
  const { points, family, sources } = profile;

  test("uses its family's names and units, and says where it comes from", () => {
    expect(profile.description).not.toBe('');
    // Other people's drivers are named as owner/repository, and one of those alone is not enough.
    expect(sources.length).toBeGreaterThanOrEqual(/^[\w-]+\//.test(sources[0]) ? 2 : 1);
    expect(profile.checkedOnHardware).toBe(false);
    for (const { name: variable, unit, counter, ct } of points) {
      expect(standardVariable(variable), variable).toMatchObject({ unit, counter, families: expect.arrayContaining([family]) });
      expect(ct).toBe(name.startsWith('chint') && ['A', 'W', 'var', 'kWh'].includes(unit));
    }
  });

  test('gives no register to two values', () => {
    const registers = points
      .filter(({ bits }) => !bits)
      .flatMap(({ table, address, addresses, registers }) =>
        (addresses ?? Array.from({ length: registers }, (_, word) => address + word)).map((word) => `${table} ${word}`),
      );
    expect(registers).toEqual([...new Set(registers)]);
  });

  test('is read within its limits, and passes real faults as good values', async () => {
    const { simulator, start, run } = virtualBus();
    const meter = simulator.addMeter(2, profile);
    const { polls, latest, config } = start([{ name: 'm', unit: 2, profile: name, every: '10s' }]);
    expect(layoutSchema.safeParse(config.devices[0].layout).error).toBeUndefined();
    for (const fault of [
      { VRMS_R: 400, IRMS_R: 300, P_TOTAL: 20_000, FREQ: 61, I_MOTOR: 300, TEMPERATURE: 120, FLOW: 900, SOC: 100 },
      { VRMS_R: 0, IRMS_R: 0, P_TOTAL: 0, FREQ: 0, I_MOTOR: 0, TEMPERATURE: 0, FLOW: 0, SOC: 0 },
    ]) {
      const known = Object.entries(fault).filter(([variable]) => points.some((point) => point.name === variable));
      for (const [variable, value] of known) meter.override(variable, value);
      await run(20_000);
      for (const [variable, value] of known) expect(latest()[variable], variable).toBeCloseTo(value);
    }
    expect(polls.flatMap((poll) => Object.entries(shown(poll)).filter(([, value]) => typeof value !== 'number'))).toEqual([]);
  });
});

test.each(builtInProfileNames().filter((name) => name.startsWith('eastron')))(
  '%s is read whole from a unit that needs 60 ms between requests',
  async (profile) => {
    const { simulator, start, run } = virtualBus();
    simulator.addMeter(1, profile).pauseMs = 60;
    const { polls } = start([{ name: 'm', unit: 1, profile, every: '2s' }]);
    await run(10_000);
    expect(polls.length).toBeGreaterThanOrEqual(5);
    expect(polls.filter((poll) => poll.qualities !== null)).toEqual([]);
  },
);

// Addresses and words as the sources give them, independent of the profile files.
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
  ['gavazzi-em340', 'input', 0x0028, [0xffff, 0x7fff], 'P_TOTAL', 'over_range'],
  ['gavazzi-em24-rs485', 'input', 0x0028, [0x0000, 0x7fff], 'P_TOTAL', 'over_range'],
  ['gavazzi-em24-rs485', 'input', 0x0028, [0x7fff, 0x0000], 'P_TOTAL', 3276.7],
  ['gavazzi-em24-e1', 'input', 0x0033, [0x7fff], 'FREQ', 'over_range'],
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
  ['camille-bauer-aplus', 'holding', 101, [0xe878, 0x436b], 'VRMS_R', 235.90808],
  ['camille-bauer-aplus', 'holding', 1591, [12_056, 0, ...Array(34).fill(0), 4], 'E_IMPORT_2', 120_560],
  ['huawei-power-sensor', 'holding', 37_113, [0x0000, 0x03e8], 'P_TOTAL', -1000],
  ['huawei-sun2000', 'holding', 32_080, [0x7fff, 0xffff], 'P_TOTAL', 'not_available'],
  ['sungrow-sh', 'input', 13_009, [0xfc18, 0xffff], 'P_GRID', 1000],
  ['sma-sunny-boy-tripower', 'holding', 30_775, [0x8000, 0x0000], 'P_TOTAL', 'not_available'],
  ['sma-sunny-boy-tripower', 'holding', 30_201, [0x00ff, 0xfffd], 'STATE', 'not_available'],
  ['deye-hybrid-1p', 'holding', 78, [5, 5000, 1], 'E_IMPORT', 6554.1],
  ['deye-hybrid-1p', 'holding', 182, [1250], 'T_BATTERY', 25],
  ['deye-hybrid-3p-hv', 'holding', 590, [0xff9c], 'P_BATTERY_1', 1000],
  ['danfoss-fc302', 'holding', 16_139, [0, 1234], 'I_MOTOR', 12.34],
  ['delta-ms300', 'holding', 0x2100, [0x0301], 'FAULT', 1],
  ['vacon-10', 'input', 2103, [0xec78], 'FREQ_OUT', -50],
  ['krohne-ifc300', 'input', 30_002, [0x4000, 0x0000], 'FLOW', 7200],
  ['krohne-ifc300', 'input', 30_020, [0xc000, 0, 0, 0], 'VOLUME_1', -2],
  ['datakom-d500', 'holding', 10_270, [0, 1], 'IRMS_R', [6553.6, 'implausible']],
  ['growatt-sph', 'input', 38, [4047], 'V_GRID_1', 404.7],
  ['kostal-plenticore', 'holding', 158, [0x8000, 0x4366], 'VRMS_R', 230.5],
  ['kostal-plenticore-big-endian', 'holding', 158, [0x4366, 0x8000], 'VRMS_R', 230.5],
  ['dse-gencomm', 'holding', 1025, [0x7ffc], 'T_COOLANT', 'not_available'],
  ['dse-gencomm', 'holding', 1800, [0x0000, 0xffff], 'E_YIELD', 6553.5],
  ['mebay-dc9xd', 'holding', 0x1054, [50_000], 'T_COOLANT', 'not_available'],
  ['entes-mpr-3x-4x', 'holding', 24, [0, 0x1388], 'FREQ', 50],
])('%s: %s %d holding %j is %s = %j', async (profile, table, address, words, variable, expected) => {
  const { simulator, start, run } = virtualBus('tcp');
  simulator.addUnit(1).setWords(table, address, words);
  const { latest } = start([{ name: 'm', unit: 1, profile }]);
  await run(3000);
  expect(latest()[variable]).toEqual(expected);
});
