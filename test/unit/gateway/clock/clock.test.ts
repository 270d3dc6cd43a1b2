import { expect, test } from 'vitest';
import { Clock } from '../../../../gateway/clock/clock.ts';
import { eventMsOf, trustOf } from '../../../../shared/clock/timeline.ts';
import { NEVER_ASKED_MS } from '../../../../shared/wire/clocks.ts';

const TRUE_OFFSET_MS = Date.UTC(2027, 0, 2);
const DAY_MS = 86_400_000;

/** `lostMs` is how far the monotonic clock, and the system clock with it, has fallen behind by drift or a pause. */
function bootWith(errorMs) {
  const world = { monoMs: 10_000, errorMs, lostMs: 0, events: [] };
  const wallMs = () => world.monoMs + TRUE_OFFSET_MS + world.errorMs;
  const trueMs = () => world.monoMs + TRUE_OFFSET_MS + world.lostMs;
  const clock = new Clock({ monoMs: () => world.monoMs, wallMs, onEvent: (event) => world.events.push(event) });
  const askCloud = (roundTripMs, { aheadMs = 0, ...rest } = {}) => {
    const asked = { monoMs: world.monoMs, cloudMs: trueMs() + aheadMs + roundTripMs / 2 };
    world.monoMs += roundTripMs;
    clock.checkAgainstCloud({ ...asked, ...rest });
  };
  /** Takes a reading. The function that it returns dates it by what is known by then. */
  const measure = () => {
    const [stamp, measuredMs] = [clock.stamp(), trueMs()];
    return () => {
      const { confirmations = [] } = clock.trueTime ?? {};
      return { clock: trustOf(stamp, confirmations), errorMs: eventMsOf(stamp, confirmations) - measuredMs };
    };
  };
  return { world, clock, askCloud, measure };
}

test("yesterday's date, then NTP an hour later: the step is recorded and the boot's true time is known", () => {
  const { world, clock, measure } = bootWith(-DAY_MS);
  const early = measure();
  Object.assign(world, { monoMs: 3_600_000, errorMs: 0 });
  expect(clock.stamp().synced).toBe(false);
  clock.confirmedByNtp();
  expect(world.events).toEqual([
    { what: 'step', byMs: DAY_MS },
    { what: 'true_time', source: 'ntp', errorMs: 0 },
  ]);
  expect([early(), measure()()]).toEqual([
    { clock: 'corrected', errorMs: 0 },
    { clock: 'synced', errorMs: 0 },
  ]);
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

test("an NTP server with yesterday's date does not outweigh a cloud whose time is confirmed, and its readings are mended", () => {
  const { clock, askCloud, measure } = bootWith(-DAY_MS);
  clock.confirmedByNtp();
  const early = measure();
  askCloud(300, { certain: true });
  clock.confirmedByNtp();
  expect(clock.status()).toEqual({ state: 'corrected', error_ms: -DAY_MS });
  expect(early()).toEqual({ clock: 'corrected', errorMs: 0 });
});

test.each([
  ['NTP', -DAY_MS, 0],
  ['the cloud', 0, 40 * DAY_MS],
])('one word against another leaves times unsynced until a third decides that %s was wrong', (_, errorMs, aheadMs) => {
  const { clock, askCloud, measure } = bootWith(errorMs);
  clock.confirmedByNtp();
  const early = measure();
  for (let round = 0; round < 3; round++) {
    askCloud(300, { aheadMs });
    clock.confirmedByNtp();
    expect(clock.status()).toEqual({ state: 'unsynced', error_ms: null, doubt: { clock: 'either', by_ms: errorMs - aheadMs } });
    expect(early().clock).toBe('unsynced');
  }
  askCloud(300, { certain: errorMs !== 0 });
  expect(early().errorMs).toBe(0);
  expect([early().clock, clock.status().doubt]).toEqual(['corrected', undefined]);
});

test.each([-40 * DAY_MS, 365 * DAY_MS])('a cloud that is suddenly %d ms out is not followed, and is named', (aheadMs) => {
  const { clock, askCloud, measure } = bootWith(0);
  askCloud(300);
  askCloud(300, { aheadMs });
  expect(measure()()).toEqual({ clock: 'synced', errorMs: 0 });
  expect(clock.status()).toEqual({ state: 'synced', error_ms: 0, doubt: { clock: 'cloud', by_ms: aheadMs } });
  expect(clock.latestCloudTimeMs()).toBeGreaterThanOrEqual(clock.trueNowMs());
});

test('what was dated on the word of a wrong cloud alone is dated again when the cloud is mended', () => {
  const { askCloud, measure } = bootWith(-DAY_MS);
  askCloud(300, { aheadMs: -40 * DAY_MS });
  const early = measure();
  askCloud(300);
  expect(early()).toEqual({ clock: 'corrected', errorMs: 0 });
});

test('a cloud that doubts itself gives no time, but its commands can still expire', () => {
  const { world, clock, askCloud } = bootWith(-DAY_MS);
  askCloud(300, { monoMs: NEVER_ASKED_MS, askedMs: world.monoMs });
  expect(clock.status()).toEqual({ state: 'unsynced', error_ms: null, doubt: { clock: 'cloud', by_ms: null } });
  expect(clock.latestCloudTimeMs()).toBe(TRUE_OFFSET_MS + world.monoMs + 150);
});

test("a crystal's drift in a long outage is taken out, and not charged to the time before it", () => {
  const { world, askCloud, measure } = bootWith(0);
  const readings = [];
  for (let hour = 0; hour < 24 * 60; hour++) {
    const isOffline = hour >= 24 * 20;
    if (!isOffline) askCloud(300);
    world.monoMs += 3_600_000;
    if (isOffline) world.lostMs += 4000 / 24;
    readings.push(measure());
  }
  expect(readings.at(-1)().errorMs).toBeCloseTo(-160_000);
  askCloud(300);
  expect(Math.max(...readings.map((dated) => Math.abs(dated().errorMs)))).toBeLessThanOrEqual(1200);
});

test('a pause of a virtual machine leaves unsynced only what lies between the confirmations around it', () => {
  const { world, askCloud, measure } = bootWith(0);
  askCloud(300, { certain: true });
  const before = measure();
  world.monoMs += 60_000;
  askCloud(300, { certain: true });
  Object.assign(world, { monoMs: world.monoMs + 1000, lostMs: 7_200_000 });
  const during = measure();
  askCloud(300, { certain: true });
  expect([before(), during().clock, measure()()]).toEqual([
    { clock: 'synced', errorMs: 0 },
    'unsynced',
    { clock: 'corrected', errorMs: 0 },
  ]);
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

test('one clock alone cannot take a boot back to 1970, or behind the last agreed time', () => {
  const unset = bootWith(-TRUE_OFFSET_MS);
  unset.clock.confirmedByNtp();
  expect(unset.measure()().clock).toBe('unsynced');

  const { clock, askCloud, measure } = bootWith(-40 * DAY_MS);
  clock.notBeforeMs = TRUE_OFFSET_MS - DAY_MS;
  clock.confirmedByNtp();
  askCloud(100, { aheadMs: -20 * DAY_MS });
  const reading = measure();
  expect(reading().clock).toBe('unsynced');
  askCloud(100);
  expect(reading()).toEqual({ clock: 'corrected', errorMs: 0 });
});

test('two clocks can, since the earlier agreement may have been wrong', () => {
  const { clock, askCloud, measure } = bootWith(0);
  clock.notBeforeMs = TRUE_OFFSET_MS + 365 * DAY_MS;
  askCloud(100);
  expect(measure()()).toEqual({ clock: 'synced', errorMs: 0 });
});
