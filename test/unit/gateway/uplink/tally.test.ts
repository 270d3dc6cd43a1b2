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
