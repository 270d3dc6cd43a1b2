import fc from 'fast-check';
import { expect, test } from 'vitest';
import { countOf, gaps, numbersIn, through, union } from '../../../shared/ranges.ts';

const range = fc.tuple(fc.integer({ min: 1, max: 60 }), fc.nat(8)).map(([first, extra]) => [first, first + extra]);

test('in any order, overlap and repetition a ledger holds what was added, and through never passes a hole', () => {
  fc.assert(
    fc.property(fc.array(range, { maxLength: 40, size: 'max' }), range, (added, window) => {
      let ledger = [];
      const model = new Set();
      for (const next of added) {
        ledger = union(ledger, [next]);
        for (const seq of numbersIn([next])) model.add(seq);
        let contiguous = 0;
        while (model.has(contiguous + 1)) contiguous++;
        expect(through(ledger)).toBe(contiguous);
      }
      expect(numbersIn(ledger)).toEqual([...model].sort((a, b) => a - b));
      expect(countOf(ledger)).toBe(model.size);
      expect(union(added.toReversed(), added)).toEqual(ledger);
      expect(numbersIn(gaps(ledger, window))).toEqual(numbersIn([window]).filter((seq) => !model.has(seq)));
    }),
    { seed: 20270102, numRuns: 500 },
  );
});
