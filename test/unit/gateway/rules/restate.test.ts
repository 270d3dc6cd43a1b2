import { expect, test } from 'vitest';
import { Restatement } from '../../../../gateway/rules/restate.ts';

test.each([
  [null, 0],
  [{ problem: 'its write-ahead log has lost commits' }, 1],
])('after a start with the damage %j, alarms are stated again %d times', (damage, expected) => {
  const saved = new Map([['rules/stated', { to: 'site cloud', hasGap: false }]]);
  const journal = { damage, loadState: () => saved, saveState: (key, value) => saved.set(key, value) };
  let times = 0;
  const restatement = new Restatement(journal, () => times++, null);
  restatement.welcomed('site', 'cloud');
  for (const isCaughtUp of [false, true, true]) restatement.tick(() => isCaughtUp);
  expect(times).toBe(expected);
});
