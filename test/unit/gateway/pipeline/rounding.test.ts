import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { roundedPoll } from '../../../../gateway/pipeline/rounding.ts';
import { decodeBlock, encodeBlock } from '../../../../shared/codec/block.ts';
import { layoutSchema } from '../../../../shared/records/layout.ts';
import { shownResolution } from '../../../../shared/records/rounding.ts';
import { shownValue } from '../../../../shared/records/values.ts';
import { coarseRuleWarnings, recordingOf, recordingRows, recordingWarnings } from '../../../../shared/site/recording.ts';
import { formatTable } from '../../../../shared/text/table.ts';
import { siteConfig } from '../../../support/site.ts';

const EPOCH = '0123456789abcdef';
const site = (device) => ({ buses: { b: { tcp: '127.0.0.1:502' } }, devices: [{ name: 'm', bus: 'b', unit: 1, ...device }] });
const placed = (points) => points.map((point, n) => ({ table: 'holding', address: 4 * n, type: 'f32', ...point }));
const deviceOf = (points, more = {}, folder = '.') => siteConfig(site({ points: placed(points), ...more }), folder).devices[0];

/** The first value of a poll, after rounding and a trip through a block. */
function recorded(device, value, ratios = { ct: 1, vt: 1 }) {
  const {
    device: { layout },
    values,
  } = roundedPoll({ device, values: [value], qualities: null }, ratios);
  const record = { kind: 'reading', monoMs: 0, wallMs: 0, synced: true, layout: 1, values, qualities: null };
  const [decoded] = decodeBlock(EPOCH, encodeBlock(EPOCH, { firstSeq: 1, records: [record] })).records;
  return shownValue(decoded, 0, layoutSchema.parse(layout).points[0], ratios).value;
}

test.each([
  [230.15, 0.1, 230.2],
  [-230.15, 0.1, -230.2],
  [0.3, 0.1, 0.3],
  [-0.01, 0.1, 0],
  [21.26, 0.5, 21.5],
  [1249, 100, 1200],
  [0.987654, 0.001, 0.988],
])('%s in steps of %s is %s', (value, resolution, expected) => {
  expect(recorded(deviceOf([{ name: 'v', resolution }]), Math.fround(value))).toBe(expected);
});

test('whatever the type and the ratios, a value is within half of a step that is no coarser than was asked', () => {
  const types = fc.constantFrom(
    { type: 'f32' },
    { type: 'f32', scale: 0.001 },
    { type: 'i32', scale: 0.01 },
    { type: 'i32', scale: -0.25, offset: 40 },
  );
  const ratios = fc.record({ ct: fc.constantFrom(1, 20, 30, 0.5, 133.33), vt: fc.constantFrom(1, 100, 110 / 3) });
  const steps = fc.constantFrom(0.001, 0.02, 0.1, 0.25, 1, 3, 500);
  const property = fc.property(types, ratios, steps, fc.integer({ min: -1e7, max: 1e7 }), (type, ratios, resolution, raw) => {
    const device = deviceOf([{ name: 'v', unit: 'W', ct: true, vt: true, resolution, ...type }]);
    const [point] = device.layout.points;
    const value = type.type === 'f32' ? Math.fround(raw / 997) : raw;
    const exact = shownValue({ values: [value], qualities: null }, 0, point, ratios).value;
    const step = shownResolution(point, resolution, ratios) ?? 0;
    expect(step).toBeLessThanOrEqual(resolution * (1 + 1e-12));
    expect(Math.abs(recorded(device, value, ratios) - exact)).toBeLessThanOrEqual(step * 0.500001 + Math.abs(exact) * 1e-14);
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});

test('a CT value is exact until its ratio is known, and then follows that', () => {
  const device = deviceOf([{ name: 'v', ct: true, resolution: 1 }]);
  const stepWith = (ct) =>
    roundedPoll({ device, values: [1], qualities: null }, { ct, vt: 1 }).device.layout.points[0].resolution;
  expect([null, 20, 200, 30].map(stepWith)).toEqual([undefined, 0.05, 0.005, 0.03]);
});

test("the nearest key wins, a device's before its profile's, and counters and codes stay exact", () => {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const ofProfile = [
    { name: 'own', unit: 'Hz', resolution: 6 },
    { name: 'overruled', unit: 'V', resolution: 6 },
    { name: 'hertz', unit: 'Hz' },
  ];
  const profile = { resolution: { Hz: 7, V: 7 }, points: placed(ofProfile).map((point) => ({ ...point, table: 'input' })) };
  writeFileSync(join(folder, 'p.yaml'), JSON.stringify(profile));
  const points = [
    { name: 'V_own', unit: 'V', resolution: 1 },
    { name: 'V_named', unit: 'V' },
    { name: 'V_pattern', unit: 'V' },
    { name: 'unit', unit: 'V' },
    { name: 'off', unit: 'V', resolution: 'off' },
    { name: 'V_counter', unit: 'V', counter: true },
    { name: 'V_status', type: 'u16' },
    { name: 'V_state', type: 'u16', unit: 'V', states: { 1: 'on' } },
  ];
  const resolution = { V_named: 2, 'V_*': 3, V: 4 };
  expect(Object.fromEntries(deviceOf(points, { profile: './p.yaml', resolution }, folder).resolutions)).toEqual({
    ...{ V_own: 1, V_named: 2, V_pattern: 3, unit: 4, overruled: 4, own: 6, hertz: 7 },
  });
  expect(deviceOf([{ name: 'v' }]).resolutions).toBeUndefined();
});

test.each([
  [{ resolution: 0 }, /must be a step/],
  [{ resolution: '0.1 V' }, /with no unit/],
  [{ resolution: { v: 0.1 } }, /fits no variable or unit. Did you mean V\?/],
  [{ resolution: { mode: 2 } }, /has no meaning for a state/],
  [{ resolution: { '*a*a*a*a': 2 } }, /more than 3 stars/],
  [{ every: '10s', record_every: '15s' }, /at least twice the 10s/],
  [{ every: '10s', record_every: '1s' }, /at least twice the 10s/],
])('%j is refused', (keys, message) => {
  expect(() =>
    deviceOf(
      [
        { name: 'volts', unit: 'V' },
        { name: 'mode', type: 'u16', states: { 1: 'on' } },
      ],
      keys,
    ),
  ).toThrow(message);
});

test('check says what is rounded, and what is not though the file asks for it', () => {
  const points = [
    { name: 'volts', unit: 'V' },
    { name: 'amps', unit: 'A', ct: true },
    { name: 'energy', unit: 'kWh', counter: true },
  ];
  const device = deviceOf(points, { record_every: '1m', resolution: { V: 0.1, A: 0.01, kWh: 1 } });
  expect(
    formatTable(recordingRows(recordingOf([device, deviceOf(points)])))
      .split('\n')
      .slice(1),
  ).toEqual([expect.stringMatching(/^m +1s +1m +1 +0.1 V$/)]);
  expect(recordingWarnings(device)).toEqual([
    expect.stringMatching(/^Counters .*: energy of m/),
    expect.stringMatching(/once it has a ct_ratio/),
  ]);
  expect(recordingWarnings(deviceOf(points))).toEqual([]);
});

test.each([
  [1, { value: 0.9 }, 'limit of 0.9'],
  [5, { value: 253, deadband: 2 }, 'deadband of 2'],
  [1, { value: 253, deadband: 2 }, null],
  [1, { value: 0 }, null],
])('a step of %d under a rule with %j is warned of as too coarse for its %s', (resolution, limits, what) => {
  const device = deviceOf([{ name: 'x' }], { resolution });
  const group = { name: 'Low', when: [{ type: 'threshold', variable: 'x', operator: '<', deadband: 0, ...limits }] };
  expect(coarseRuleWarnings(device, [{ deviceId: device.id, group }])).toEqual(what ? [expect.stringContaining(what)] : []);
});
