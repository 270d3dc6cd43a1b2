// The daemon's clock and recorder on a real store, with times and a disk size that the test sets.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { walk } from '../../gateway/outbox/inspect.ts';
import { startRecording } from '../../gateway/outbox/recording.ts';
import { seededRandom } from '../../gateway/simulate/random.ts';
import { layoutOf } from '../../scripts/rigs/scripted-gateway.ts';
import { createLog } from '../../shared/log.ts';
import { testScope } from './scope.ts';

export class VirtualGateway {
  nowMs = 1000;
  wallOffsetMs = Date.UTC(2027, 0, 1);
  freeBytes = 2 ** 34;
  logged = [];
  id = 'site';
  bootId = 'boot';
  epochs = 0;
  polls = 0;
  random = seededRandom(7);

  constructor(config = {}, width = 100) {
    const scope = testScope();
    this.dataDir = scope.folder();
    scope.defer(() => this.outbox?.history.close());
    this.config = { commitEveryMs: 1000, maxBytes: 2 ** 31, whenFull: 'stop', keepAckedMs: 86_400_000, ...config };
    this.layout = layoutOf(
      'site.m',
      Array.from({ length: width }, (_, n) => ({ name: `v${n}` })),
    );
    this.monoMs = () => this.nowMs;
    this.log = createLog({ write: (line) => this.logged.push(line), nowMs: this.monoMs });
    this.start();
  }

  get outbox() {
    return this.recorder?.outbox;
  }

  start() {
    const { dataDir, config, log, monoMs } = this;
    const { clock, recorder } = startRecording({
      ...{ dataDir, config, log, monoMs },
      epochId: String(++this.epochs).padStart(16, '0'),
      gateway: this.id,
      bootId: this.bootId,
      wallMs: () => this.nowMs + this.wallOffsetMs,
      diskSpace: () => ({ freeBytes: this.freeBytes, totalBytes: 2 ** 34 }),
      onWaiting() {},
      onAccepted() {},
      isLinkUp: () => false,
    });
    Object.assign(this, { clock, recorder });
    recorder.commit();
  }

  /** Leaves the files as a power cut would, with the WAL not checkpointed. */
  crash() {
    const files = ['outbox.db', 'outbox.db-wal'].map((name) => join(this.dataDir, name));
    const contents = files.map((path) => readFileSync(path));
    this.outbox.history.close();
    rmSync(join(this.dataDir, 'outbox.db-shm'), { force: true });
    for (const [index, path] of files.entries()) writeFileSync(path, contents[index]);
  }

  /** The first value counts the polls; the others are noise. */
  poll() {
    const values = this.layout.points.map((_, n) => (n === 0 ? ++this.polls : Math.floor(this.random() * 2 ** 32)));
    this.recorder.addReading(this.layout, this.nowMs, { values, qualities: null });
  }

  /** One commit a second. */
  run(seconds, pollsPerSecond = 1) {
    for (let second = 0; second < seconds; second++) {
      this.nowMs += 1000;
      for (let poll = 0; poll < pollsPerSecond; poll++) this.poll();
      this.recorder.commitUnlessFailing();
      this.recorder.tick();
    }
  }

  acknowledgeAll() {
    for (const epoch of this.outbox.catalogue.epochs) this.outbox.setAcked(epoch, epoch.lastSeq);
  }

  /** What it would send: poll numbers, event bodies by kind, and losses. */
  contents() {
    const all = this.outbox.use(() => [...walk(this.outbox.history)]).map(({ fetched }) => fetched);
    const records = all.flatMap((fetched) => fetched.records ?? []);
    return {
      polls: records.flatMap((record) => record.values?.[0] ?? []),
      events: (kind) => records.filter((record) => record.kind === kind).map(({ body }) => JSON.parse(body)),
      losses: all.flatMap(({ lost, reason }) => (lost ? [[...lost, reason]] : [])),
    };
  }
}

export const upTo = (last, first = 1) => Array.from({ length: last - first + 1 }, (_, n) => first + n);
