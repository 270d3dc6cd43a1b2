import { expect, test } from 'vitest';
import { holdBackForDrains } from '../../../cloud/history/rollups/hold-back.ts';

const HOUR = 3_600_000;

/** How many seconds rollups are held back, when records of this age are stored at a rate for some seconds. */
async function secondsHeldBack({ perSecond, ageMs, seconds }) {
  let nowMs = 0;
  const pass = async (ms) => {
    if (nowMs < seconds * 1000) holdBack.noteStored(Array((perSecond * ms) / 1000).fill({ wallMs: nowMs - ageMs }), nowMs);
    nowMs += ms;
  };
  const holdBack = holdBackForDrains(() => nowMs);
  await pass(1000);
  for (let waitMs = holdBack.waitMs(); waitMs > 0; waitMs = holdBack.waitMs()) await pass(waitMs);
  return nowMs / 1000 - 1;
}

test.each([
  ['a drain is waited out', { perSecond: 100_000, ageMs: HOUR, seconds: 7 }, 7],
  ['an endless drain does not starve rollups', { perSecond: 100_000, ageMs: HOUR, seconds: Infinity }, 20],
  ['a backlog over a slow link holds nothing back', { perSecond: 2000, ageMs: HOUR, seconds: Infinity }, 0],
  ['nor do the live polls of 2,000 gateways', { perSecond: 40_000, ageMs: 10_000, seconds: Infinity }, 0],
])('%s', async (_, load, expected) => {
  expect(await secondsHeldBack(load)).toBe(expected);
});
