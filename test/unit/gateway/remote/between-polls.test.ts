// A remote scan on a bus that is in use, in virtual time.
import { expect, test } from 'vitest';
import { scanBus } from '../../../../gateway/commission/scan.ts';
import { betweenPolls } from '../../../../gateway/remote/diagnosis/between-polls.ts';
import { seededRandom } from '../../../../gateway/simulate/random.ts';
import { addBank, bankDevice, virtualBus } from '../../../support/virtual-bus.ts';

const STOP = { commands: { stop: { table: 'holding', address: 9, value: 1 } } };

async function busInUse(kind, every, seed = 1) {
  const bus = virtualBus(kind, { seed });
  addBank(bus.simulator, 1);
  const started = bus.start([bankDevice(1, [0, 1], { every, ...STOP })]);
  const { config, polls } = started;
  const stop = new AbortController();
  await bus.run(5000);
  polls.length = 0;
  function scan(params) {
    const site = betweenPolls(bus.timers, () => config, stop.signal)(started.site);
    return scanBus(
      { site, config, nowMs: bus.timers.nowMs, call: { progress() {}, signal: stop.signal } },
      { bus: 'bus', ...params },
    );
  }
  return { ...bus, ...started, scan, stop, latestMs: () => Math.max(...polls.map(({ monoMs, dueMs }) => monoMs - dueMs)) };
}

const units = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);

test.each([
  ['rtu', undefined],
  ['tcp', undefined],
  ['rtu_over_tcp', undefined],
  ['rtu', [{ baud: 19_200, parity: 'even', stopBits: 1 }]],
])('on %s (sweep: %j) no poll is skipped, fails or waits for a silent unit', async (kind, sweep) => {
  const { simulator, wire, timers, scan, polls, site, latestMs } = await busInUse(kind, '1s');
  if (sweep) wire.meterSettings = '9600 8N1';
  simulator.addMeter(7, 'eastron-sdm120');
  const startMs = timers.nowMs();
  const { found } = await timers.until(scan({ units: units(2, 30), sweep }));
  expect(found).toMatchObject(sweep ? [] : [{ unit: 7, profiles: ['eastron-sdm120'] }]);
  expect(polls.length).toBeGreaterThanOrEqual(Math.floor((timers.nowMs() - startMs) / 1000));
  expect(site.status().devices).toMatchObject([{ failed_polls: 0, skipped_polls: 0 }]);
  expect(latestMs()).toBeLessThan(150);
});

// A silent unit costs the scan's timeout of 300 ms. One that misses a request for want of a pause costs the bus's, of 1 s.
test.each([
  [0, 450],
  [150, 1300],
])('beside a meter that needs a pause of %d ms, a write waits for one request at most', async (pauseMs, oneRequestMs) => {
  const { simulator, timers, scan, write, run } = await busInUse('rtu', '1s');
  simulator.addMeter(5, 'chint-dtsu666-101e').pauseMs = pauseMs;
  const random = seededRandom(3);
  const timed = async () => {
    const startMs = timers.nowMs();
    expect(await timers.until(write('stop'))).toMatchObject({ outcome: 'done' });
    return timers.nowMs() - startMs;
  };
  const usualMs = await timed();
  let isScanning = true;
  void scan({ units: units(2, 30) }).then(() => {
    isScanning = false;
  });
  const tookMs = [];
  while (isScanning) tookMs.push(await run(1500 * random()).then(timed));
  expect(tookMs.length).toBeGreaterThan(10);
  expect(Math.max(...tookMs)).toBeLessThan(usualMs + oneRequestMs);
});

test('polls between its requests change neither the pause nor the delay that it measures', async () => {
  const random = seededRandom(11);
  for (let round = 0; round < 8; round++) {
    const every = ['100ms', '250ms', '500ms', '1s'][round % 4];
    const [pauseMs, delayMs] = [[0, 60, 100][round % 3], Math.round(10 + 80 * random())];
    const { simulator, timers, scan, run } = await busInUse('rtu', every, round);
    Object.assign(simulator.addMeter(2, 'chint-dtsu666-101e'), { pauseMs, delayMs });
    await run(1000 * random());
    const [found] = (await timers.until(scan({ units: [2] }))).found;
    const given = `every ${every}, pause ${pauseMs}, delay ${delayMs}`;
    expect(found.profiles, given).toEqual(['chint-dtsu666-101e']);
    // Where no two requests fit between polls, it errs on the safe side.
    expect(every === '1s' ? [pauseMs] : [pauseMs, 100], given).toContain(found.pause_ms);
    expect(Math.abs(found.delay_ms - delayMs), given).toBeLessThan(15);
  }
});

test('on a bus with no gap long enough it still ends, and a cancel stops it at once', async () => {
  const { timers, scan, stop, wire, run, polls } = await busInUse('rtu', '100ms');
  expect(await timers.until(scan({ units: units(2, 6) }))).toMatchObject({ found: [] });
  expect(polls.length).toBeGreaterThan(5);
  const scanning = scan({ units: units(2, 200) });
  await run(2000);
  stop.abort();
  await expect(timers.until(scanning)).rejects.toThrow('aborted');
  wire.sent.length = 0;
  await run(2000);
  expect(new Set(wire.sent.map(([unit]) => unit))).toEqual(new Set([1]));
});
