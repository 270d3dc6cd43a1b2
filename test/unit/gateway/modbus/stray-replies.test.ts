// Replies that belong to an earlier request: one from before the line was opened, a copy, or one that a gateway passes on late.
import { describe, expect, test } from 'vitest';
import { readOnce } from '../../../../gateway/commission/bus-access.ts';
import { Planner } from '../../../../gateway/poll/planner.ts';
import { seededRandom } from '../../../../gateway/simulate/random.ts';
import { wireTimeMs } from '../../../../shared/modbus/transport.ts';
import { shown, siteConfig } from '../../../support/site.ts';
import { addBank, bankDevice, virtualBus } from '../../../support/virtual-bus.ts';

const RIGHT = { a0: 1000, a1000: 2000 };
const SERIAL_LINES = [
  ['rtu', {}],
  ['rtu_over_tcp', { baud: 9600 }],
  ['tcp', { baud: 9600, gatewayTimeoutMs: 1000 }],
];
const steps = (from, to, step) => Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, n) => from + n * step);

function twoRanges(kind, wireOptions, delayMs, more = {}) {
  const bus = virtualBus(kind, wireOptions);
  const unit = Object.assign(addBank(bus.simulator, 1), { delayMs });
  const polls = [];
  const begin = (devices = [bankDevice(1, [0, 1000], more)]) => bus.start(devices, {}, { onPoll: (poll) => polls.push(poll) });
  const wrong = () => polls.flatMap((poll) => Object.entries(shown(poll)).filter(([name, v]) => v > 0 && v !== RIGHT[name]));
  return { ...bus, unit, polls, begin, wrong };
}

/** Delivers the `nth` reply from now a second time, `afterMs` later. */
function copyOnce({ wire, timers }, afterMs, nth = 1) {
  let replies = 0;
  wire.tamper = (bytes) => {
    if (++replies === nth) timers.create(() => wire.arrive(bytes)).set(timers.nowMs() + afterMs);
    return [bytes];
  };
}

describe.each(SERIAL_LINES)('a newly opened %s line', (kind, wireOptions) => {
  const changes = {
    'a renamed bus': ({ buses, devices }) => ({ buses: { other: buses.bus }, devices: [{ ...devices[0], bus: 'other' }] }),
    'new settings': ({ buses, devices }) => ({ buses: { bus: { ...buses.bus, baud: 9600, stop_bits: 2 } }, devices }),
  };

  test.each(Object.keys(changes))('takes no earlier reply after %s', async (change) => {
    for (const atMs of steps(3010, 4000, 110)) {
      const { begin, run, polls, wrong } = twoRanges(kind, wireOptions, 300);
      const { site, given } = begin();
      await run(atMs);
      site.apply(siteConfig(changes[change](given)));
      polls.length = 0;
      await run(5000);
      expect([wrong(), shown(polls[0])]).toEqual([[], RIGHT]);
    }
  });

  test('takes none after a restart, or in a crash loop', async () => {
    const random = seededRandom(1);
    const { begin, run, polls, wrong } = twoRanges(kind, wireOptions, 900);
    for (let restart = 0; restart < 120; restart++) {
      const { site } = begin();
      await run(random() * (restart % 4 === 0 ? 10_000 : 2000));
      await site.stop();
      await run(200 * random());
    }
    expect(wrong()).toEqual([]);
    expect(polls.length).toBeGreaterThan(20);
  });

  test('gives a command that opens it the right values', async () => {
    for (const atMs of steps(5000, 6800, 200)) {
      const { begin, run, timers } = twoRanges(kind, wireOptions, 900);
      const daemon = begin();
      await run(atMs);
      await daemon.site.stop();
      const { site } = begin([]);
      const reading = await timers.until(readOnce((job) => site.borrow('bus', job), daemon.config.devices[0]));
      expect(reading.values).toEqual([1000, 2000]);
    }
  });

  test('takes no earlier acknowledgement or refusal for that of a write', async () => {
    const write = (value) => ({ table: 'holding', address: 10, type: 'u32', value, idempotent: false });
    for (const firstIsRefused of [false, true]) {
      const { begin, run, timers, unit, wire } = twoRanges(kind, wireOptions, 900, { commands: { a: write(1), b: write(2) } });
      const first = begin();
      await run(6000);
      if (firstIsRefused) unit.inject({ kind: 'exception', code: 2, address: 10, times: 1 });
      first.write('a');
      await run(3000, () => wire.sent.at(-1).length > 12);
      await first.site.stop();
      if (!firstIsRefused) unit.holes.add(11);
      expect((await timers.until(begin().write('b'))).outcome).toBe(firstIsRefused ? 'done' : 'failed');
    }
  });

  test('delivers its first poll within two seconds, even from a slow meter that was being asked', async () => {
    const { begin, run, polls } = twoRanges(kind, wireOptions, 300);
    const { site } = begin();
    await run(3100);
    await site.stop();
    polls.length = 0;
    begin();
    await run(1900);
    expect(shown(polls[0])).toEqual(RIGHT);
  });

  test('writes once to a device that ignores some or all reads', async () => {
    const commands = { pulse: { table: 'holding', address: 10, type: 'u32', value: 1, idempotent: false } };
    for (const ignored of [[3, 4], [4], []]) {
      const { begin, timers, unit } = twoRanges(kind, wireOptions, 20, { commands });
      const answer = unit.answer.bind(unit);
      let writes = 0;
      unit.onWrite = () => writes++;
      unit.answer = (request) => (ignored.includes(request[1]) ? Buffer.alloc(0) : answer(request));
      expect([(await timers.until(begin().write('pulse'))).outcome, writes]).toEqual(['done', 1]);
    }
  });

  test('reads a device that ignores every read but its own at the first attempt', async () => {
    const { begin, run, polls, unit } = twoRanges(kind, wireOptions, 20);
    const answer = unit.answer.bind(unit);
    unit.answer = (request) => (request.readUInt16BE(4) === 1 ? answer(request) : Buffer.alloc(0));
    begin();
    await run(1900);
    expect(shown(polls[0])).toEqual(RIGHT);
  });
});

describe.each(SERIAL_LINES.slice(0, 2))("a %s line's first copy", (kind, wireOptions) => {
  test.each([1000, 5000, 600_000])('swaps no ranges when it comes %d ms later', async (laterMs) => {
    for (const nth of [1, 2]) {
      for (const offsetMs of steps(-70, 70, laterMs > 5000 ? 50 : 7)) {
        const bus = twoRanges(kind, wireOptions, 30);
        bus.begin();
        await bus.run(2900);
        copyOnce(bus, laterMs + offsetMs, nth);
        await bus.run(laterMs + 3000);
        expect(bus.wrong()).toEqual([]);
        expect(bus.polls.filter((poll) => poll.qualities)).toEqual([]);
      }
    }
  });

  test.each([
    ['500ms', 500],
    ['1s', 1000],
  ])('does not repeat a value that has changed meanwhile, at a period of %s', async (every, everyMs) => {
    for (const earlyMs of [0.5, ...steps(2, 50, 4)]) {
      const bus = twoRanges(kind, wireOptions, 30, { every });
      bus.begin();
      await bus.run(4900);
      copyOnce(bus, everyMs - earlyMs);
      await bus.run(everyMs);
      bus.unit.set('holding', 0, 7);
      bus.polls.length = 0;
      await bus.run(3 * everyMs);
      expect(bus.polls.map(shown)).toEqual(Array(3).fill({ a0: 7, a1000: 2000 }));
    }
  });

  test('is not taken after a restart, when its original is forgotten', async () => {
    for (const offsetMs of steps(0, 400, 8)) {
      const bus = twoRanges(kind, wireOptions, 30);
      const { site } = bus.begin();
      await bus.run(2900);
      copyOnce(bus, 345 + offsetMs, 2);
      await bus.run(500);
      await site.stop();
      bus.begin();
      await bus.run(2000);
      expect(bus.wrong()).toEqual([]);
    }
  });

  test.each(['refusal', 'read-back'])('of an earlier %s does not decide a write', async (copied) => {
    const commands = { set: { table: 'holding', address: 10, value: 7 } };
    for (const earlyMs of steps(2, 50, 8)) {
      const bus = twoRanges(kind, wireOptions, 30, { commands, every: '1h' });
      const { write } = bus.begin();
      await bus.run(1000);
      const startMs = bus.timers.nowMs();
      if (copied === 'refusal') bus.unit.holes.add(10);
      copyOnce(bus, 5000 - earlyMs, copied === 'refusal' ? 1 : 2);
      await bus.timers.until(write('set', { maxRetry: 0 }));
      await bus.run(startMs + 5000 - bus.timers.nowMs());
      bus.unit.holes.clear();
      if (copied === 'read-back') bus.unit.onWrite = () => bus.unit.set('holding', 10, 0);
      const { outcome } = await bus.timers.until(write('set', { maxRetry: 0 }));
      expect(outcome).toBe(copied === 'refusal' ? 'done' : 'failed');
    }
  });
});

test.each([
  ['an idle', '1s', 150, 1_000_000],
  ['a full', '10ms', 15, 200_000],
])('on %s line, copies of flickering values from an erratic meter swap no ranges', async (_, every, jitterMs, lengthMs) => {
  const random = seededRandom(3);
  const { begin, run, polls, unit, wire, timers } = twoRanges('rtu', {}, 20, { every });
  unit.beforeRead = (table, address) => {
    unit.delayMs = 20 + jitterMs * random();
    if (random() < 0.3) unit.set(table, address, address + 1000 + Math.floor(4 * random()));
  };
  begin();
  await run(20_000);
  wire.tamper = (bytes) => {
    if (random() < 0.1) timers.create(() => wire.arrive(bytes)).set(timers.nowMs() + 3000 * random());
    return [bytes];
  };
  await run(lengthMs);
  expect(polls.filter(({ values }) => values[0] >= 2000 || values[1] < 2000)).toHaveLength(0);
  expect(polls.filter((poll) => !poll.qualities).length).toBeGreaterThan(900);
});

test('noise after every reply does not keep values that stand still from being believed', async () => {
  const { begin, run, polls, wire } = twoRanges('rtu', {}, 20);
  wire.tamper = (bytes) => [bytes, Buffer.alloc(6, 0xff)];
  begin();
  await run(4900);
  expect(polls.map(shown)).toEqual(Array(5).fill(RIGHT));
});

test.each([150, 500])('a TCP gateway that gives up after %d ms hands on no late reply', async (gatewayTimeoutMs) => {
  for (const delayMs of steps(130, 1300, 30)) {
    const { begin, run, polls, unit, wrong } = twoRanges('tcp', { baud: 9600, gatewayTimeoutMs }, 20, { timeout: '200ms' });
    begin();
    await run(1500);
    unit.inject({ kind: 'late', delayMs, times: 1 });
    await run(8000);
    expect([wrong(), shown(polls.at(-1))]).toEqual([[], RIGHT]);
  }
});

test('a healthy Modbus TCP device gets two extra reads at the start, and none after', async () => {
  const { begin, run, unit } = twoRanges('tcp', {}, 0);
  begin();
  await run(99_500);
  expect(unit.requests).toBe(2 + 2 * 100);
});

test.each(['tcp', 'rtu_over_tcp'])(
  'a %s device that hangs up after each reply is read in full, with no extra reads',
  async (kind) => {
    const { begin, run, polls, wire } = twoRanges(kind, {}, 5);
    let replies = 0;
    wire.tamper = (bytes) => {
      replies++;
      return [bytes, null];
    };
    begin();
    await run(4900);
    replies = 0;
    await run(5000);
    expect([polls.map(shown), replies]).toEqual([Array(10).fill(RIGHT), 10]);
  },
);

describe('a full line at 9600 baud keeps 90% of its capacity', () => {
  const random = seededRandom(2);
  const contents = {
    'values that stand still': (address) => address + 1000,
    'ranges that are all zero': () => 0,
    'values that flicker in the same few digits': () => 2300 + Math.floor(8 * random()),
    'one range that stands still beside one that counts': (address, requests) => (address === 0 ? 1 : requests),
    'counters that follow each other': (address, requests) => (requests >> 1) + address / 100,
  };

  async function shareOfCapacity({ start, run }, devices) {
    const { polls, config } = start(devices.map((device) => ({ ...device, every: '10ms' })));
    await run(60_000);
    const { transport } = config.buses[0];
    const reads = new Planner(config.devices[0], transport).plan();
    const pollMs = reads.reduce((sum, { request }) => sum + wireTimeMs(request, transport.settings) + 20, 0);
    return (polls.filter((poll) => !poll.qualities).length * pollMs) / 60_000;
  }

  test.each(Object.keys(contents).flatMap((name) => [0, 15].map((jitterMs) => [name, jitterMs])))(
    'with %s, and %d ms of jitter',
    async (name, jitterMs) => {
      const bus = virtualBus();
      const unit = bus.simulator.addUnit(1);
      unit.beforeRead = (table, address) => {
        unit.set(table, address, contents[name](address, unit.requests));
        unit.delayMs = 20 + jitterMs * (2 * random() - 1);
      };
      expect(await shareOfCapacity(bus, [bankDevice(1, [0, 1000])])).toBeGreaterThan(0.9);
    },
  );

  test('with four meters, one of whose replies has come twice', async () => {
    const bus = virtualBus();
    const units = [1, 2, 3, 4];
    for (const unit of units) bus.simulator.addMeter(unit, 'eastron-sdm630').delayMs = 20;
    copyOnce(bus, 1000, 30);
    const devices = units.map((unit) => ({ name: `m${unit}`, unit, profile: 'eastron-sdm630', pause: '0ms' }));
    expect(await shareOfCapacity(bus, devices)).toBeGreaterThan(0.9);
  });
});
