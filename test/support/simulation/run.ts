// The real daemon and the real cloud on virtual time: faults are on for a minute, and then off until both ends agree.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { seededRandom } from '../../../gateway/simulate/random.ts';
import { virtualTimers } from '../virtual-bus.ts';
import { ObservedDatabase, SimulatedCloud } from './cloud.ts';
import { disturb, moveDevices } from './faults.ts';
import { SimulatedGateway } from './gateway.ts';
import { judge, judgeRunning } from './judge.ts';
import { SimulatedLink } from './link.ts';
import { Plant } from './plant.ts';
import { Tokens } from './tokens.ts';
import { Versions } from './versions.ts';
import { Witness } from './witness.ts';

const CALM_STEPS = 4;
const FAULTY_STEPS = 120;
const MAX_HEALING_STEPS = 1000;
/** Longer than a command lasts, and than the cloud's workers rest. */
const SETTLED_FOR_MS = 7000;
const SCRATCH = existsSync('/dev/shm') ? '/dev/shm' : tmpdir();
/** A run crosses the turn of an hour, so that retention would have something to take. It is far from the machine's own date. */
const START_MS = Date.UTC(2031, 0, 1, 0, 59, 30);
/** Log lines that tell of a fault in our own code. */
const BUG = /A bug in|TypeError|is not a function|Cannot read prop|does not exist|syntax error|violates|set aside|deadlock/i;

class Run {
  timers = virtualTimers();
  startMs = START_MS;
  isFaulty = false;
  ids = 1;
  crashesLeft = 0;
  commands = [];
  /** The reasons for a loss that this run's faults can account for. */
  excused = new Set();
  struck = new Set();
  faultsLogged = [];
  #zeroMs = this.timers.nowMs();

  constructor(database, seed, folder) {
    Object.assign(this, { seed, random: seededRandom(seed) });
    // Half the runs have no fault that may lose anything, and so must lose nothing.
    this.isDestructive = this.chance(0.5);
    this.link = new SimulatedLink(this);
    this.plant = new Plant(this);
    this.gateway = new SimulatedGateway(this, folder);
    this.cloud = new SimulatedCloud(this, database);
    this.tokens = new Tokens(this);
    this.versions = new Versions(this);
    this.witness = new Witness(this);
    // Workers rest by how long their work took, and the daemon makes up ids.
    vi.spyOn(performance, 'now').mockImplementation(this.timers.nowMs);
    vi.spyOn(Date, 'now').mockImplementation(this.trueMs);
    vi.spyOn(Math, 'random').mockImplementation(seededRandom(seed));
    if ((this.isDestructive || this.plant.width > 0) && this.gateway.outbox.when_full === 'drop_oldest')
      this.excused.add('dropped_oldest');
  }

  elapsedMs = () => this.timers.nowMs() - this.#zeroMs;
  trueMs = () => START_MS + Math.floor(this.elapsedMs());
  chance = (probability) => this.random() < probability;
  fault = (probability) => this.isFaulty && this.chance(probability);
  pick = (...options) => options[Math.floor(this.random() * options.length)];

  logOf(who, isAlive = () => true) {
    const note = (message) => {
      if (!isAlive()) return;
      if (who === 'cloud' && BUG.test(message)) this.faultsLogged.push(message);
      if (process.env.HOLDFAST_SEED) process.stderr.write(`${(this.elapsedMs() / 1000).toFixed(1)} ${who}: ${message}\n`);
    };
    return { info: note, warn: note, error: note };
  }

  /** The daemon sends a frame for each turn of the event loop. */
  async #finishSending() {
    for (let sent = -1; sent !== this.link.sent; ) {
      sent = this.link.sent;
      await new Promise(setImmediate);
    }
  }

  /** Does `first`, and then everything that needs no time to pass. */
  async #settleAfter(first) {
    const { database } = this.cloud;
    await database.holdDuring(first);
    for (;;) {
      const arrive = this.link.takeDue();
      if (arrive) {
        await database.holdDuring(async () => {
          arrive();
          await this.#finishSending();
        });
      } else if (!(await database.handOverNotices())) return;
    }
  }

  /** Steps differ in length, so that faults strike at every point of a request. */
  async #step() {
    await this.#settleAfter(async () => {
      if (this.gateway.mayStart && !this.wasStopped) this.gateway.start();
      await this.timers.run(200 + this.random() * 600);
      await this.#finishSending();
      await this.cloud.showTime();
    });
    await disturb(this);
  }

  #isSettled() {
    const status = this.gateway.daemon?.status();
    const isWhole = status && !status.outbox.problem && status.outbox.keep_one_in === 1;
    const isTimed = status?.clock.state !== 'unsynced' && !status?.clock.doubt;
    const { link, outbox } = status ?? {};
    const isCaughtUp =
      link?.state === 'connected' && ((outbox.oldest_pending_age_ms ?? 0) < 2000 || outbox.pending <= link.sending.waiting);
    return isWhole && isTimed && isCaughtUp && this.commands.every(({ expiresAtMs }) => expiresAtMs < this.trueMs());
  }

  #hasSettled() {
    let unsettledAtMs = this.trueMs();
    return async () => {
      if (!this.#isSettled()) unsettledAtMs = this.trueMs();
      if (this.versions.hasTightBudget()) await this.versions.isSettled();
      if (this.trueMs() - unsettledAtMs <= SETTLED_FOR_MS) return false;
      if ((await this.tokens.isSettled()) && (await this.versions.isSettled())) return true;
      unsettledAtMs = this.trueMs();
      return false;
    };
  }

  async #until(what, holds) {
    for (let step = 0; !(await holds()); step++) {
      if (step === MAX_HEALING_STEPS)
        throw new Error(`It never came about that ${what}: ${JSON.stringify(this.gateway.daemon?.status())}`);
      await this.#step();
    }
  }

  async play() {
    const { gateway, cloud, link } = this;
    // What the migrations took from the machine.
    await cloud.database.db.query("update holdfast.installation set public_url = 'mqtt://127.0.0.1:1883', share_group = 'one'");
    await cloud.database.db.query('update holdfast.cloud_watch set checked_at = $1', [new Date(START_MS)]);
    await cloud.start();
    await this.tokens.addGateway();
    await cloud.api('PUT', 'retention', { keep_days: 30 });
    // Otherwise the faults begin before the two ends have ever met.
    if (this.chance(0.6)) for (let step = 0; step < CALM_STEPS; step++) await this.#step();
    this.isFaulty = true;
    for (let step = 0; step < FAULTY_STEPS; step++) await this.#step();

    this.isFaulty = link.isDown = gateway.diskIsFull = false;
    cloud.errors = { process: 0, database: 0 };
    this.tokens.enrol();
    this.versions.liftBudget();
    // What NTP once said stands until it says otherwise, so one that lied must come back with the truth.
    if (gateway.boot.byNtp || gateway.boot.ntpHasLied) gateway.setClock(0, true);
    // A new connection brings a heartbeat, and with it what would otherwise wait for a minute.
    await this.#until('the frames under way have arrived', () => link.inTransit.length === 0);
    link.dropConnections();
    await this.#until('both ends agree', this.#hasSettled());
    if (this.ids > 1 || this.wasRestored) {
      // A device may have made itself known under an old id after the others were moved.
      await moveDevices(this);
      await cloud.api('POST', 'parked/replay', {});
      // After a restore, a gateway keeps its newer settings until the next change.
      if (this.wasRestored) await cloud.api('PATCH', 'devices/pump', { calibration: { ct_ratio: 4 } });
      await this.#until('both ends agree again', this.#hasSettled());
    }
    const running = await judgeRunning(this);
    // Some readings always wait by design, until a stop sends them.
    this.wasStopped = true;
    gateway.stop('clean');
    await this.#until('it has stopped', () => gateway.stopping.size === 0 && link.inTransit.length === 0);
    this.witness.noteCrash();
    return { ...running, ...(await judge(this)), ...Object.fromEntries([...this.struck].map((what) => [what, 1])) };
  }

  async close() {
    this.isFaulty = false;
    if (this.gateway.daemon) this.gateway.stop('clean');
    this.link.isDown = true;
    while (this.gateway.stopping.size > 0) await this.timers.run(500);
    await this.cloud.stop();
    vi.restoreAllMocks();
  }
}

/**
 * Runs the seeds, or only HOLDFAST_SEED with its log when that is set, and returns what they added up to.
 * `db` is migrated and empty, and has one connection, so that the order of its work follows from the seed.
 */
export async function simulate(db, firstSeed, count) {
  const seeds = process.env.HOLDFAST_SEED
    ? [Number(process.env.HOLDFAST_SEED)]
    : Array.from({ length: count }, (_, n) => firstSeed + n);
  const database = new ObservedDatabase(db);
  await database.takeOverClock();
  const empty = await database.backUp();
  const totals = {};
  for (const seed of seeds) {
    const folder = mkdtempSync(join(SCRATCH, 'holdfast-'));
    const run = new Run(database, seed, folder);
    try {
      for (const [key, value] of Object.entries(await run.play())) totals[key] = (totals[key] ?? 0) + value;
    } catch (error) {
      error.message = `Seed ${seed} failed; HOLDFAST_SEED=${seed} runs it alone.\n${error.message}`;
      throw error;
    } finally {
      await run.close();
      await database.restore(empty);
      rmSync(folder, { recursive: true });
    }
  }
  return totals;
}
