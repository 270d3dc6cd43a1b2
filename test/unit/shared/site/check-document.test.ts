import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { checkDocument } from '../../../../shared/site/check-document.ts';
import { CHUNK_BYTES, packDocument, unpackDocument } from '../../../../shared/wire/config.ts';

const level = { name: 'level', table: 'holding', address: 0, type: 'u16' };
const station = () => ({
  buses: { lan: { tcp: '127.0.0.1:502' }, spare: { tcp: '127.0.0.1:503' } },
  devices: [
    { name: 'tank', bus: 'spare', unit: 1, points: [{ ...level }, { ...level, name: 'other', address: 1 }] },
    {
      ...{ name: 'pump', bus: 'lan', unit: 2, points: [level] },
      commands: { start: { table: 'holding', address: 9, value: 1 }, unused: { table: 'holding', address: 8, value: 1 } },
    },
  ],
  rules: [
    {
      ...{ name: 'High', device: 'tank', on_trigger: { command: 'pump.start' } },
      when: [{ type: 'threshold', variable: 'level', operator: '>', value: 5 }],
    },
  ],
});

function check(given, more = {}, profiles = {}) {
  const ports = { portPath: (written) => written, realPath: (path) => path };
  const context = { name: 'site', gatewayId: 'gw', ports, knownPorts: ['/run/own'], running: null, mayChangeWrites: false };
  return checkDocument({ text: typeof given === 'string' ? given : stringify(given), profiles }, { ...context, ...more });
}

async function checkChanged(change, more = {}) {
  const [{ site: running }, site] = [await check(station()), station()];
  change({ ...site, tank: site.devices[0], pump: site.devices[1], rule: site.rules[0] });
  return check(site, { running, ...more });
}

describe('without remote.commands', () => {
  test.each([
    ['a new write', ({ tank }) => Object.assign(tank, { commands: { go: { table: 'holding', address: 1, value: 1 } } })],
    ["a write's value", ({ pump }) => Object.assign(pump.commands.start, { value: 2 })],
    ["a write's address", ({ pump }) => Object.assign(pump.commands.unused, { address: 7 })],
    ['another unit', ({ pump }) => Object.assign(pump, { unit: 3 })],
    ['another bus', ({ pump }) => Object.assign(pump, { bus: 'spare' })],
    ["the bus's address", ({ buses }) => Object.assign(buses.lan, { tcp: '127.0.0.1:504' })],
    ["a writing rule's limit", ({ rule }) => Object.assign(rule.when[0], { value: 6 })],
    ["a writing rule's write", ({ rule }) => Object.assign(rule.on_trigger, { command: 'pump.unused' })],
    ['removing a writing rule', ({ rules }) => rules.pop()],
    ['a second writing rule', ({ rules, rule }) => rules.push({ ...rule, name: 'Again' })],
    ['the scale of what it reads', ({ tank }) => Object.assign(tank.points[0], { scale: 10 })],
    ['the rounding of what it reads', ({ tank }) => Object.assign(tank, { resolution: { level: 100 } })],
    ['the unit that it reads', ({ tank }) => Object.assign(tank, { unit: 7 })],
  ])('%s is refused', async (_, change) => {
    await expect(checkChanged(change)).rejects.toThrow(/^site:\d+: .*needs remote\.commands/);
    expect((await checkChanged(change, { mayChangeWrites: true })).writes).not.toEqual([]);
  });

  test.each([
    ['a new meter', ({ devices }) => devices.push({ name: 'new', bus: 'lan', unit: 9, profile: 'eastron-sdm630' })],
    ["the pump's poll rate", ({ pump }) => Object.assign(pump, { every: '5s' })],
    ['a point that no writing rule reads', ({ tank }) => Object.assign(tank.points[1], { scale: 10 })],
    ['a rule that only reports', ({ rules, rule }) => rules.push({ ...rule, name: 'Tell', on_trigger: { inbox: true } })],
    ['removing a write', ({ pump }) => delete pump.commands.unused],
  ])('%s is allowed', async (_, change) => {
    expect((await checkChanged(change)).writes).toEqual([]);
  });
});

test.each([
  ['devices: []\nremote: { commands: true }', "site:2: remote: belongs in the gateway's own file"],
  ['devices: []\ncloud:\n  send_every: 1m\n  token_file: other', 'site:4: cloud.token_file: belongs'],
  ['# nothing', 'site:1: must hold buses and devices'],
  ['buses: { a: { rtu: /dev/null } }', 'site:1: buses.a.rtu: must be a serial port'],
  ['buses: { a: { rtu: /dev/serial/by-id/../../null } }', 'must be a serial port'],
  ['buses: { a: { rtu: /dev/ttyUSB0 } }\ndevices: [{ name: m, bus: a, unit: 1, profile: ./package.json }]', 'did not come with'],
  [
    'buses: { a: { rtu: /run/own } }\ndevices: [{ name: m, bus: a, unit: 1, profile: sunspec }]\nrules:\n' +
      '  - { name: R, device: m, when: [{ type: threshold, variable: NOTHING, operator: ">", value: 1 }] }',
    'site:4: rules[0]: "R" on m',
  ],
  [`devices: []\n#${'x'.repeat(2 ** 19)}`, 'than the limit of 512 KiB'],
])('refuses document %#', async (text, message) => {
  await expect(check(text)).rejects.toThrow(message);
});

test("a custom profile's errors name its own lines", async () => {
  const text = 'buses: { a: { rtu: /dev/ttyUSB0 } }\ndevices: [{ name: m, bus: a, unit: 1, profile: own.yaml }]';
  await expect(check(text, {}, { 'own.yaml': 'points:\n  - { name: v, table: nowhere, address: 0 }' })).rejects.toThrow(
    /^own.yaml:2: /,
  );
});

test('a document that is cut short on its way is noticed', () => {
  const document = { text: 'devices: [] # é', profiles: { 'a.yaml': 'x'.repeat(CHUNK_BYTES) } };
  expect(unpackDocument(packDocument(document))).toEqual(document);
  expect(() => unpackDocument(packDocument(document).subarray(0, -1))).toThrow('arrived damaged');
});
