// Failures of the wire, each as users of other gateways have met it.
import { describe, expect, test } from 'vitest';
import { shown } from '../../../support/site.ts';
import { addBank, bankDevice, PROBES, virtualBus } from '../../../support/virtual-bus.ts';

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const RIGHT = { a0: 1000, a1000: 2000, a2000: 3000 };

function threeRanges(kind, wireOptions, device) {
  const bus = virtualBus(kind, wireOptions);
  return {
    ...bus,
    unit: addBank(bus.simulator, 1),
    ...bus.start([bankDevice(1, [0, 1000, 2000], { timeout: '200ms', ...device })]),
  };
}

function wrongValues(polls) {
  return polls.flatMap((poll) =>
    Object.entries(shown(poll)).filter(([name, value]) => typeof value !== 'string' && value !== RIGHT[name]),
  );
}

describe.each(['rtu', 'rtu_over_tcp', 'tcp'])('%s', (kind) => {
  test.each([230, 260, 350, 480, 900, 1005, 1030, 2010, 70_000])(
    'a reply that comes after %d ms is never taken for another',
    async (delayMs) => {
      const { unit, run, polls, latest } = threeRanges(kind);
      await run(1500);
      unit.inject({ kind: 'late', delayMs, times: 1, address: 1000 });
      await run(delayMs + 20_000);
      expect(shown(polls[2])).toMatchObject({ a0: 1000, a1000: 'timeout' });
      expect(wrongValues(polls)).toEqual([]);
      expect(latest()).toEqual(RIGHT);
    },
  );

  test('a unit that always answers just too late yields no value at all', async () => {
    const { unit, run, polls } = threeRanges(kind);
    unit.delayMs = 300;
    await run(120_000);
    expect(polls.length).toBeGreaterThan(50);
    expect(polls.flatMap((poll) => poll.values).filter((value) => !Number.isNaN(value))).toEqual([]);
  });

  test.each([0, 3, 10, 25])('every reply comes twice, %d ms apart', async (delayMs) => {
    const { unit, run, polls } = threeRanges(kind);
    unit.delayMs = 15;
    unit.inject({ kind: 'duplicate', delayMs });
    await run(20_000);
    expect(wrongValues(polls)).toEqual([]);
    expect(polls.filter((poll) => poll.qualities === null).length).toBeGreaterThan(15);
  });

  test.each(['corrupt', 'truncate', 'short'])('a %s reply gives no value, and the next poll is whole', async (fault) => {
    const { simulator, start, run } = virtualBus(kind);
    const unit = addBank(simulator, 1);
    const { polls } = start([bankDevice(1, [0, 1, 2], { timeout: '200ms' })]);
    await run(500);
    unit.inject({ kind: fault, times: 1 });
    await run(2000);
    expect(polls.map((poll) => shown(poll).a2)).toEqual([1002, expect.stringMatching(/bad_reply|timeout/), 1002]);
  });

  test('noise before each reply is counted and skipped, and replies may come a byte at a time', async () => {
    const { unit, run, polls, site, wire } = threeRanges(kind);
    unit.inject({ kind: 'noise' });
    wire.tamper = (bytes) => [...bytes].map((byte) => Buffer.of(byte));
    await run(9500);
    expect(polls.map(shown)).toEqual(Array(10).fill(RIGHT));
    expect(site.status().buses[0].noise_bytes).toBeGreaterThanOrEqual(30);
  });

  test('500, timeout, 500 is a gap with its reason', async () => {
    const { simulator, start, run } = virtualBus(kind);
    const unit = simulator.addUnit(1);
    unit.set('holding', 0, 500);
    const { polls } = start([bankDevice(1, [0], { every: '2s' })]);
    await run(500);
    unit.inject({ kind: 'drop', times: 1 });
    await run(4000);
    expect(polls.map((poll) => shown(poll).a0)).toEqual([500, 'timeout', 500]);
  });

  test('an unplugged port gives a record for each slot; polling resumes and nothing is made up for', async () => {
    const { wire, run, polls, latest, site, logged } = threeRanges(kind);
    await run(1500);
    wire.plugged = false;
    wire.lose();
    await run(60_000);
    expect(site.status().buses[0]).toMatchObject({ open: false, last_error: expect.stringContaining('no such port') });
    expect(site.isProgressing()).toBe(true);
    expect(latest().a0).toBe('disconnected');
    wire.plugged = true;
    await run(3000);
    expect(latest()).toEqual(RIGHT);
    expect(polls).toHaveLength(65);
    expect(logged.length).toBeLessThan(4);
  });
});

describe('RTU', () => {
  test('an echo is removed', async () => {
    const { run, polls, site } = threeRanges('rtu', { echo: true });
    await run(2500);
    expect(polls.map(shown)).toEqual([RIGHT, RIGHT, RIGHT]);
    expect(site.status().buses[0]).toMatchObject({ requests: PROBES + 9, noise_bytes: 0 });
  });

  test('an echo followed by a zero byte, which together have a valid CRC, is no reply', async () => {
    const { simulator, start, run, wire } = virtualBus('rtu', { echo: true });
    simulator.addUnit(1).silent = true;
    wire.tamper = (bytes) => [Buffer.concat([bytes, Buffer.of(0)])];
    const { latest } = start([bankDevice(1, [0x400, 0x401])]);
    await run(1200);
    expect(latest().a1024).toBe('timeout');
  });

  test('00 04 83 02 D0 F0 00 is exception 2 from unit 4, with two bytes of noise', async () => {
    const { simulator, start, run, wire } = virtualBus();
    simulator.addUnit(4);
    wire.tamper = () => [hex('00 04 83 02 D0 F0 00')];
    const { latest, site } = start([bankDevice(4, [0])]);
    await run(500);
    expect(latest()).toEqual({ a0: 'exception' });
    expect(site.status().devices[0].last_error).toContain('exception 2');
    expect(site.status().buses[0].noise_bytes).toBe(2 * (PROBES + 1));
  });

  test('registers that spell an exception frame are still a value', async () => {
    const { simulator, start, run, wire } = virtualBus();
    simulator.addUnit(4).setWords('holding', 0, [0x0483, 0x02d0, 0xf000]);
    wire.tamper = (bytes) => [...bytes].map((byte) => Buffer.of(byte));
    const { latest } = start([bankDevice(4, [0, 1, 2])]);
    await run(500);
    expect(latest()).toEqual({ a0: 0x0483, a1: 0x02d0, a2: 0xf000 });
  });

  test('ranges with equal contents are all delivered', async () => {
    const { simulator, start, run } = virtualBus();
    simulator.addUnit(1);
    const { polls } = start([bankDevice(1, [0, 1000, 2000])]);
    await run(4500);
    expect(polls.map(shown)).toEqual(Array(5).fill({ a0: 0, a1000: 0, a2000: 0 }));
  });

  test('the timeout starts after the frames have had their time on the wire', async () => {
    const { simulator, start, run } = virtualBus();
    addBank(simulator, 1);
    const addresses = Array.from({ length: 125 }, (_, address) => address);
    const { latest } = start([bankDevice(1, addresses, { timeout: '50ms' })]);
    await run(900);
    expect(latest().a124).toBe(1124);
  });

  test('a device that ignores every read but its own recovers from a timeout', async () => {
    const { simulator, start, run, wire } = virtualBus();
    const unit = addBank(simulator, 1);
    wire.tamper = (bytes) => (bytes[1] === 3 && bytes.length === 7 ? [bytes] : []);
    const { latest, polls } = start([bankDevice(1, [0], { timeout: '200ms' })]);
    for (const _ of [1, 2]) {
      await run(1500);
      unit.inject({ kind: 'drop', times: 1 });
      await run(15_000);
      expect(latest()).toEqual({ a0: 1000 });
    }
    expect(polls.some((poll) => poll.qualities)).toBe(true);
  });

  test('a line that never falls silent fails each poll instead of blocking', async () => {
    const { timers, wire, run, latest, site } = threeRanges('rtu');
    await run(500);
    const babble = timers.create(() => {
      wire.arrive(Buffer.of(0xff));
      babble.set(timers.nowMs() + 1);
    });
    babble.set(0);
    await run(1000);
    expect(latest().a0).toBe('bad_reply');
    expect(site.status().buses[0].last_error).toContain('second master');
  });
});

describe('TCP', () => {
  test('a reply with the previous transaction id is skipped', async () => {
    const { wire, run, polls } = threeRanges('tcp');
    let previous = Buffer.alloc(0);
    wire.tamper = (bytes) => {
      const both = Buffer.concat([previous, bytes]);
      previous = bytes;
      return [both];
    };
    await run(2500);
    expect(polls.map(shown)).toEqual([RIGHT, RIGHT, RIGHT]);
    expect(wire.opened).toBe(1);
  });

  test('a stray byte inside a reply gives no value; one between replies does no harm', async () => {
    const { wire, run, polls } = threeRanges('tcp');
    await run(500);
    wire.arrive(Buffer.of(0x55));
    await run(1000);
    wire.tamper = (bytes) => {
      wire.tamper = (later) => [later];
      return [Buffer.concat([bytes.subarray(0, 9), Buffer.of(0x55), bytes.subarray(9)])];
    };
    await run(2000);
    expect(polls.map(shown)).toEqual([RIGHT, RIGHT, { ...RIGHT, a0: 'bad_reply' }, RIGHT]);
  });

  test('a half-open socket is replaced', async () => {
    const { unit, wire, run, polls } = threeRanges('tcp');
    await run(500);
    unit.inject({ kind: 'hang', times: 1 });
    await run(2000);
    expect(polls.map((poll) => shown(poll).a0)).toEqual([1000, 'timeout', 1000]);
    expect(wire.opened).toBe(2);
  });

  test('a device that hangs up in the middle of a poll is asked again at once', async () => {
    const { unit, run, polls } = threeRanges('tcp');
    unit.inject({ kind: 'disconnect', address: 1000, times: 1 });
    await run(500);
    expect(polls.map(shown)).toEqual([RIGHT]);
  });

  test('transaction ids wrap around', async () => {
    const { run, polls, site } = threeRanges('tcp', {}, { every: '1ms' });
    await run(22_000);
    expect(site.status().buses[0].requests).toBeGreaterThan(0x10000);
    expect(polls.filter((poll) => poll.qualities)).toEqual([]);
  });
});

test.each(['rtu', 'rtu_over_tcp'])("%s: a bus's first copy, a poll late, shifts no reply onto another register", async (kind) => {
  for (let delayMs = 460; delayMs <= 530; delayMs += 5) {
    const { unit, run, polls, wire, timers } = threeRanges(kind, {}, { every: '500ms' });
    unit.delayMs = 30;
    let reads = 0;
    unit.beforeRead = () => unit.set('holding', 0, 100 + reads++);
    await run(1990);
    wire.tamper = (bytes) => {
      wire.tamper = (later) => [later];
      timers.create(() => wire.arrive(bytes)).set(timers.nowMs() + delayMs);
      return [bytes];
    };
    await run(3000);
    expect(wrongValues(polls).filter(([name, value]) => name !== 'a0' || value >= 1000)).toEqual([]);
    expect(shown(polls.at(-1))).toMatchObject({ a1000: 2000, a2000: 3000 });
  }
});

test.each(['ignores', 'refuses'])(
  'a device that %s every read but its own keeps a fast rate while its values stand still',
  async (manner) => {
    const { unit, run, polls, wire } = threeRanges('rtu', {}, { every: '500ms' });
    if (manner === 'ignores') wire.tamper = (bytes) => (bytes[1] === 3 && bytes.length === 7 ? [bytes] : []);
    else for (const address of [1, 1001, 2001]) unit.holes.add(address);
    await run(10_000);
    polls.length = 0;
    await run(10_000);
    expect(polls.map(shown)).toEqual(Array(20).fill(RIGHT));
  },
);
