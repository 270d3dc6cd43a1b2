import { expect, test } from 'vitest';
import { seededRandom } from '../../../../gateway/simulate/random.ts';
import { Backoff } from '../../../../gateway/uplink/backoff.ts';
import { IdleLimit } from '../../../../gateway/uplink/idle-limit.ts';
import { MAX_IDLE_MS } from '../../../../shared/wire/cadence.ts';

const DAY_MS = 86_400_000;

/** The pauses of a week behind a NAT, and how many connections it cost. One that `tells` closes the connection as it forgets it. */
function week(natMs, tells) {
  let [nowMs, lost] = [0, 0];
  const limit = new IdleLimit(() => nowMs);
  const pauses = [];
  while (nowMs < 7 * DAY_MS) {
    const pauseMs = limit.within(MAX_IDLE_MS);
    nowMs += tells ? Math.min(pauseMs, natMs) : pauseMs;
    pauses.push(pauseMs);
    if (pauseMs < natMs) limit.outlived(pauseMs);
    else limit.lost(tells ? { endedMs: 0, openMs: natMs } : { endedMs: pauseMs, openMs: 0 });
    lost += Number(pauseMs >= natMs);
  }
  return { lost, usualMs: pauses.sort((a, b) => a - b)[pauses.length >> 1] };
}

test.each([false, true])('the pauses settle within any NAT, at over a third of its time (it tells: %s)', (tells) => {
  const random = seededRandom(1);
  for (let round = 0; round < 12; round++) {
    const natMs = 20_000 + random() * 260_000;
    const { lost, usualMs } = week(natMs, tells);
    expect(usualMs).toBeLessThan(natMs);
    expect(usualMs).toBeGreaterThan(natMs / 3);
    expect(lost).toBeLessThan(20);
  }
  expect(week(300_000, tells)).toEqual({ lost: 0, usualMs: MAX_IDLE_MS });
});

test('connections that end for other reasons leave the pauses alone', () => {
  const limit = new IdleLimit(() => 0);
  for (const openMs of [20_000, 200_000, 90_000]) limit.lost({ endedMs: 0, openMs });
  limit.outlived(MAX_IDLE_MS);
  limit.lost({ endedMs: MAX_IDLE_MS, openMs: 0 });
  expect(limit.within(MAX_IDLE_MS)).toBe(MAX_IDLE_MS);
});

test.each([
  ['cheap', 4000, 4400],
  ['costly', 280, 400],
  ['refused', 24, 45],
])('a day of %s failures has %i to %i attempts, and a sound connection ends the long waits', (failure, least, most) => {
  const backoff = new Backoff();
  let attempts = 0;
  for (let nowMs = 0; nowMs < DAY_MS; attempts++) nowMs += backoff.waitMsAfter(failure);
  expect(attempts).toBeGreaterThanOrEqual(least);
  expect(attempts).toBeLessThanOrEqual(most);
  backoff.wasSound(600_000, 0);
  expect(backoff.waitMsAfter(failure)).toBe(500);
});
