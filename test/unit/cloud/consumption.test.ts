import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stepsOf } from '../../../cloud/reports/consumption/counter.ts';
import { periodBounds } from '../../../cloud/reports/consumption/periods.ts';
import { formatInZone, zoneNamed } from '../../../shared/text/zones.ts';

const HOUR = 3_600_000;

function counted(values, everyMs = 1000) {
  const steps = stepsOf(values.map((value, n) => ({ ms: n * everyMs, value, direct: true })));
  const total = steps.reduce((sum, { amount, flag }) => sum + (flag === 'jump' ? 0 : amount), 0);
  return [total, ...new Set(steps.flatMap(({ flag }) => flag ?? []))];
}

test.each([
  ['a zero', [40482.83, 0, 40482.83], [0, 'glitch']],
  ['two zeros close together', [100, 101, 0, 102, 103, 0, 104], [4, 'glitch']],
  ['a spike', [100, 101, 4e9, 103], [3, 'glitch']],
  ['a spike on a counter that rests at zero', [0, 0, 4e9, 0, 0], [0, 'glitch']],
  ['a spike that nothing has followed yet', [100, 101, 3e38], [1, 'jump']],
  ['a zero as the first reading ever', [0, 40482, 40483, 0, 40484], [2, 'jump', 'glitch']],
  ['a first zero from a meter with no load', [0, 40482.83, 40482.83], [0, 'jump']],
  ['the only tick in a long while', [0, 0, 1, 1], [1]],
  ['a reset', [100, 110, 5, 15], [25, 'reset']],
  ['a reset that soon passes the old value', [3, 4, 5, 0, 2, 4, 6], [8, 'reset']],
  ['a spike after a reset', [999, 1000, 0, 1, 2, 99_999, 4], [5, 'reset', 'glitch']],
  ['a 16-bit counter going round', [65_533, 65_535, 1, 3], [5, 'reset']],
  ['a replacement that shows less', [9000, 9001, 700, 701], [2, 'reset']],
  ['a replacement that shows more', [700, 701, 9000, 9001], [2, 'jump']],
  ['a load that starts', [7, 7, 7, 57, 107], [100]],
])('%s', (_, values, expected) => {
  expect(counted(values)).toEqual(expected);
});

test('whatever a counter shows, no step is negative and the steps join up', () => {
  const values = fc.array(fc.oneof(fc.nat(20), fc.double({ min: -1e199, max: 1e199, noNaN: true })), { minLength: 1 });
  const property = fc.property(values, (given) => {
    const steps = stepsOf(given.map((value, n) => ({ ms: n * 1000, value, direct: true })));
    expect(steps.every(({ amount }) => amount >= 0 && Number.isFinite(amount))).toBe(true);
    expect([0, ...steps.map(({ to }) => to.ms)]).toEqual([...steps.map(({ from }) => from.ms), (given.length - 1) * 1000]);
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

test.each([
  ['Europe/Berlin', '2026-10-25T12:00Z', '2026-10-25T00:00:00+02:00', 25],
  ['America/Santiago', '2026-09-06T12:00Z', '2026-09-06T01:00:00-03:00', 23],
  ['America/Havana', '2026-11-01T12:00Z', '2026-11-01T00:00:00-04:00', 25],
  ['Australia/Lord_Howe', '2026-10-04T00:00Z', '2026-10-04T00:00:00+10:30', 23.5],
  ['Asia/Kathmandu', '2026-01-01T00:00Z', '2026-01-01T00:00:00+05:45', 24],
])('a day in %s', (name, within, start, hours) => {
  const zone = zoneNamed(name);
  const [startMs, endMs] = periodBounds(zone, 'day', Date.parse(within), Date.parse(within) + 1);
  expect([formatInZone(zone, startMs), (endMs - startMs) / HOUR]).toEqual([start, hours]);
  const bounds = periodBounds(zone, 'hour', startMs, endMs);
  expect([bounds[0], bounds.at(-1), bounds.length - 1]).toEqual([startMs, endMs, Math.ceil(hours)]);
});

test("days and months start exactly where the zone's calendar turns", () => {
  const zones = fc.constantFrom(...Intl.supportedValuesOf('timeZone'));
  const fromMs = fc.integer({ min: Date.UTC(2015, 0), max: Date.UTC(2030, 0) });
  const property = fc.property(zones, fromMs, fc.constantFrom('day', 'month'), (timeZone, from, kind) => {
    const calendar = new Intl.DateTimeFormat('en', { timeZone, month: 'numeric', day: kind === 'day' ? 'numeric' : undefined });
    const bounds = periodBounds(zoneNamed(timeZone), kind, from, from + 100 * 24 * HOUR);
    expect(bounds[0] <= from && from < bounds[1]).toBe(true);
    bounds.slice(1).forEach((endMs, n) => {
      expect(calendar.format(endMs - 1)).toBe(calendar.format(bounds[n]));
      expect(calendar.format(endMs)).not.toBe(calendar.format(bounds[n]));
    });
  });
  fc.assert(property, { seed: 4, numRuns: 60 });
});
