import { describe, expect, test } from 'vitest';
import { createRunner, newIntent } from '../../../../gateway/commands/runner.ts';
import { silentLog } from '../../../../shared/log.ts';
import { commandOf } from '../../../../shared/site/lookup.ts';
import { addBank, bankDevice, virtualBus } from '../../../support/virtual-bus.ts';

const commands = {
  start: { table: 'coil', address: 0, value: true },
  stop: { table: 'coil', address: 0, value: false },
  speed: { table: 'holding', address: 10, value: 7 },
  blind: { table: 'holding', address: 10, value: 7, verify: false },
  pulse: { table: 'coil', address: 1, value: true, idempotent: false },
  limit: { table: 'holding', address: 20, type: 'f32', order: 'CDAB', value: 230.1 },
};

function pump(kind, wireOptions, others = []) {
  const bus = virtualBus(kind, wireOptions);
  const unit = addBank(bus.simulator, 1);
  const writes = [];
  unit.onWrite = (write) => writes.push(write);
  const started = bus.start([bankDevice(1, [100], { commands, timeout: '200ms' }), ...others]);
  return { ...bus, ...started, unit, writes, write: (name, policy) => bus.timers.until(started.write(name, policy)) };
}

describe.each([
  ['rtu', {}],
  ['rtu', { echo: true }],
  ['tcp', {}],
])('%s %j', (kind, wireOptions) => {
  test('a write is made once and read back', async () => {
    const { write, writes } = pump(kind, wireOptions);
    for (const name of ['start', 'speed', 'limit'])
      expect(await write(name)).toMatchObject({ outcome: 'done', verified: true, attempts: 1 });
    expect(writes).toEqual([
      { table: 'coil', address: 0, values: [1], functionCode: 5 },
      { table: 'holding', address: 10, values: [7], functionCode: 6 },
      { table: 'holding', address: 20, values: [0x199a, 0x4366], functionCode: 16 },
    ]);
  });

  test.each(['start', 'blind', 'pulse'])('%s is never done with no unit attached', async (name) => {
    for (const waitMs of [0, 1500]) {
      const { write, unit, run } = pump(kind, wireOptions);
      await run(waitMs);
      unit.silent = true;
      expect((await write(name)).outcome).not.toBe('done');
    }
  });

  test('a pulse whose reply is lost is written once, and its outcome is unknown', async () => {
    const { write, writes, unit, run } = pump(kind, wireOptions);
    await run(500);
    unit.inject({ kind: 'drop', address: 1 });
    expect(await write('pulse')).toMatchObject({ outcome: 'unknown', attempts: 1 });
    expect(writes).toHaveLength(1);
  });

  test('a pulse is not repeated when the connection drops', async () => {
    const { write, writes, unit, run } = pump(kind, wireOptions);
    await run(500);
    unit.inject({ kind: 'disconnect', address: 1 });
    expect((await write('pulse')).outcome).toBe('unknown');
    expect(writes).toHaveLength(1);
  });

  test('a line with noise before every reply can be written to', async () => {
    const { write, unit } = pump(kind, wireOptions);
    unit.inject({ kind: 'noise' });
    expect(await write('pulse')).toMatchObject({ outcome: 'done' });
  });

  test('a lost acknowledgement is settled by reading back', async () => {
    const { write, writes, unit, run } = pump(kind, wireOptions);
    await run(500);
    unit.inject({ kind: 'drop', address: 10, times: 1 });
    expect(await write('speed')).toMatchObject({ outcome: 'done', verified: true, attempts: 1 });
    expect(writes).toHaveLength(1);
  });

  test('a busy unit is asked again; a refusal is final', async () => {
    const { write, unit, run } = pump(kind, wireOptions);
    await run(500);
    unit.inject({ kind: 'exception', code: 6, address: 10, times: 2 });
    expect(await write('speed')).toMatchObject({ outcome: 'done', attempts: 3 });
    unit.holes.add(10);
    expect(await write('speed')).toMatchObject({
      outcome: 'failed',
      attempts: 1,
      detail: expect.stringContaining('exception 2'),
    });
  });

  test('a write that gets exception 5 is not written again, and is done once the register shows it', async () => {
    const { write, writes, unit, run, timers } = pump(kind, wireOptions);
    await run(500);
    for (const [name, address] of [
      ['speed', 10],
      ['blind', 10],
      ['pulse', 1],
    ]) {
      unit.inject({ kind: 'exception', code: 5, address, times: 1 });
      expect(await write(name)).toMatchObject({ outcome: 'unknown', accepted: true, attempts: 1 });
    }
    unit.inject({ kind: 'exception', code: 5, address: 10, times: 1 });
    const slow = timers.create(() => unit.set('holding', 10, 7));
    slow.set(timers.nowMs() + 3500);
    expect(await write('speed')).toEqual({ outcome: 'done', verified: true, attempts: 1, detail: 'read back' });
    expect(writes).toEqual([]);
  });

  test('a register that does not keep the value fails after the allowed retries', async () => {
    const { write, unit } = pump(kind, wireOptions);
    unit.onWrite = () => unit.set('holding', 10, 0);
    expect(await write('speed', { maxRetry: 2 })).toMatchObject({ outcome: 'failed', attempts: 3 });
  });
});

test("a late acknowledgement of one write is not taken for the next one's", async () => {
  const { write, unit, run } = pump('rtu');
  await run(500);
  unit.inject({ kind: 'late', delayMs: 300, address: 1, times: 1 });
  expect((await write('pulse')).outcome).toBe('unknown');
  unit.silent = true;
  expect((await write('pulse')).outcome).not.toBe('done');
});

test('a write goes ahead of the polls that wait', async () => {
  const others = [2, 3, 4, 5].map((id) => bankDevice(id, [0]));
  const { write, simulator, run, polls } = pump('rtu', {}, others);
  for (const { unit } of others) addBank(simulator, unit);
  await run(1005);
  const before = polls.length;
  await write('start');
  expect(polls.length - before).toBe(1);
});

test('nothing is written after the deadline, on a closed port, or once the site has stopped', async () => {
  const { write, writes, timers, wire, site, run } = pump('rtu');
  await run(500);
  expect(await write('pulse', { deadlineMs: timers.nowMs() - 1 })).toMatchObject({ outcome: 'failed' });
  wire.plugged = false;
  wire.lose();
  await run(10);
  expect(await write('start')).toMatchObject({ outcome: 'failed', attempts: 4, detail: expect.stringContaining('not sent') });
  await site.stop();
  expect(await write('start')).toMatchObject({ outcome: 'failed' });
  expect(writes).toEqual([]);
});

test.each([
  ['during its first attempt', 0],
  ['between its attempts', 150],
])('a stop that comes %s ends the retries of a start', async (_, afterMs) => {
  const { site, config, unit, writes, run, timers } = pump('rtu');
  const journal = { record() {}, saveState() {}, loadState: () => new Map(), commit: () => true };
  const runner = createRunner({ site, journal, log: silentLog });
  const give = (name) => {
    const target = commandOf(config.devices[0], name);
    return runner.write(newIntent('cli', target), target, { deadlineMs: Infinity, maxRetry: 10 });
  };
  await run(500);
  // An interlock keeps the pump from starting.
  unit.onWrite = ({ values }) => {
    writes.push(values[0]);
    unit.set('coil', 0, 0);
  };
  const start = give('start');
  await run(afterMs);
  const askedMs = timers.nowMs();
  expect(await timers.until(give('stop'))).toMatchObject({ outcome: 'done' });
  expect(timers.nowMs() - askedMs).toBeLessThan(120);
  expect(await start).toMatchObject({ outcome: 'failed', attempts: 1, detail: expect.stringContaining('a later command') });
  await run(5000);
  expect(writes).toEqual([1, 0]);
});
