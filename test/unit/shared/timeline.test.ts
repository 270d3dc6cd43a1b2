import fc from 'fast-check';
import { expect, test } from 'vitest';
import { firstDifferenceMs, MAX_CONFIRMATIONS, offsetAt, withConfirmations } from '../../../shared/clock/timeline.ts';
import { timelineSchema } from '../../../shared/wire/clocks.ts';

const steps = fc.array(fc.tuple(fc.integer({ min: 2, max: 1e6 }), fc.integer({ min: -5000, max: 5000 }), fc.nat(9)), {
  maxLength: 200,
  size: 'max',
});

function timelinesOf(given) {
  let [monoMs, offsetMs] = [0, 1e12];
  const timelines = [[[monoMs, offsetMs]]];
  for (const [elapsedMs, driftMs, die] of given) {
    monoMs += elapsedMs;
    offsetMs += die === 0 ? 1e7 : driftMs;
    timelines.push(withConfirmations(timelines.at(-1), [die === 0 ? [monoMs, offsetMs, true] : [monoMs, offsetMs]]));
  }
  return timelines;
}

test('a timeline stays small enough to send, and never interpolates across a pause', () => {
  fc.assert(
    fc.property(steps, (given) => {
      const confirmations = timelinesOf(given).at(-1);
      expect(confirmations.length).toBeLessThanOrEqual(MAX_CONFIRMATIONS);
      expect(timelineSchema.safeParse({ revision: 1, confirmations }).success).toBe(true);
      let monoMs = 0;
      for (const [elapsedMs, , die] of given) {
        monoMs += elapsedMs;
        if (die === 0) expect(offsetAt(confirmations, monoMs - 1)).toBeNull();
      }
    }),
    { seed: 1, numRuns: 40 },
  );
});

test('no record before the first difference would be dated more than a second otherwise', () => {
  fc.assert(
    fc.property(steps, fc.nat(), fc.double({ min: 0, max: 1, noNaN: true }), (given, index, share) => {
      const timelines = timelinesOf(given);
      const [before, after] = [timelines[index % timelines.length], timelines.at(-1)];
      const monoMs = Math.floor(share * (firstDifferenceMs(before, after) ?? 1e9));
      expect(Math.abs(offsetAt(before, monoMs) - offsetAt(after, monoMs))).toBeLessThanOrEqual(1001);
    }),
    { seed: 1, numRuns: 100 },
  );
});
