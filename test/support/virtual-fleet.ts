// Real daemons and the real cloud on virtual time, with the simulation's parts and no fault but those that a test makes.
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';
import { seededRandom } from '../../gateway/simulate/random.ts';
import { silentLog } from '../../shared/log.ts';
import { ObservedDatabase, SimulatedCloud } from './simulation/cloud.ts';
import { SimulatedGateway } from './simulation/gateway.ts';
import { SimulatedLink } from './simulation/link.ts';
import { Plant } from './simulation/plant.ts';
import { virtualTimers } from './virtual-bus.ts';
import { openDatabase } from './virtual-link.ts';

const START_MS = Date.UTC(2031, 0, 1);

/** A device of the plant: units 2 and 3 answer, and no other does. */
export function polled(name, unit, more = {}, width = 1) {
  const points = Array.from({ length: width }, (_, n) => ({ name: `v${n}`, table: 'holding', address: 2 * n, type: 'u32' }));
  return { name, bus: 'lan', unit, points, ...more };
}

/** The cloud's timers, but for the long ones. */
function withoutLongWaits(timers) {
  function create(onDue) {
    const timer = timers.create(onDue);
    return { ...timer, set: (atMs) => timer.set(atMs - timers.nowMs() < 1000 ? atMs : Infinity) };
  }
  return { ...timers, create };
}

/** Without `periodicWork`, the cloud only answers gateways and requests, which makes hours cheap. */
export async function startVirtualFleet(scope, { periodicWork = true } = {}) {
  const timers = virtualTimers();
  const zeroMs = timers.nowMs();
  const run = {
    ...{ timers, seed: 1, random: seededRandom(1), logOf: () => silentLog },
    elapsedMs: () => timers.nowMs() - zeroMs,
    trueMs: () => START_MS + Math.floor(timers.nowMs() - zeroMs),
    pick: (first) => first,
    chance: () => true,
    fault: () => false,
  };
  const db = await openDatabase(scope);
  const database = new ObservedDatabase(db);
  await database.takeOverClock();
  vi.spyOn(performance, 'now').mockImplementation(timers.nowMs);
  const [link, folder] = [new SimulatedLink(run), scope.folder()];
  run.link = link;
  const cloud = new SimulatedCloud(periodicWork ? run : { ...run, timers: withoutLongWaits(timers) }, database);
  await cloud.start();
  scope.defer(() => cloud.stop().then(vi.restoreAllMocks));
  const gateways = [];

  async function pass(seconds) {
    for (let second = 0; second < seconds; second++) {
      await database.holdDuring(() => timers.run(1000).then(() => cloud.showTime()));
      for (let arrive = link.takeDue(); arrive; arrive = link.takeDue()) await database.holdDuring(arrive);
    }
  }

  /** Like `pass`, but from one frame to the next, and with notices. */
  async function stride(seconds) {
    const endMs = timers.nowMs() + seconds * 1000;
    for (;;) {
      do {
        for (let arrive = link.takeDue(); arrive; arrive = link.takeDue()) await database.holdDuring(arrive);
      } while (await database.handOverNotices());
      if (timers.nowMs() >= endMs) return;
      await database.holdDuring(async () => {
        await timers.run(endMs - timers.nowMs(), () => link.inTransit.length > 0);
        await cloud.showTime();
      });
    }
  }

  /** Starts a daemon on a card of its own, which is empty or a copy of `original`'s. Its `site` is what a reload takes over. */
  function start(id, devices, outbox = {}, original = null) {
    const own = join(folder, `gateway-${gateways.length}`);
    const site = { buses: { lan: { tcp: '127.0.0.1:502' } }, devices };
    mkdirSync(own);
    const plant = Object.assign(new Plant(run), { config: () => site });
    const gateway = Object.assign(new SimulatedGateway({ ...run, plant }, own), { id, outbox, site });
    gateway.boot.id = `boot-of-${gateways.push(gateway)}`;
    if (original) cpSync(original.dataDir, gateway.dataDir, { recursive: true, filter: (path) => !/-shm$|\.sock$/.test(path) });
    gateway.start();
    return gateway;
  }

  return {
    ...{ db, link, pass, stride, start, nowMs: run.trueMs, cloud, http: cloud.http },
    api: (path, method = 'GET', body = undefined) => cloud.api(method, path, body),
    async stopAll() {
      for (const gateway of gateways) if (gateway.daemon) gateway.stop('clean');
      while (gateways.some(({ stopping }) => stopping.size > 0)) await pass(1);
      link.isDown = false;
    },
  };
}
