import { expect, test } from 'vitest';
import { Clock } from '../../../gateway/clock/clock.ts';

const TRUE_OFFSET_MS = Date.UTC(2027, 0, 2);
const DAY_MS = 86_400_000;

function bootWith(errorMs) {
  const world = { monoMs: 10_000, errorMs, events: [] };
  const wallMs = () => world.monoMs + TRUE_OFFSET_MS + world.errorMs;
  const clock = new Clock({ monoMs: () => world.monoMs, wallMs, onEvent: (event) => world.events.push(event) });
  const askCloud = (roundTripMs) => {
    const askedAtMs = world.monoMs;
    world.monoMs += roundTripMs;
    clock.checkAgainstCloud({ monoMs: askedAtMs, cloudMs: TRUE_OFFSET_MS + askedAtMs + roundTripMs / 2 });
  };
  return { world, clock, askCloud };
}

test("yesterday's date, then NTP an hour later: the step is recorded and the boot's true time is known", () => {
  const { world, clock } = bootWith(-DAY_MS);
  const early = clock.stamp();
  Object.assign(world, { monoMs: 3_600_000, errorMs: 0 });
  expect(clock.stamp().synced).toBe(false);
  clock.confirmedByNtp();
  expect(world.events).toEqual([
    { what: 'step', byMs: DAY_MS },
    { what: 'true_time', source: 'ntp', errorMs: 0 },
  ]);
  expect([early.synced, clock.stamp().synced]).toEqual([false, true]);
  expect(early.monoMs + clock.trueOffsetMs).toBe(TRUE_OFFSET_MS + 10_000);
});

test('the cloud confirms a right clock and corrects a wrong one, unless its answer was too slow', () => {
  const right = bootWith(0);
  right.askCloud(300);
  expect(right.clock.status()).toEqual({ state: 'synced', error_ms: 0 });
  const wrong = bootWith(-DAY_MS);
  wrong.askCloud(20_000);
  expect(wrong.clock.status().state).toBe('unsynced');
  expect(wrong.clock.latestCloudTimeMs()).toBeGreaterThanOrEqual(TRUE_OFFSET_MS + wrong.world.monoMs);
  wrong.askCloud(300);
  expect(wrong.clock.status()).toEqual({ state: 'corrected', error_ms: -DAY_MS });
});

test('a clock that is set wrong after it was synced is no longer trusted', () => {
  const { world, clock } = bootWith(0);
  clock.confirmedByNtp();
  world.errorMs = 3_600_000;
  expect(clock.stamp().synced).toBe(false);
  expect(clock.trueNowMs()).toBe(TRUE_OFFSET_MS + world.monoMs);
});

test("an NTP server with yesterday's date does not outweigh the cloud", () => {
  const { clock, askCloud } = bootWith(-DAY_MS);
  clock.confirmedByNtp();
  askCloud(300);
  clock.confirmedByNtp();
  expect(clock.status()).toEqual({ state: 'corrected', error_ms: -DAY_MS });
});

test('a clock that nobody has confirmed for a day is no longer called synced', () => {
  const { world, clock, askCloud } = bootWith(0);
  askCloud(300);
  world.monoMs += 2 * DAY_MS;
  expect([clock.stamp().synced, clock.status().state]).toEqual([false, 'unsynced']);
  askCloud(300);
  expect(clock.stamp().synced).toBe(true);
});

test('time spent asleep is not taken for a step', () => {
  const world = { monoMs: 0, wallMs: TRUE_OFFSET_MS, events: [] };
  const catchUp = () => Object.assign(world, { monoMs: world.wallMs - TRUE_OFFSET_MS });
  const clock = new Clock({
    monoMs: () => world.monoMs,
    wallMs: () => world.wallMs,
    catchUp,
    onEvent: (event) => world.events.push(event),
  });
  world.wallMs += DAY_MS;
  clock.stamp();
  expect([clock.stamp().wallMs, world.events]).toEqual([world.wallMs, []]);
});
