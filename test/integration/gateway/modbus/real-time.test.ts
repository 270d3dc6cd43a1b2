import { expect, test } from 'vitest';
import { systemTimers } from '../../../../gateway/clock/timers.ts';
import { Simulator } from '../../../../gateway/simulate/simulator.ts';
import { freePort, until } from '../../../../scripts/rigs/processes.ts';
import { testScope } from '../../../support/scope.ts';
import { startSite } from '../../../support/site.ts';
import { addBank, bankDevice } from '../../../support/virtual-bus.ts';

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

async function bank(scope, framing, port) {
  const simulator = new Simulator();
  scope.defer(() => simulator.close());
  const unit = addBank(simulator, 1);
  const address = `127.0.0.1:${await simulator.listen({ framing, port })}`;
  return { simulator, unit, buses: { bus: framing === 'tcp' ? { tcp: address } : { rtu_over_tcp: address } } };
}

test.each(['tcp', 'rtu'])('a thread that blocks for longer than the timeout causes none (%s framing)', async (framing) => {
  const scope = testScope();
  const { unit, buses } = await bank(scope, framing);
  // The reply is written after the stall, so it waits in the socket when the overdue timer fires.
  unit.beforeRead = () => void block(300);
  const { polls, site } = startSite(scope, {
    buses,
    devices: [bankDevice(1, [0], { bus: 'bus', every: '10ms', timeout: '100ms' })],
  });
  await until('four polls', () => polls.length >= 4);
  expect(polls.filter((poll) => poll.qualities)).toEqual([]);
  expect(site.status().buses[0].timeouts).toBe(0);
});

test('a device that is down at the start, and again later, is polled whenever it is up', async () => {
  const scope = testScope();
  const port = await freePort();
  const { latest } = startSite(scope, {
    buses: { bus: { tcp: `127.0.0.1:${port}` } },
    devices: [bankDevice(1, [0], { bus: 'bus', every: '20ms' })],
  });
  for (const _ of [1, 2]) {
    await until('it is missed', () => latest().a0 === 'disconnected');
    const { simulator } = await bank(scope, 'tcp', port);
    await until('it is read', () => latest().a0 === 1000);
    await simulator.close();
  }
});

test('stopping does not wait for a request in flight', async () => {
  const scope = testScope();
  const { unit, buses } = await bank(scope, 'tcp');
  unit.silent = true;
  const commands = { go: { table: 'coil', address: 0, value: true, idempotent: false } };
  const { site, polls, write } = startSite(scope, {
    buses,
    devices: [bankDevice(1, [0], { bus: 'bus', timeout: '60s', commands })],
  });
  await until('the request has arrived', () => unit.requests > 0);
  const waiting = write('go');
  await site.stop();
  expect(await waiting).toMatchObject({ outcome: 'failed', detail: 'not sent: the bus was closed' });
  expect(polls).toEqual([]);
});

test('a timer never fires early, and one that was moved fires only at its new time', async () => {
  const timers = systemTimers();
  const fired = [];
  const startMs = timers.nowMs();
  const all = [30, 10.5, 20].map((afterMs, index) => {
    const timer = timers.create(() => fired.push([afterMs, timers.nowMs() - startMs >= afterMs]), index === 0);
    timer.set(startMs + 1);
    timer.set(startMs + afterMs);
    return timer;
  });
  await until('all have fired', () => fired.length === 3);
  for (const timer of all) timer.dispose();
  expect(fired.sort()).toEqual([
    [10.5, true],
    [20, true],
    [30, true],
  ]);
});
