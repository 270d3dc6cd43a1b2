import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { storePath } from '../../../../gateway/outbox/files.ts';
import { seededRandom } from '../../../../gateway/simulate/random.ts';
import { VirtualGateway } from '../../../support/virtual-gateway.ts';

/** A gateway at the smallest max_size, and a cloud that notes what it is sent. */
class Site extends VirtualGateway {
  alarms = 0;
  delivered = new Map();

  constructor(config = {}) {
    super({ maxBytes: 2 ** 20, ...config }, 600);
  }

  fill() {
    while (!this.recorder.noRoom) this.run(1, 10);
  }

  /** As the rules do it: each transition is committed at once, with its state. */
  flap(times, size = 200) {
    for (let n = 0; n < times; n++) {
      this.recorder.record('alarm', { n: ++this.alarms, noise: Array.from({ length: size }, this.random) });
      this.recorder.saveState('group', this.alarms);
      this.recorder.commit();
    }
  }

  spendReserve() {
    this.fill();
    for (const size of [200, 10, 0])
      do this.flap(1, size);
      while (!this.recorder.failure);
  }

  restart(how) {
    if (how === 'stop') this.recorder.close();
    else if (how === 'kill') this.outbox?.history.close();
    else if (this.outbox) this.crash();
    if (how === 'power cut') Object.assign(this, { bootId: `boot ${this.epochs}`, nowMs: 1000 });
    this.start();
  }

  /** Until the returned function is called, every write to the store fails. */
  lockStore() {
    const other = new Sqlite(storePath(this.dataDir));
    other.exec('begin immediate');
    return () => other.close();
  }

  deliver() {
    for (const epoch of this.outbox.catalogue.epochs) {
      for (let seq = epoch.acked; seq < epoch.lastSeq; ) {
        const { lost, records = [] } = this.outbox.history.fetch(epoch, [seq + 1, epoch.lastSeq], 8192);
        if (lost) seq = lost[1];
        for (const record of records) this.delivered.set(`${epoch.id} ${++seq}`, record);
      }
    }
    this.acknowledgeAll();
  }

  /** Restores the link, and checks that each poll and alarm is either stored or counted, once. */
  expectAllAccountedFor() {
    for (let round = 0; round < 30 && (round < 2 || this.recorder.failure || this.recorder.noRoom); round++) {
      this.deliver();
      this.nowMs += 10_000;
      this.run(1);
    }
    expect(this.recorder.failure).toBeNull();
    this.restart('stop');
    this.deliver();
    const ofKind = (kind) => [...this.delivered.values()].filter((record) => record.kind === kind);
    const refused = ofKind('refused').map(({ body }) => JSON.parse(body));
    const sum = (events) => events.reduce((total, { polls }) => total + polls, 0);
    expect(ofKind('reading').length + sum(refused.filter(({ reason }) => reason !== 'events_refused')), 'polls').toBe(this.polls);
    expect(ofKind('alarm').length + sum(refused.filter(({ reason }) => reason === 'events_refused')), 'alarms').toBe(this.alarms);
    return { refused, alarms: ofKind('alarm').map(({ body }) => JSON.parse(body).n) };
  }
}

describe('after a flapping rule has spent the reserve', () => {
  test.each(['stop', 'crash', 'power cut'])('every refused poll is listed after a %s', (how) => {
    const site = new Site();
    site.spendReserve();
    site.run(100);
    site.restart(how);
    site.expectAllAccountedFor();
  });

  test('a crash loop over many boots loses no count, and the counts stay few', () => {
    const site = new Site();
    site.spendReserve();
    for (let boot = 0; boot < 60; boot++) {
      site.run(2);
      site.restart('power cut');
    }
    expect(site.expectAllAccountedFor().refused.length).toBeLessThan(20);
  });

  test('the counts are saved in the store itself, where their own file cannot be written', () => {
    const site = new Site();
    site.spendReserve();
    rmSync(join(site.dataDir, 'refused'));
    mkdirSync(join(site.dataDir, 'refused'));
    for (let boot = 0; boot < 10; boot++) {
      site.flap(1, 0);
      site.run(2);
      site.crash();
      site.bootId = `boot ${boot}`;
      site.start();
    }
    site.expectAllAccountedFor();
  });

  test('held alarms that are larger than the whole outbox all arrive, in order', () => {
    const site = new Site();
    site.spendReserve();
    site.flap(400);
    const { alarms } = site.expectAllAccountedFor();
    expect(alarms).toEqual(Array.from({ length: site.alarms }, (_, n) => n + 1));
  });
});

describe('while the store cannot be written', () => {
  test.each(['stop', 'kill'])('what was held in memory is counted after a %s', (how) => {
    const site = new Site();
    site.run(5);
    const unlock = site.lockStore();
    site.run(20);
    site.restart(how);
    site.run(20);
    site.restart('stop');
    unlock();
    const { refused } = site.expectAllAccountedFor();
    expect(refused).toMatchObject([{ reason: 'write_failed', polls: 40 }]);
  });

  test('runs that cannot even open it add to the count that it holds', () => {
    const site = new Site();
    site.fill();
    site.run(7);
    site.crash();
    const other = new Sqlite(storePath(site.dataDir));
    other.exec('pragma locking_mode = exclusive; begin exclusive');
    site.start();
    for (const how of ['crash', 'stop', 'power cut']) {
      expect(site.outbox).toBeNull();
      site.run(5);
      site.restart(how);
    }
    site.run(5);
    other.close();
    site.run(10);
    site.expectAllAccountedFor();
  });

  test('a crash just after the commit that ends the failure counts nothing twice', () => {
    const site = new Site();
    const unlock = site.lockStore();
    site.run(20);
    const path = join(site.dataDir, 'refused');
    const before = readFileSync(path);
    unlock();
    site.recorder.commit();
    site.crash();
    writeFileSync(path, before);
    site.start();
    expect(site.expectAllAccountedFor().refused).toEqual([]);
  });
});

test('a count that 0.1.0 left in the store is listed once', () => {
  const site = new Site();
  const stamp = site.clock.stamp();
  const tally = { polls: 9, first: stamp, last: stamp, bootId: 'boot' };
  site.outbox.append([], new Map([['refusals', { quota_full: tally }]]));
  site.polls = 9;
  site.restart('crash');
  site.restart('crash');
  site.expectAllAccountedFor();
});

test.each(Array.from({ length: Number(process.env.REFUSED_SEEDS ?? 8) }, (_, n) => n + 1))(
  'seed %i: any mix of faults leaves every poll and alarm stored or counted',
  (seed) => {
    const random = seededRandom(seed);
    const pick = (choices) => choices[Math.floor(random() * choices.length)];
    const site = new Site({ whenFull: pick(['stop', 'thin']) });
    const steps = [
      () => site.run(pick([1, 5]), pick([1, 60])),
      () => site.flap(pick([1, 40]), pick([0, 400])),
      () => site.restart(pick(['stop', 'crash', 'power cut'])),
      () => {
        site.freeBytes = pick([0, 2 ** 34]);
      },
      () => random() < 0.3 && site.deliver(),
      () => {
        const unlock = site.lockStore();
        site.flap(pick([0, 3]));
        site.run(pick([1, 4]), pick([1, 80]));
        if (random() < 0.5) site.recorder.close();
        else site.outbox.history.close();
        unlock();
        site.start();
      },
    ];
    if (random() < 0.5 && site.config.whenFull === 'stop') site.spendReserve();
    for (let step = 0; step < 30; step++) pick(steps)();
    site.freeBytes = 2 ** 34;
    site.expectAllAccountedFor();
  },
);
