import { expect, test } from 'vitest';
import { UplinkTally } from '../../../../gateway/uplink/tally.ts';

test.each([
  ['a batch that is on its way at every look', (second) => (second < 10 ? 0 : 3), false],
  ['a queue that keeps a third of what is accepted', (second) => second, true],
])('%s: never_drains', (_name, undeliveredAt, neverDrains) => {
  let second = 0;
  const tally = new UplinkTally(() => 1000 * second);
  for (; second <= 35; second++) tally.observeQueue(undeliveredAt(second), 3 * second);
  expect(tally.health(null).never_drains).toBe(neverDrains);
});

test('a drain is catching up, and a busy site whose queue shrinks slowly is not', () => {
  const tally = new UplinkTally(() => 0);
  const isCatchingUpAt = (undelivered, acceptedSeq) => {
    tally.observeQueue(undelivered, acceptedSeq);
    return tally.isCatchingUp;
  };
  expect(isCatchingUpAt(900_000, 20)).toBe(false);
  expect(isCatchingUpAt(800_000, 40)).toBe(true);
  expect(isCatchingUpAt(799_000, 10_040)).toBe(false);
  expect(isCatchingUpAt(null, 10_060)).toBe(false);
});
