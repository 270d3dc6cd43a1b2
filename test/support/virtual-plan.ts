// Weeks on a SIM: the production outbox, budget, uplink and ingest, in steps of minutes, beside a carrier that keeps its own bill.
import { Registry } from 'prom-client';
import { answerFrame } from '../../cloud/ingest/answer.ts';
import { ingestMetrics } from '../../cloud/ingest/metrics.ts';
import { Quota } from '../../cloud/ingest/quota.ts';
import { givenClock } from '../../demo/given-clock.ts';
import { GOOD_HEALTH } from '../../demo/good-health.ts';
import { Budget } from '../../gateway/budget/budget.ts';
import { CloudSettings } from '../../gateway/settings/settings.ts';
import { Calls } from '../../gateway/uplink/calls.ts';
import { Uplink } from '../../gateway/uplink/uplink.ts';
import { decodeBlocks } from '../../shared/codec/block.ts';
import { silentLog } from '../../shared/log.ts';
import { MAX_IDLE_MS } from '../../shared/wire/cadence.ts';
import { decodeFrame, encodeFrame } from '../../shared/wire/frame.ts';

/** A tick for each second would take too long, so everything happens as often as a spaced gateway has to speak. */
const STEP_MS = MAX_IDLE_MS;
const ANSWER_MS = 100;
const HANDSHAKE = { bytesRead: 1900, bytesWritten: 1100, packets: 15 };

const nextTurn = () => new Promise(setImmediate);

export class VirtualPlan {
  /** `up`; `down`, where nothing leaves the site; or `flapping`, where each connection ends as soon as it has been used. */
  link = 'up';
  pollsPerStep = 1;
  /** Of the recorder, which then measures its room and deletes what has expired. */
  stepsPerTick = 100;
  /** The carrier's count, by month such as "2027-01". It spares no ACK. */
  bills = {};
  /** For each alarm that reached the cloud, how long it took. */
  alarmDelaysMs = [];
  /** The longest that the cloud heard nothing while the link was up. */
  longestSilenceMs = 0;
  states = new Set();
  #heardAtMs = null;
  #timers = new Set();
  #open = null;
  #through = 0;
  #steps = 0;

  constructor(gateway, db, sending) {
    Object.assign(this, { gateway, cloudKeys: { url: 'mqtts://127.0.0.1', sendEveryMs: null, ...sending } });
    const [metrics, clock] = [ingestMetrics(new Registry()), givenClock(() => this.trueMs)];
    this.cloud = { db, log: silentLog, metrics, hooks: [], quota: new Quota(1e9), clock };
    this.#startUplink();
  }

  get trueMs() {
    return this.gateway.nowMs + this.gateway.wallOffsetMs;
  }

  /** A power cut just after a commit. */
  restart() {
    this.#timers.clear();
    this.#open = null;
    this.#through = 0;
    this.gateway.recorder.commit();
    this.gateway.crash();
    this.gateway.start();
    this.#startUplink();
  }

  raiseAlarm() {
    this.gateway.poll();
    this.gateway.recorder.record('alarm', { device: this.gateway.layout.device });
    this.gateway.recorder.commit();
    return this.#settle();
  }

  async run(hours, isDone = () => false) {
    const { gateway } = this;
    for (const endMs = gateway.nowMs + hours * 3_600_000; gateway.nowMs < endMs && !isDone(); ) {
      gateway.nowMs += STEP_MS;
      for (let poll = 0; poll < this.pollsPerStep; poll++) gateway.poll();
      this.budget.tick();
      if (++this.#steps % 2 === 0) gateway.recorder.commit();
      if (this.#steps % this.stepsPerTick === 0) gateway.recorder.tick();
      if (this.link !== 'up') this.#hangUp();
      this.uplink.pump();
      await this.#settle();
      this.states.add(this.budget.status().budget.state);
    }
  }

  #startUplink() {
    const { outbox, clock, log, monoMs, recorder, config, id, random } = this.gateway;
    this.budget = new Budget({
      journal: recorder,
      clock,
      log,
      monoMs,
      config: () => ({ cloud: this.cloudKeys, outbox: config }),
    });
    const health = () => ({
      ...GOOD_HEALTH,
      outbox: { ...GOOD_HEALTH.outbox, accepted_seq: outbox.current.lastSeq, pending: outbox.catalogue.pending() },
      data: this.budget.status(),
    });
    const host = {
      ...{ outbox, clock, log, monoMs, health, allowance: this.budget, calls: new Calls(monoMs) },
      ...{ backlogBytesPerSecond: () => null, stateKey: () => '', ruleReport() {}, onWelcome() {} },
      settings: { current: new CloudSettings() },
    };
    const create = (onDue) => {
      const timer = { atMs: Infinity, onDue };
      this.#timers.add(timer);
      return { set: (atMs) => Object.assign(timer, { atMs }), dispose: () => this.#timers.delete(timer) };
    };
    const openUplink = this.budget.meter((options) => this.#connect(options));
    this.uplink = new Uplink(id, this.cloudKeys, host, { timers: { nowMs: monoMs, create }, random, openUplink });
  }

  async #connect({ signal, onSocket }) {
    if (this.link === 'down') throw Object.assign(new Error('no route'), { code: 'ENETUNREACH' });
    const connection = { frames: [], socket: { ...HANDSHAKE } };
    const closed = new Promise((resolve) => Object.assign(connection, { close: resolve }));
    signal.addEventListener('abort', connection.close);
    onSocket(connection.socket);
    this.#bill(HANDSHAKE.bytesRead + HANDSHAKE.bytesWritten, HANDSHAKE.packets);
    this.#open = connection;
    const publish = (frame) => {
      connection.socket.bytesWritten += this.#carry(frame, connection.frames.length > 0 && frame.length < 1000);
      connection.frames.push(frame);
    };
    return { publish, onFrame: (listener) => Object.assign(connection, { listener }), closed };
  }

  #hangUp() {
    this.#open?.close();
    this.#open = this.#heardAtMs = null;
  }

  /** Returns its bytes with those of MQTT and TLS. */
  #carry(frame, sharesPacket = false) {
    const bytes = frame.length + 36 + this.gateway.id.length;
    this.#bill(bytes, sharesPacket ? 0 : 2 * Math.ceil(bytes / 1448));
    return bytes;
  }

  #bill(payloadBytes, packets) {
    const month = new Date(this.trueMs).toISOString().slice(0, 7);
    this.bills[month] = (this.bills[month] ?? 0) + payloadBytes + 52 * packets;
  }

  async #settle() {
    for (const timer of [...this.#timers]) if (timer.atMs <= this.gateway.nowMs) Object.assign(timer, { atMs: Infinity }).onDue();
    await nextTurn();
    this.uplink.tick();
    for (await nextTurn(); this.#open?.frames.length > 0; await nextTurn()) {
      const { frames, socket, listener } = this.#open;
      const answer = await this.#answer(frames.shift());
      if (!answer) continue;
      this.gateway.nowMs += ANSWER_MS;
      const frame = encodeFrame(answer);
      socket.bytesRead += this.#carry(frame);
      listener(frame);
    }
  }

  /** Keep-alives and heartbeats are answered here, which spares ten thousand transactions. */
  async #answer(frame) {
    const { gateway } = this;
    const message = decodeFrame(frame);
    const { type, epoch, id } = message;
    this.longestSilenceMs = Math.max(this.longestSilenceMs, gateway.nowMs - (this.#heardAtMs ?? gateway.nowMs));
    this.#heardAtMs = gateway.nowMs;
    if (type === 'alive') return message.isOneWay ? null : { type: 'ack', epoch, id, through: this.#through };
    if (type === 'heartbeat') return { type: 'pong', epoch, id, monoMs: message.monoMs, cloudMs: this.trueMs, cloned: false };
    for (const { kind, monoMs } of type === 'batch' ? decodeBlocks(epoch, message.blocks).records : [])
      if (kind === 'alarm') this.alarmDelaysMs.push(gateway.nowMs - monoMs);
    const answer = await answerFrame(this.cloud, gateway.id, frame);
    if (answer?.type === 'ack' && epoch === gateway.outbox.current.id) this.#through = answer.through;
    this.#through = Math.max(this.#through, gateway.outbox.current.acked);
    return answer;
  }
}
