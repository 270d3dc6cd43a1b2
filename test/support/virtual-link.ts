// The production uplink and ingest, joined in virtual time by a link that is slow and drops.
import { createHash } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { answerFrame } from '../../cloud/ingest/answer.ts';
import { ingestMetrics } from '../../cloud/ingest/metrics.ts';
import { Quota } from '../../cloud/ingest/quota.ts';
import { migrate } from '../../cloud/platform/db/migrate.ts';
import { givenClock } from '../../demo/given-clock.ts';
import { GOOD_HEALTH } from '../../demo/good-health.ts';
import { cutIntoBlocks } from '../../gateway/outbox/blocks.ts';
import { CloudSettings } from '../../gateway/settings/settings.ts';
import { UNLIMITED } from '../../gateway/uplink/allowance.ts';
import { Calls } from '../../gateway/uplink/calls.ts';
import { Uplink } from '../../gateway/uplink/uplink.ts';
import { event, reading } from '../../scripts/rigs/scripted-gateway.ts';
import { decodeBlocks } from '../../shared/codec/block.ts';
import { silentLog } from '../../shared/log.ts';
import { decodeFrame, encodeFrame } from '../../shared/wire/frame.ts';
import { emptyPGlite } from './pglite.ts';
import { VirtualGateway } from './virtual-gateway.ts';

const STEP_MS = 100;

export async function openDatabase(scope) {
  const db = await emptyPGlite();
  scope.defer(() => db.close());
  await migrate(db);
  return db;
}

let cards = 0;

/** On a card of its own: no other has its epoch or boot ids. */
export function freshGateway(id, config = {}, width = 4) {
  const gateway = new VirtualGateway(config, width);
  gateway.outbox.history.close();
  for (const name of readdirSync(gateway.dataDir)) rmSync(join(gateway.dataDir, name));
  Object.assign(gateway, {
    id,
    bootId: `boot-${++cards}`,
    epochs: cards * 1000,
    layout: { ...gateway.layout, device: `${id}.m` },
  });
  gateway.start();
  return gateway;
}

/** What as many starts would leave behind, each in a boot of its own, without their thousands of fsyncs. */
export function addOfflineStarts(gateway, count, { alarmIn = -1 } = {}) {
  gateway.recorder.commit();
  const { catalogue, history, current } = gateway.outbox;
  Object.assign(current, { endKnown: true });
  const blocks = Array.from({ length: count }, (_, n) => {
    const hex = createHash('sha256').update(`${gateway.id} ${current.id} ${n}`).digest('hex');
    const epoch = catalogue.beginEpoch({ epochId: hex.slice(0, 16), bootId: hex.slice(16, 48), gateway: gateway.id }, 0);
    const wallMs = gateway.wallOffsetMs - (count - n) * 1000;
    const poll = reading(
      catalogue.numberOf(gateway.layout, epoch),
      wallMs,
      gateway.layout.points.map(() => n),
    );
    const cut = cutIntoBlocks(epoch, [
      event(n === alarmIn ? 'alarm' : 'config', wallMs, { device: gateway.layout.device }),
      poll,
    ]);
    Object.assign(epoch, { lastSeq: 2, endKnown: true });
    return cut;
  });
  history.store.write({ blocks: blocks.flat(), notes: catalogue.unsaved });
  history.close();
  gateway.start();
}

/** Runs the gateway's present start against `db`. `answer` may stand in for ingest, and gives undefined where it does not. */
export function virtualLink(gateway, db, options = {}) {
  const link = {
    bytesPerSecond: 1e7,
    tripMs: 300,
    dropEveryMs: Infinity,
    losesAcks: false,
    connections: 0,
    batches: [],
    sentBytes: 0,
    ...options,
  };
  const trueMs = () => gateway.nowMs + gateway.wallOffsetMs;
  const cloud = {
    db,
    log: silentLog,
    metrics: ingestMetrics(new Registry()),
    hooks: [],
    quota: new Quota(1e9),
    clock: givenClock(trueMs),
  };
  const entries = new Set();
  const timers = {
    nowMs: gateway.monoMs,
    create(onDue) {
      const entry = { atMs: Infinity, onDue };
      entries.add(entry);
      return { set: (atMs) => Object.assign(entry, { atMs }), dispose: () => entries.delete(entry) };
    },
  };
  let open = null;

  async function openUplink({ signal }) {
    link.connections++;
    const up = { queue: [], busyUntilMs: 0 };
    const down = { queue: [], busyUntilMs: 0 };
    const connection = { up, down };
    const closed = new Promise((resolve) => Object.assign(connection, { close: resolve }));
    signal.addEventListener('abort', connection.close);
    // The handshakes of TCP, TLS and MQTT.
    up.busyUntilMs = gateway.nowMs + 4 * link.tripMs;
    open = connection;
    return { publish: (frame) => carry(up, frame), onFrame: (listener) => Object.assign(connection, { listener }), closed };
  }

  function carry(way, frame) {
    if (way === open?.up) link.sentBytes += frame.length;
    way.busyUntilMs = Math.max(way.busyUntilMs, gateway.nowMs) + (frame.length / link.bytesPerSecond) * 1000;
    way.queue.push({ frame, atMs: way.busyUntilMs + link.tripMs / 2 });
  }

  async function deliver({ up, down, listener }) {
    while (up.queue[0]?.atMs <= gateway.nowMs) {
      const { frame } = up.queue.shift();
      const message = decodeFrame(frame);
      const block = message.type === 'batch' ? decodeBlocks(message.epoch, message.blocks) : null;
      if (block) link.batches.push({ epoch: message.epoch, ...block, atMs: gateway.nowMs });
      const answer = (await link.answer?.(message, block)) ?? (await answerFrame(cloud, gateway.id, frame));
      if (answer && !(link.losesAcks && answer.type === 'ack')) carry(down, encodeFrame(answer));
    }
    while (down.queue[0]?.atMs <= gateway.nowMs) listener(down.queue.shift().frame);
  }

  const { outbox, clock, log, monoMs } = gateway;
  const host = {
    ...{ outbox, clock, log, monoMs, backlogBytesPerSecond: () => null, stateKey: () => '' },
    calls: new Calls(monoMs),
    allowance: UNLIMITED,
    ...{ ruleReport() {}, settings: { current: new CloudSettings() }, onWelcome() {} },
    health: () => ({ ...GOOD_HEALTH, outbox: { ...GOOD_HEALTH.outbox, accepted_seq: outbox.current.lastSeq } }),
  };
  const uplink = new Uplink(gateway.id, { url: 'mqtt://cloud' }, host, { timers, random: gateway.random, openUplink });

  /** Returns the seconds it took until `isDone`. */
  async function run(maxSeconds, { pollsPerSecond = 1, isDone = () => false } = {}) {
    for (let second = 1; second <= maxSeconds; second++) {
      gateway.nowMs -= 1000;
      gateway.run(1, pollsPerSecond);
      uplink.tick();
      for (let ms = 0; ms < 1000; ms += STEP_MS) {
        for (let sent = -1; sent !== link.sentBytes; await new Promise(setImmediate)) sent = link.sentBytes;
        gateway.nowMs += STEP_MS;
        if (open) await deliver(open);
        if (open && gateway.nowMs % link.dropEveryMs < STEP_MS) {
          open.close();
          open = null;
        }
        for (const entry of entries) if (entry.atMs <= gateway.nowMs) Object.assign(entry, { atMs: Infinity }).onDue();
      }
      if (isDone()) return second;
    }
    return Infinity;
  }
  const drain = (maxSeconds = 60) =>
    run(maxSeconds, { pollsPerSecond: 0, isDone: () => uplink.isAcknowledged && outbox.catalogue.pending() === 0 });
  return Object.assign(link, { uplink, run, drain });
}
