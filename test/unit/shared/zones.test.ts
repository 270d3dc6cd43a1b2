import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseTime } from '../../../shared/text/time.ts';
import { formatInZone, inZone, whenClocksReach, zoneNamed } from '../../../shared/text/zones.ts';

const HOUR = 3_600_000;

test.each([
  ['Europe/Berlin', '2026-03-29 02:30', '2026-03-29T03:00:00+02:00'],
  ['Europe/Berlin', '2026-10-25 02:30', '2026-10-25T02:30:00+02:00'],
  ['Australia/Lord_Howe', '2026-10-04 02:15', '2026-10-04T02:30:00+11:00'],
  ['Pacific/Apia', '2011-12-30 12:00', '2011-12-31T00:00:00+14:00'],
  ['Africa/Casablanca', '2026-03-01', '2026-03-01T00:00:00+00:00'],
  ['PST', '2026-01-01', '2026-01-01T00:00:00-08:00'],
  ['asia/kathmandu', '20260101T120000+03', '2026-01-01T14:45:00+05:45'],
  ['Asia/Kathmandu', '1767225600', '2026-01-01T05:45:00+05:45'],
])('in %s, %s is %s', (name, text, expected) => {
  const zone = zoneNamed(name);
  expect(formatInZone(zone, parseTime(text, { zone: (localMs) => whenClocksReach(zone, localMs) }))).toBe(expected);
});

test.each(['', 'Mars/Olympus', '2026-01-01T00:00Z'])('"%s" is not a zone', (name) => {
  expect(() => zoneNamed(name)).toThrow('is not a time zone');
});

test('around any change of the clocks, a local time is reached when Intl first shows it or a later one', () => {
  const zones = fc.constantFrom(...Intl.supportedValuesOf('timeZone'));
  const fromMs = fc.integer({ min: Date.UTC(1980, 0), max: Date.UTC(2030, 0) });
  const property = fc.property(zones, fromMs, fc.integer({ min: -120, max: 120 }), (timeZone, from, minutes) => {
    const shown = (ms) => Date.parse(`${new Date(ms).toLocaleString('sv', { timeZone })}Z`);
    const changeMs = inZone(timeZone, from).getTimeZoneTransition('next')?.epochMilliseconds ?? from;
    const localMs = shown(changeMs) + minutes * 60_000;
    const ms = whenClocksReach(timeZone, localMs);
    expect(shown(ms)).toBeGreaterThanOrEqual(localMs);
    for (const earlier of [1, HOUR / 2, HOUR]) expect(shown(ms - earlier)).toBeLessThan(localMs);
    expect(Date.parse(formatInZone(timeZone, ms))).toBe(ms);
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});
