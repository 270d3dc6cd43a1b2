import fc from 'fast-check';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { startPeriodicWorker } from '../../../cloud/platform/workers/periodic.ts';
import { startQueueWorker } from '../../../cloud/platform/workers/queue.ts';
import { Workers } from '../../../cloud/platform/workers/workers.ts';

/** Workers on virtual time, over a database that can be taken down. */
function rig() {
  const [timers, logged, metrics] = [new Set(), [], new Registry()];
  const state = { nowMs: 0, isUp: true };
  const note = (line) => logged.push(line);
  const workers = new Workers({
    db: { query: () => (state.isUp ? Promise.resolve([]) : Promise.reject(new Error('ECONNREFUSED'))) },
    log: { info: note, warn: note, error: note },
    metrics,
    schedule(ms, then) {
      const timer = { atMs: state.nowMs + ms, run: then };
      timers.add(timer);
      return () => timers.delete(timer);
    },
  });
  async function pass(ms) {
    for (const endMs = state.nowMs + ms; ; ) {
      await workers.idle();
      const [next] = [...timers].filter(({ atMs }) => atMs <= endMs).sort((a, b) => a.atMs - b.atMs);
      state.nowMs = next?.atMs ?? endMs;
      if (!next) return;
      timers.delete(next);
      next.run();
    }
  }
  const setAside = async () => (await workers.setAside.get()).values[0].value;
  return { workers, state, timers, logged, pass, setAside };
}

const fleet = (size) => Array.from({ length: size }, (_, n) => `site-${n}`);

test('whichever items fail, all others are done at once, and those are done when they are mended', async () => {
  const scenario = fc.record({ bad: fc.subarray(fleet(40)), idsPerStep: fc.integer({ min: 1, max: 50 }) });
  const property = fc.asyncProperty(scenario, async ({ bad, idsPerStep }) => {
    const { workers, pass, setAside, timers } = rig();
    const [done, broken] = [[], new Set(bad)];
    const queue = startQueueWorker({
      what: 'work',
      workers,
      idsPerStep,
      async work(ids) {
        if (ids.some((id) => broken.has(id))) throw new Error('bad');
        done.push(...ids);
      },
    });
    fleet(40).forEach(queue.add);
    await pass(0);
    expect(done).toEqual(fleet(40).filter((id) => !broken.has(id)));
    await pass(1000);
    expect(await setAside()).toBe(bad.length);
    broken.clear();
    await pass(2000);
    expect([done.toSorted(), await setAside(), timers.size]).toEqual([fleet(40).sort(), 0, 0]);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('a bad item is named in the log, and retried with backoff however often it is asked for', async () => {
  const { workers, pass, state, logged, timers } = rig();
  const triedAt = [];
  startPeriodicWorker('work', workers, async (items) => {
    await items.run(['good', 'bad'], async (ids) => {
      if (ids.join() === 'bad') triedAt.push(state.nowMs / 1000);
      if (ids.includes('bad')) throw new Error('no good');
    });
    return 5000;
  });
  workers.wakeAll();
  await pass(1_200_000);
  expect(triedAt).toEqual([0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111]);
  expect(logged[1]).toBe('Could not work for bad: no good. It is set aside for 2 s');
  await workers.stop();
  expect(timers.size).toBe(0);
});

test.each([
  ['down', false, ''],
  ['read-only', true, '25006'],
  ['full', true, '53100'],
])('a database that is %s sets nothing aside, and work resumes within a second', async (_, isUp, code) => {
  const { workers, pass, state, setAside } = rig();
  const steps = [];
  let fault = Object.assign(new Error('fault'), { code });
  state.isUp = isUp;
  const work = async (ids) => steps.push(ids.length) && fault && Promise.reject(fault);
  fleet(100).forEach(startQueueWorker({ what: 'work', workers, idsPerStep: 100, work }).add);
  await pass(9000);
  expect(await setAside()).toBe(0);
  [fault, state.isUp] = [null, true];
  await pass(5000);
  expect(steps).toEqual(Array(11).fill(100));
});

test('a run that fails as a whole is reported until it works', async () => {
  const { workers, pass, setAside } = rig();
  let isBroken = true;
  startPeriodicWorker('work', workers, () => (isBroken ? Promise.reject(new Error('bug')) : Promise.resolve(60_000))).wake();
  await pass(3000);
  expect(await setAside()).toBe(1);
  isBroken = false;
  await pass(1000);
  expect(await setAside()).toBe(0);
});

test('a whole fleet that fails does not flood the log', async () => {
  const { workers, pass, logged, setAside } = rig();
  fleet(300).forEach(
    startQueueWorker({ what: 'work', workers, idsPerStep: 100, work: () => Promise.reject(new Error('bug')) }).add,
  );
  await pass(3000);
  expect([await setAside(), logged.length < 30]).toEqual([300, true]);
});
