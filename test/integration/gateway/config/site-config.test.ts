import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { YamlFile } from '../../../../shared/config/yaml-file.ts';
import { layoutSchema } from '../../../../shared/records/layout.ts';
import { filesIn } from '../../../../shared/site/files.ts';
import { readSite } from '../../../../shared/site/site.ts';
import { testScope } from '../../../support/scope.ts';
import { siteConfig } from '../../../support/site.ts';

function read(text, folder = '.') {
  const file = new YamlFile('gateway.yaml', text);
  const site = readSite(file, 'gw', filesIn(folder));
  const problems = file.problems
    .toSorted((a, b) => a.line - b.line)
    .map(({ file, line, message }) => `${file}:${line}: ${message}`);
  return { site, problems };
}

const withDevice = (device) => `buses: { b: { rtu: /dev/ttyUSB0 } }\ndevices:\n  - { name: d, bus: b, unit: 1, ${device} }`;
const withPoint = (point) => withDevice(`points: [{ name: p, table: holding, address: 0, ${point} }]`);
const withCommand = (command) => withDevice(`profile: eastron-sdm120, commands: { c: { address: 0, ${command} } }`);

test('all problems come at once, each with its line, and a device with a faulty key is still returned', () => {
  const { site, problems } = read(`buses:
  a: { rtu: /dev/ttyUSB0, baud: fast }
  b: { rtu: /dev/ttyUSB0 }
  c: { tcp: "meter:99999" }
devices:
  - name: main
    bus: a
    unit: 300
    every: 5
    profile: eastron-sdm630
    ct_ratio: 200
    colour: red
  - { name: main, bus: nowhere, unit: 1, profile: sdm120 }`);
  expect(problems).toEqual(
    [
      '2: buses.a.baud: must be a whole number',
      '3: buses.b: /dev/ttyUSB0 already belongs to bus "a"',
      '4: buses.c.tcp: must be a host and port',
      '8: devices[0].unit: must be a whole number from 0 to 255',
      '9: devices[0].every: must be a duration with its unit',
      '11: devices[0].ct_ratio: would apply to no point',
      '12: devices[0].colour: unknown key',
      '13: devices[1].bus: no bus is named "nowhere"',
      'Did you mean eastron-sdm120?',
      '13: devices[1].name: another device is already named "main"',
    ].map((text) => expect.stringContaining(text)),
  );
  expect(site.devices.map((device) => device.name)).toEqual(['main']);
});

test.each([
  [withDevice('every: 1s'), 'needs a profile or points'],
  [withDevice('profile: missing.yaml'), 'no such file'],
  [withDevice('profile: eastron-sdm120, vt_ratio: 100'), 'vt_ratio: would apply to no point'],
  [withDevice('profile: chint-dtsu666-101e, ct_ratio: 1000/5'), '200 for a 1000/5 A transformer'],
  [withDevice('profile: eastron-sdm120').replace('unit: 1', 'unit: 0'), 'broadcast'],
  [
    `${withDevice('profile: eastron-sdm120')}\n  - { name: e, id: gw.d, bus: b, unit: 2, profile: eastron-sdm120 }`,
    'already has the id',
  ],
  [withPoint('unit: V'), 'type: is required'],
  [withPoint('type: u16, bit: 16'), 'within bits 0 to 15'],
  [withPoint('type: f32, bit: 1'), 'integer register'],
  [withPoint('type: u16, scale: 0'), 'scale: must be between'],
  [withPoint('type: u16, scale_factor: 500'), 'needs 501 registers in one request'],
  [withPoint('type: u32').replace('address: 0', 'address: 65535'), 'beyond address 65535'],
  [withPoint('type: u16').replace('holding', 'coil'), 'must be bool'],
  [withCommand('table: input, value: 1'), 'cannot be written'],
  [withCommand('table: holding, value: 70000'), 'from 0 to 65535'],
  [withCommand('table: holding, value: 1.5'), 'whole number'],
  [withCommand('table: coil, value: 2'), 'true or false'],
  [withCommand('table: holding, type: f32, value: 1, function: 6'), 'must be 16'],
  ['buses: { b: { rtu: /dev/ttyUSB0, tcp: meter } }', 'exactly one of'],
  ['buses: { a: { rtu_over_tcp: "x:1" }, b: { rtu_over_tcp: "x:1" } }', 'already belongs'],
])('%s is refused', (text, message) => {
  expect(read(text).problems).toEqual([expect.stringContaining(message)]);
});

test('two names for one serial port are noticed', () => {
  const folder = testScope().folder();
  symlinkSync('/dev/null', join(folder, 'adapter'));
  expect(read('buses: { a: { rtu: /dev/null }, b: { rtu: adapter } }', folder).problems).toEqual([
    expect.stringContaining('already belongs'),
  ]);
});

test("a profile file's problems are listed once, under its own name", () => {
  const folder = testScope().folder();
  writeFileSync(join(folder, 'own.yaml'), 'max_registers: 0\npoints:\n  - { name: p, table: holding, address: 0, type: u17 }\n');
  const { problems } = read(`${withDevice('profile: own.yaml')}\n  - { name: e, bus: b, unit: 2, profile: own.yaml }`, folder);
  expect(problems).toEqual([
    expect.stringContaining('own.yaml:1: max_registers'),
    expect.stringContaining('own.yaml:3: points[0].type'),
  ]);
});

test("a device's own keys and points go on top of its profile", () => {
  const [device] = siteConfig(
    withDevice(`id: 0123, profile: gavazzi-em340, max_registers: 20,
      points: [{ name: FREQ, table: input, address: 9, type: u16 }, { name: extra, table: coil, address: 1 }]`),
  ).devices;
  expect(device).toMatchObject({ id: '0123', everyMs: 1000, timeoutMs: 1000, limits: { maxRegisters: 20 } });
  expect(device.points).toHaveLength(13);
  expect(device.points[9]).toMatchObject({ name: 'FREQ', address: 9, notAvailable: ['max'] });
});

test('whatever replaces a value, reading reports it or yields a valid layout', () => {
  const paths = ['buses', 'buses.b', 'buses.b.tcp', 'devices', 'devices.0'].concat(
    ['name', 'id', 'bus', 'every', 'profile', 'ct_ratio', 'commands', 'commands.c', 'commands.c.value', 'points', 'points.0'].map(
      (key) => `devices.0.${key}`,
    ),
    ['name', 'type', 'scale', 'unit', 'bits', 'not_available'].map((key) => `devices.0.points.0.${key}`),
  );
  const survives = (path, value) => {
    const points = [{ name: 'p', table: 'holding', address: 0, type: 'u16', ct: true }];
    const commands = { c: { table: 'holding', address: 0, value: 1 } };
    const given = { buses: { b: { tcp: 'meter' } }, devices: [{ name: 'd', bus: 'b', unit: 1, points, commands }] };
    const keys = path.split('.');
    keys.slice(0, -1).reduce((inner, key) => inner[key], given)[keys.at(-1)] = value;
    const { site, problems } = read(stringify(given));
    return problems.length > 0 || site.devices.every((device) => layoutSchema.safeParse(device.layout).success);
  };
  fc.assert(fc.property(fc.constantFrom(...paths), fc.jsonValue({ maxDepth: 1 }), survives), { seed: 2, numRuns: 400 });
});
