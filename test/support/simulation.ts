// The production outbox, clock, uplink and ingest on virtual time, with everything between them misbehaving.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { expect } from 'vitest';
import { auditGateways } from '../../cloud/api/audit.ts';
import { answerFrame } from '../../cloud/ingest/answer.ts';
import { ingestMetrics } from '../../cloud/ingest/metrics.ts';
import { Quota } from '../../cloud/ingest/quota.ts';
import { addGateway } from '../../cloud/registry/gateways.ts';
import { Clock } from '../../gateway/clock/clock.ts';
import { Recorder } from '../../gateway/outbox/recorder.ts';
import { seededRandom } from '../../gateway/simulate/random.ts';
import { Rejections } from '../../gateway/uplink/rejections.ts';
import { Session } from '../../gateway/uplink/session.ts';
import { UplinkTally } from '../../gateway/uplink/tally.ts';
import { givenClock } from '../../scripts/rigs/given-clock.ts';
import { GOOD_HEALTH, layoutOf } from '../../scripts/rigs/scripted-gateway.ts';
import { silentLog } from '../../shared/log.ts';
import { digestOf } from '../../shared/records/digest.ts';
import { encodeFrame } from '../../shared/wire/frame.ts';
import { NO_SETTINGS } from '../../shared/wire/settings.ts';
import { backUpOrRestoreCloud, damageStore } from './simulated-damage.ts';

const STEP_MS = 500;
const FAULTY_STEPS = 120;
const MAX_HEALING_STEPS = 1000;
const SCRATCH = existsSync('/dev/shm') ? '/dev/shm' : tmpdir();

class Simulation {
  nowMs = Date.UTC(2027, 0, 1);
  bootAtMs = this.nowMs - 30_000;
  boots = 0;
  skewMs = 0;
  faulty = true;
  diskIsFull = false;
  linkIsDown = false;
  crashAtNextDiskCheck = false;
  inTransit = [];
  /** `epoch seq` to the digest and true time of every record that a commit accepted. */
  accepted = new Map();
  /** The reasons for a loss that this run's faults can account for. */
  excused = new Set();
  polls = 0;
  lastId = 0;
  gateway = null;
  backup = null;

  constructor(db, seed, dataDir) {
    Object.assign(this, { db, seed, dataDir, id: `sim-${seed}`, random: seededRandom(seed) });
    const pick = (...options) => options[Math.floor(this.random() * options.length)];
    this.pick = pick;
    this.config = {
      commitEveryMs: 500,
      maxBytes: 2 ** 20,
      whenFull: pick('stop', 'thin', 'drop_oldest'),
      keepAckedMs: pick(0, 3_600_000),
    };
    // Half the runs have no fault that may lose anything, and so must lose nothing.
    this.destructive = this.chance(0.5);
    this.width = pick(2, 2, 300);
    this.lossRate = pick(0, 0.05, 0.3);
    this.newLayouts();
    const transaction = async (work) => {
      const result = await db.transaction(async (tx) => {
        const inner = await work(tx);
        if (this.fault(0.03)) throw new Error('crash before commit');
        return inner;
      });
      if (this.fault(0.03)) throw new Error('crash after commit');
      return result;
    };
    const metrics = ingestMetrics(new Registry());
    this.cloud = {
      db: { ...db, transaction },
      log: silentLog,
      metrics,
      hooks: [],
      quota: new Quota(1e9),
      clock: givenClock(() => this.nowMs),
    };
  }

  chance(probability) {
    return this.random() < probability;
  }

  fault(probability) {
    return this.faulty && this.chance(probability);
  }

  newLayouts() {
    const points = Array.from({ length: this.width }, (_, n) => ({ name: `v${n}`, scale: this.pick(1, 10) }));
    this.layouts = ['a', 'b'].map((name) => layoutOf(`${this.id}.${name}`, points));
  }

  start() {
    const monoMs = () => this.nowMs - this.bootAtMs;
    const clock = new Clock({
      monoMs,
      wallMs: () => this.nowMs + this.skewMs,
      onTrueTime: (time) => recorder.outbox?.catalogue.setTrueTime(`boot-${this.boots}`, time),
      onEvent: (event) => recorder.record('clock', event),
    });
    const recorder = new Recorder({
      dataDir: this.dataDir,
      config: this.config,
      epochId: Math.floor(this.random() * 2 ** 32)
        .toString(16)
        .padStart(16, '0'),
      gateway: this.id,
      bootId: `boot-${this.boots}`,
      log: silentLog,
      monoMs,
      stamp: (atMs) => clock.stamp(atMs),
      diskSpace: () => {
        if (this.crashAtNextDiskCheck && this.chance(0.5)) throw new Error('crash between two transactions');
        return { freeBytes: this.diskIsFull ? 0 : 2 ** 30, totalBytes: 2 ** 30 };
      },
      onWaiting() {},
      onAccepted() {},
      isLinkUp: () => this.gateway?.session?.isAcknowledged ?? false,
    });
    const { outbox } = recorder;
    const append = outbox.append.bind(outbox);
    outbox.append = (records, notes) => {
      const { id, lastSeq } = outbox.current;
      append(records, notes);
      records.forEach((record, index) => {
        const facts = {
          digest: digestOf(record),
          // A count of refusals from an earlier boot carries that boot's time.
          trueMs: record.kind === 'refused' ? null : this.bootAtMs + record.monoMs,
          layout: record.meaning,
          first: record.values?.[0],
        };
        this.accepted.set(`${id} ${lastSeq + 1 + index}`, facts);
      });
    };
    clock.trueTime = outbox.catalogue.trueTimeOf(outbox.current.bootId, monoMs());
    recorder.commit();
    this.gateway = {
      recorder,
      outbox,
      clock,
      monoMs,
      tally: new UplinkTally(monoMs),
      rejections: new Rejections(),
      session: null,
    };
  }

  stop(how) {
    const { recorder, outbox } = this.gateway;
    if (how === 'clean') recorder.close();
    else outbox.history.close();
    this.crashAtNextDiskCheck = false;
    this.gateway = null;
  }

  connect() {
    const { outbox } = this.gateway;
    this.gateway.session = new Session({
      ...this.gateway,
      log: silentLog,
      connection: ++this.lastId,
      nextId: () => ++this.lastId,
      publish: (frame) => this.transmit('cloud', frame),
      backlogBytesPerSecond: () => null,
      settings: () => NO_SETTINGS,
      health: () => ({ ...GOOD_HEALTH, outbox: { ...GOOD_HEALTH.outbox, accepted_seq: outbox.current.lastSeq } }),
      news: () => '',
      ruleReport: () => undefined,
      onInstallation() {},
    });
  }

  transmit(to, frame) {
    if (this.linkIsDown || this.fault(this.lossRate)) return;
    for (let copies = this.fault(0.1) ? 2 : 1; copies > 0; copies--) {
      const payload = Buffer.from(frame);
      if (this.fault(0.02)) payload[Math.floor(this.random() * payload.length)] ^= 4;
      this.inTransit.push({ to, payload, atMs: this.nowMs + (this.fault(0.15) ? this.random() * 9000 : 0) });
    }
  }

  async deliver() {
    for (;;) {
      while (this.gateway?.session?.pump());
      const due = this.inTransit.filter(({ atMs }) => atMs <= this.nowMs);
      if (due.length === 0) return;
      const message = this.faulty ? this.pick(...due) : due[0];
      this.inTransit.splice(this.inTransit.indexOf(message), 1);
      if (message.to === 'gateway') {
        this.gateway?.session?.receive(message.payload);
      } else {
        const answer = await answerFrame(this.cloud, this.id, message.payload).catch((error) => {
          if (!error.message.startsWith('crash')) throw error;
        });
        if (answer) this.transmit('gateway', encodeFrame(answer));
      }
      if (this.gateway && this.fault(0.004)) this.stop('crash');
    }
  }

  async misbehave() {
    if (this.fault(0.04)) this.linkIsDown = !this.linkIsDown;
    if (this.fault(0.03) && (this.destructive || this.config.whenFull !== 'drop_oldest')) this.diskIsFull = !this.diskIsFull;
    if (this.fault(0.02)) this.skewMs = this.pick(0, -86_400_000, 3_600_000, -this.nowMs);
    if (this.fault(0.02)) this.newLayouts();
    if (this.destructive && this.fault(0.02)) await backUpOrRestoreCloud(this);
    if ((this.destructive || this.width > 2) && this.config.whenFull === 'drop_oldest') this.excused.add('dropped_oldest');
    if (!this.gateway) return;
    if (this.fault(0.02)) this.gateway.session = null;
    if (this.crashAtNextDiskCheck || this.fault(0.03)) {
      this.stop(this.crashAtNextDiskCheck ? 'crash' : this.pick('clean', 'crash'));
      if (this.chance(0.5))
        Object.assign(this, { boots: this.boots + 1, bootAtMs: this.nowMs - 5000, skewMs: -this.random() * 1e8 });
      if (this.destructive && this.chance(0.4)) damageStore(this);
    } else {
      this.crashAtNextDiskCheck = this.fault(0.01);
    }
  }

  async step(isMeasuring) {
    this.nowMs += STEP_MS;
    if (!this.gateway) this.start();
    const { recorder, monoMs } = this.gateway;
    for (const layout of isMeasuring ? this.layouts : []) {
      this.polls++;
      recorder.addReading(layout, monoMs(), {
        values: layout.points.map(() => Math.floor(this.random() * 2 ** 32)),
        qualities: null,
      });
    }
    if (this.fault(0.05)) recorder.record('alarm', { device: this.layouts[0].device });
    recorder.commitUnlessFailing();
    recorder.tick();
    if (this.gateway.session?.isDead) this.gateway.session = null;
    if (!this.gateway.session && !this.linkIsDown) this.connect();
    this.gateway.session?.tick();
    await this.deliver();
    await this.misbehave();
  }

  async run() {
    await addGateway(this.db, this.id);
    for (let step = 0; step < FAULTY_STEPS; step++) await this.step(true);
    Object.assign(this, { faulty: false, linkIsDown: false, diskIsFull: false, crashAtNextDiskCheck: false });
    const isSettled = () => {
      const { session, outbox, recorder } = this.gateway;
      const isWhole = !recorder.noRoom && !recorder.failure && recorder.fill.keep_one_in === 1;
      return session?.isAcknowledged && outbox.catalogue.pending() === 0 && this.inTransit.length === 0 && isWhole;
    };
    let calm = 0;
    for (let step = 0; calm < 12; step++) {
      expect(step, 'steps taken to converge').toBeLessThan(MAX_HEALING_STEPS);
      await this.step(calm < 2);
      calm = isSettled() ? calm + 1 : 0;
    }
    return this.judge();
  }

  async judge() {
    const rows = (columns, view, more = '') =>
      this.db.query(`select ${columns} from ${view} where gateway_id = $1 ${more}`, [this.id]);
    const records = await rows('epoch, seq, digest, event_time, clock', 'records');
    const losses = await rows('epoch, first_seq, last_seq, reason, records', 'losses');
    const stored = new Set(records.map(({ epoch, seq }) => `${epoch} ${seq}`));
    expect(stored.size, 'none twice').toBe(records.length);
    for (const { epoch, seq, digest, event_time, clock } of records) {
      const original = this.accepted.get(`${epoch} ${seq}`);
      expect(digest, `digest of ${epoch} ${seq}`).toBe(original?.digest);
      if (clock !== 'unsynced' && original.trueMs)
        expect(Math.abs(event_time - original.trueMs), `${clock} time of ${epoch} ${seq}`).toBeLessThan(6000);
    }
    for (const { epoch, seq, device_id, value } of await rows(
      'epoch, seq, device_id, value',
      'readings',
      "and variable = 'v0'",
    )) {
      const { layout, first } = this.accepted.get(`${epoch} ${seq}`);
      if (device_id !== layout.device || value !== first * layout.points[0].scale)
        expect.fail(`${epoch} ${seq} has another meaning`);
    }
    const known = new Set((await this.db.query('select id from holdfast.epochs')).map(({ id }) => id));
    let lost = 0;
    for (const identity of this.accepted.keys()) {
      const [epoch, seq] = identity.split(' ');
      const listed = losses.filter(
        (loss) => loss.epoch === epoch && loss.first_seq && loss.first_seq <= seq && (loss.last_seq ?? seq) >= +seq,
      );
      if (this.wiped && !known.has(epoch)) continue;
      expect(listed.length + Number(stored.has(identity)), `${identity} is either stored or listed as lost`).toBe(1);
      if (listed[0]) expect([...this.excused], `why ${identity} is lost`).toContain(listed[0].reason);
      lost += listed.length;
    }
    const counts = losses.filter(({ first_seq, reason }) => first_seq === null && reason !== 'events_refused');
    const refused = counts.reduce((sum, loss) => sum + loss.records, 0);
    const neverAccepted = this.polls - [...this.accepted.values()].filter(({ layout }) => layout).length;
    if (this.destructive) expect(refused).toBeLessThanOrEqual(neverAccepted);
    else expect(refused, 'refused polls that are listed').toBe(neverAccepted);
    expect(await rows('seq', 'conflicts')).toEqual([]);
    expect(await rows('seq', 'parked')).toEqual([]);
    expect((await auditGateways(this.db, this.id)).totals).toMatchObject({ pending: 0, unexplained: 0 });
    expect(await this.db.query('select from holdfast.gateways where id = $1 and clone_seen_at is not null', [this.id])).toEqual(
      [],
    );
    return { stored: stored.size, lost, refused, corrected: records.filter(({ clock }) => clock === 'corrected').length };
  }
}

/** Runs the seeds, or only HOLDFAST_SEED when that is set, and returns what they added up to. */
export async function simulate(db, firstSeed, count) {
  const seeds = process.env.HOLDFAST_SEED
    ? [Number(process.env.HOLDFAST_SEED)]
    : Array.from({ length: count }, (_, n) => firstSeed + n);
  const totals = { stored: 0, lost: 0, refused: 0, corrected: 0 };
  for (const seed of seeds) {
    const dataDir = mkdtempSync(join(SCRATCH, 'holdfast-'));
    const simulation = new Simulation(db, seed, dataDir);
    try {
      for (const [key, value] of Object.entries(await simulation.run())) totals[key] += value;
    } catch (error) {
      error.message = `Seed ${seed} failed; HOLDFAST_SEED=${seed} runs it alone.\n${error.message}`;
      throw error;
    } finally {
      simulation.gateway?.outbox.history.close();
      rmSync(dataDir, { recursive: true });
    }
  }
  return totals;
}
