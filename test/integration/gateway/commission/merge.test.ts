import { appendFileSync, lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { concludeScan } from '../../../../gateway/commission/scan-outcome.ts';
import { emptyResult } from '../../../../gateway/commission/scan-result.ts';
import { loadConfig } from '../../../../gateway/config/load.ts';
import { versionPath } from '../../../../gateway/config/saved.ts';
import { testScope } from '../../../support/scope.ts';

const NONE_9600 = { baud: 9600, parity: 'none', stopBits: 1 };
const EVEN_19200 = { baud: 19_200, parity: 'even', stopBits: 1 };
const METER = {
  family: 'meter',
  profiles: ['chint-dtsu666-101e'],
  basis: 'plausible values',
  perhaps: [],
  model: null,
  ct_ratio: 1,
  vt_ratio: 1,
};

function workplace(text) {
  const folder = testScope().folder();
  const config = join(folder, 'gateway.yaml');
  writeFileSync(join(folder, 'real.yaml'), text, { mode: 0o640 });
  symlinkSync('real.yaml', config);
  function scan(units, options = {}, more = {}) {
    const found = units.map((unit) => ({ ...METER, unit, settings: NONE_9600, pause_ms: 0, delay_ms: 20, ...more }));
    return concludeScan({ ...emptyResult(), found }, { config, rtu: '/dev/ttyA', ...options });
  }
  return { config, scan, text: () => readFileSync(config, 'utf8'), load: () => loadConfig(config) };
}

const isWithin = (short, long) => [...long].reduce((at, character) => at + Number(character === short[at]), 0) === short.length;
const BY_HAND = `# Pump station
id: "007"
devices:
    # The incomer
    -   name: main   # do not rename
        bus: line
        unit: 0x01
        profile: eastron-sdm630
        # every: 5s

# Wiring
buses:
    line:
        rtu: /dev/ttyA   # by the door
outbox: {commit_every: 2s}
`;
const MAIN = '{name: main, bus: line, unit: 1, profile: eastron-sdm630}';

test.each([
  ['written by hand', BY_HAND],
  ['with CRLF', BY_HAND.replaceAll('\n', '\r\n')],
  ['with an unindented list', `id: g\nbuses:\n  line: {rtu: /dev/ttyA}\ndevices:\n- ${MAIN} # last`],
  ['with brackets', `id: g\nbuses: {line: {rtu: /dev/ttyA}}\ndevices: [\n  ${MAIN}, # ours\n]\n`],
  ['in JSON', JSON.stringify({ id: 'g' })],
  ['with empty sections', 'id: g\nbuses: # none yet\ndevices:\nrules: []\n'],
  ['with no sections', 'id: g # no newline'],
])('scans of two buses merge into a file %s, which keeps every byte', (_, before) => {
  const { scan, text, load, config } = workplace(before);
  scan([1, 2]);
  scan([1, 2, 3]);
  appendFileSync(config, `\n${scan([2], { rtu: '/dev/ttyB' }, { settings: EVEN_19200 }).configuration}\n`);
  const { devices, buses } = load();
  expect(devices.map(({ unit }) => unit)).toEqual([1, 2, 3, 2]);
  expect(devices[0].name).toBe(before.includes('main') ? 'main' : 'meter-1');
  expect(buses.map(({ transport }) => transport.settings)).toEqual([NONE_9600, EVEN_19200]);
  expect(isWithin(before, text())).toBe(true);
  expect(text()).not.toMatch(/meter-2[\s\S]*every: 5s/);
  expect([lstatSync(config).isSymbolicLink(), statSync(config).mode & 0o777]).toEqual([true, 0o640]);
});

test('an empty bus takes the settings that were found, and one with devices keeps its own', () => {
  const { scan, load, text } = workplace('id: g\nbuses:\n  line:\n    rtu: /dev/ttyA\n    baud: 9600 # a guess\ndevices: []\n');
  scan([1], {}, { settings: EVEN_19200 });
  expect(load().buses[0].transport.settings).toEqual(EVEN_19200);
  const before = text();
  expect(scan([2]).configuration).toContain('Unit 2 answers at 9600 8N1, and bus line runs at 19200 8E1');
  expect(scan([1], {}, { settings: EVEN_19200, pause_ms: 200 }).configuration).toContain('Give meter-1 `pause: 200ms`');
  expect(text()).toBe(before);
});

test.each([
  ['a dry run', BY_HAND, { dryRun: true }],
  ['a dry run on a new file', 'id: g\n', { dryRun: true }],
  ['an invalid file', `${BY_HAND}colour: red\n`, {}],
])('%s is not written, and appending what is printed does no harm', (_, before, options) => {
  const { scan, text, load, config } = workplace(before);
  const { added, configuration } = scan([2], options);
  expect([added, text()]).toEqual([[], before]);
  expect(configuration).toContain('name: meter-2');
  writeFileSync(config, `${before.replace('colour: red\n', '')}${configuration}\n`);
  expect(load().devices).toHaveLength(1);
});

test("a scan builds on the cloud's version, and leaves a conflict with it to a person", () => {
  const site = workplace('id: a\ndata_dir: .\n');
  const text =
    'buses: { line: { rtu: /dev/ttyA } }\ndevices:\n  - { name: remote, bus: line, unit: 1, profile: eastron-sdm630 }\n';
  const saved = { gateway: 'a', uid: '0'.repeat(32), version: 2, hash: 'other', document: { text, profiles: {} } };
  const save = (fileHash) => writeFileSync(versionPath(dirname(site.config)), JSON.stringify({ ...saved, fileHash }));
  save('before an edit');
  expect(JSON.stringify(site.scan([1, 2]))).toContain('holdfast config use');
  expect(site.text()).toBe('id: a\ndata_dir: .\n');

  save(site.load().origin.file.hash);
  site.scan([1, 2]);
  expect(site.load()).toMatchObject({ origin: { cloud: null }, devices: [{ name: 'remote' }, { unit: 2 }] });
});
