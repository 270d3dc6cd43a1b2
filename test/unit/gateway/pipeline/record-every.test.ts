import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Readings } from '../../../../gateway/pipeline/readings.ts';
import { Quality } from '../../../../shared/records/quality.ts';

const EVERY_MS = 60_000;
const points = [{ name: 'energy', counter: true }];
const layoutWith = (more = {}) => ({ device: 'g.m', name: 'g.m', everyMs: EVERY_MS, pollEveryMs: 1000, points, ...more });

/** A device that is polled every second. `poll` takes its counter's value, or null for a timeout. */
function startDevice() {
  const device = { records: [], nowMs: 0, originMs: 0, layout: layoutWith() };
  const note = ({ extra = false, name }, ms, { values }) => device.records.push({ ms, extra, name, value: values[0] });
  const readings = new Readings(note, () => device.originMs);
  function poll(value = 0, isAlarm = false) {
    const reading = {
      monoMs: device.nowMs,
      values: [value ?? Number.NaN],
      qualities: value === null ? Uint8Array.of(Quality.timeout) : null,
    };
    readings.add(device.layout, reading, device.nowMs);
    if (isAlarm) readings.keepAround('g.m');
    readings.settle('g.m');
    device.nowMs += 1000;
  }
  function run(polls, value = 0) {
    for (let n = 0; n < polls; n++) poll(value);
  }
  const seconds = () => device.records.map(({ ms, extra }) => (extra ? `+${ms / 1000}` : ms / 1000));
  return Object.assign(device, { readings, poll, run, seconds });
}

const happenings = fc.array(
  fc.record({
    what: fc.constantFrom('counts', 'fails', 'alarm', 'reset', 'reload', 'command', 'step'),
    polls: fc.integer({ min: 1, max: 90 }),
  }),
  { minLength: 1, maxLength: 25, size: 'max' },
);

test('through failures, alarms, resets, reloads and clock steps: no poll twice, no period missed, no energy lost', () => {
  const property = fc.property(happenings, (happenings) => {
    const device = startDevice();
    const alarmsMs = [];
    const polled = [];
    let counter = 1000;
    for (const { what, polls } of happenings) {
      if (what === 'reset') counter = 0;
      if (what === 'step') device.originMs += (polls - 45) * 7001;
      if (what === 'command') device.readings.keepAround('g.m');
      if (what === 'alarm') alarmsMs.push(device.nowMs);
      if (what === 'reload') {
        device.layout = layoutWith();
        device.readings.keepOnly([{ id: 'g.m', layout: device.layout }]);
      }
      for (let n = 0; n < polls; n++) {
        if (what !== 'fails') polled.push(++counter);
        const before = device.records.length;
        device.poll(what === 'fails' ? null : counter, what === 'alarm' && n === 0);
        // The cloud takes the last record for the latest values.
        if (device.records.length > before) expect(device.records.at(-1).ms).toBe(device.nowMs - 1000);
      }
    }
    device.poll(++counter);
    polled.push(counter);
    device.readings.keepOnly([]);

    const records = device.records.toSorted((a, b) => a.ms - b.ms);
    const times = new Set(records.map(({ ms }) => ms));
    expect(times.size).toBe(records.length);
    const regular = records.filter(({ extra }) => !extra).map(({ ms }) => ms);
    const steps = happenings.filter(({ what }) => what === 'step').length;
    expect(regular.length).toBeLessThanOrEqual(2 + steps + device.nowMs / EVERY_MS);
    // Within this the cloud sees no gap.
    for (const [n, ms] of regular.entries()) expect((regular[n + 1] ?? device.nowMs - 1000) - ms).toBeLessThan(1.5 * EVERY_MS);
    const missing = [];
    for (const alarmMs of alarmsMs)
      for (let ms = Math.max(0, alarmMs - 30_000); ms < Math.min(device.nowMs, alarmMs + 31_000); ms += 1000)
        if (!times.has(ms)) missing.push(ms);
    expect(missing).toEqual([]);
    const used = (values) => values.slice(1).reduce((sum, value, n) => sum + (value < values[n] ? value : value - values[n]), 0);
    expect(used(records.map(({ value }) => value).filter(Number.isFinite))).toBe(used(polled));
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a lost reply at a boundary is made up for, and three in a row are recorded with the return', () => {
  const device = startDevice();
  device.run(60);
  device.run(1, null);
  device.run(19);
  device.run(10, null);
  device.run(31);
  expect(device.seconds()).toEqual([0, 61, '+82', '+90', 120]);
});

test('a line that fails again and again adds two records to a period at most', () => {
  const device = startDevice();
  for (let n = 0; n < 60; n++) {
    device.run(6);
    device.run(4, null);
  }
  expect(device.records.length).toBeLessThanOrEqual(3 * 10);
});

test("a changed layout's last poll is recorded ahead of the next one's first", () => {
  const device = startDevice();
  device.run(10);
  device.layout = layoutWith({ name: 'new' });
  device.run(51);
  expect(device.seconds()).toEqual([0, '+9', 10, 60]);
  expect(device.records.map(({ name }) => name)).toEqual(['g.m', 'g.m', 'new', 'new']);
});

test('while an operator watches, every poll is recorded', () => {
  const device = startDevice();
  device.run(10);
  device.readings.keepAllUntil(13_000);
  device.run(51);
  expect(device.seconds()).toEqual([0, '+10', '+11', '+12', 60]);
});
