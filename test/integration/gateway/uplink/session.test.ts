import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { GOOD_HEALTH } from '../../../../demo/good-health.ts';
import { CloudSettings } from '../../../../gateway/settings/settings.ts';
import { UNLIMITED } from '../../../../gateway/uplink/allowance.ts';
import { Calls } from '../../../../gateway/uplink/calls.ts';
import { IdleLimit } from '../../../../gateway/uplink/idle-limit.ts';
import { Rejections } from '../../../../gateway/uplink/rejections.ts';
import { Session } from '../../../../gateway/uplink/session.ts';
import { UplinkTally } from '../../../../gateway/uplink/tally.ts';
import { spreadOf } from '../../../../scripts/rigs/statistics.ts';
import { decodeBlocks } from '../../../../shared/codec/block.ts';
import { through, union } from '../../../../shared/ranges.ts';
import { decodeFrame, encodeFrame } from '../../../../shared/wire/frame.ts';
import { UNADDRESSED } from '../../../../shared/wire/messages.ts';
import { VirtualGateway } from '../../../support/virtual-gateway.ts';
import { addOfflineStarts } from '../../../support/virtual-link.ts';

const STEP_MS = 20;

function decodeOrNull(epoch, blocks) {
  try {
    return decodeBlocks(epoch, blocks);
  } catch {
    return null;
  }
}

/** A session on a link of limited rate, in virtual time, answered by a 0.1.0 cloud that keeps only a ledger. */
function connect(gateway, { bytesPerSecond = 1e7, tripMs = 300, backlogRate = null, maxPayloadBytes = 65_535, ...cloud } = {}) {
  const link = { batches: [], losses: [], hellos: 0, sentBytes: 0, ledgers: new Map(), isAnswering: true, ...cloud };
  const tally = new UplinkTally(gateway.monoMs);
  const answers = [];
  let busyUntilMs = 0;
  let lastId = 0;

  function answerTo(message, bytes, atMs) {
    const { type, epoch, id, monoMs } = message;
    const timeCheck = { epoch, id, monoMs, cloudMs: Math.round(atMs + gateway.wallOffsetMs) };
    if (type === 'heartbeat') return { type: 'pong', ...timeCheck, cloned: false };
    if (type === 'hello') {
      link.hellos++;
      const knowsAfter = message.after === null || link.ledgers.has(message.after);
      for (const listed of knowsAfter ? message.epochs : []) link.ledgers.set(listed.id, link.ledgers.get(listed.id) ?? []);
      const ledgers = message.epochs.map(({ id }) => ({ epoch: id, through: through(link.ledgers.get(id) ?? []), ranges: [] }));
      return { type: 'welcome', ...timeCheck, knowsAfter, ledgers: knowsAfter ? ledgers : [] };
    }
    let { range } = message;
    if (type === 'loss') link.losses.push([...range, message.reason]);
    else {
      const { firstSeq, records } = decodeOrNull(epoch, message.blocks) ?? {};
      if (!records) return { type: 'nack', epoch, id, reason: 'malformed' };
      range = [firstSeq, firstSeq + records.length - 1];
      if (link.cannotRead?.(range)) return { type: 'nack', epoch, id, reason: 'no' };
      link.batches.push({
        range,
        bytes,
        atMs,
        ageMs: atMs - records.at(-1).monoMs,
        hasAlarm: records.some(({ kind }) => kind === 'alarm'),
      });
    }
    link.ledgers.set(epoch, union(link.ledgers.get(epoch), [range]));
    return { type: 'ack', epoch, id, through: through(link.ledgers.get(epoch)), waitMs: link.waitMs };
  }

  const session = new Session({
    ...{ outbox: gateway.outbox, clock: gateway.clock, log: gateway.log, monoMs: gateway.monoMs },
    ...{ tally, rejections: new Rejections(), connection: 1, nextId: () => ++lastId, stateKey: () => '', ruleReport() {} },
    backlogBytesPerSecond: () => backlogRate,
    settings: { current: new CloudSettings({ version: 0, maxPayloadBytes, devices: [] }) },
    calls: new Calls(gateway.monoMs),
    ...{
      allowance: UNLIMITED,
      idleLimit: new IdleLimit(gateway.monoMs),
      sendEveryMs: null,
      maxIdleMs: 120_000,
      random: () => 0.5,
    },
    onWelcome() {},
    onCommand: (request) => link.onCommand(request),
    health: () => GOOD_HEALTH,
    publish(frame) {
      link.sentBytes += frame.length;
      busyUntilMs = Math.max(busyUntilMs, gateway.nowMs) + (frame.length / bytesPerSecond) * 1000;
      if (!link.isAnswering) return;
      answers.push({
        atMs: busyUntilMs + tripMs,
        frame: encodeFrame(answerTo(decodeFrame(frame), frame.length, busyUntilMs + tripMs / 2)),
      });
    },
  });

  /** Returns the seconds it took until `isDone`. */
  function run(maxSeconds, { pollsPerSecond = 1, isDone = () => false } = {}) {
    for (let second = 0; second < maxSeconds; second++) {
      gateway.run(1, pollsPerSecond);
      gateway.nowMs -= 1000;
      session.tick();
      for (let ms = 0; ms < 1000; ms += STEP_MS) {
        while (answers[0]?.atMs <= gateway.nowMs) session.receive(answers.shift().frame);
        while (session.pump());
        gateway.nowMs += STEP_MS;
      }
      if (isDone()) return second + 1;
    }
    return maxSeconds;
  }
  const drain = (maxSeconds, options) => run(maxSeconds, { isDone: () => gateway.outbox.catalogue.pending() <= 3, ...options });
  return Object.assign(link, { session, tally, run, drain });
}

// `run` commits a second ahead of the link's clock, so a live reading is sent at an age of -1000.
const liveLatencies = (link, fromSeq) => link.batches.filter(({ range }) => range[0] > fromSeq).map(({ ageMs }) => ageMs + 1000);

test.each([
  [64_000, 6000, 0.9, 1500],
  [2000, 300, 0.85, 3500],
])(
  'at %d B/s the link stays busy, nothing is resent, and live readings overtake the backlog',
  (bytesPerSecond, polls, busy, latencyMs) => {
    const gateway = new VirtualGateway();
    gateway.run(polls / 20, 20);
    const link = connect(gateway, { bytesPerSecond });
    const seconds = link.drain(600);
    expect(seconds).toBeLessThan(600);
    expect(link.sentBytes / seconds / bytesPerSecond).toBeGreaterThan(busy);
    expect(link.tally.health(null).resend_ratio).toBe(0);
    const { median, max } = spreadOf(liveLatencies(link, polls + 3));
    expect(median).toBeLessThan(latencyMs);
    // The worst comes while the link's rate is still being learnt, and varies with the bytes that zlib makes.
    expect(max).toBeLessThan(2 * latencyMs);
    const backlog = link.batches.filter(({ range }) => range[1] < polls - 20).map(({ range }) => range[0]);
    expect(backlog).toEqual(backlog.toSorted((a, b) => a - b));
  },
);

test('an alarm deep in the backlog, of an earlier epoch, goes at once', () => {
  const gateway = new VirtualGateway();
  gateway.run(50, 20);
  gateway.recorder.record('alarm', {});
  gateway.run(1);
  gateway.run(50, 20);
  gateway.crash();
  gateway.start();
  const link = connect(gateway, { bytesPerSecond: 4000 });
  link.run(3);
  expect(link.batches.slice(0, 3).some(({ hasAlarm }) => hasAlarm)).toBe(true);
});

test.each([
  ['backlog_rate', { backlogRate: 5000 }],
  ["the cloud's quota", { waitMs: 5000 }],
])('%s holds back the backlog and not the live readings', (_, options) => {
  const gateway = new VirtualGateway();
  gateway.run(100, 20);
  const link = connect(gateway, options);
  link.run(20);
  const backlogBytes = link.batches.reduce((sum, { range, bytes }) => sum + (range[1] < 1900 ? bytes : 0), 0);
  expect(backlogBytes).toBeLessThan(22 * 5000);
  expect(backlogBytes).toBeGreaterThan(options.backlogRate ? 17 * 5000 : 0);
  expect(liveLatencies(link, 2003).filter((ms) => ms < 500).length).toBeGreaterThan(15);
});

test('a link slower than production never drains, says so, and still brings recent readings', () => {
  const gateway = new VirtualGateway();
  const link = connect(gateway, { bytesPerSecond: 2000 });
  link.run(120, { pollsPerSecond: 10 });
  expect(link.tally.health(null)).toMatchObject({ never_drains: true, drain_seconds: null });
  expect(link.batches.at(-1).ageMs).toBeLessThan(15_000);
});

test('the time to drain is about right', () => {
  const gateway = new VirtualGateway();
  gateway.run(100, 20);
  const link = connect(gateway, { bytesPerSecond: 10_000 });
  link.run(35);
  const { drain_seconds, never_drains } = link.tally.health(null);
  expect(never_drains).toBe(false);
  expect(Math.abs(link.drain(600) - drain_seconds)).toBeLessThan(8);
});

test('a block above the size limit is split, and drains', () => {
  const gateway = new VirtualGateway();
  gateway.run(1, 80);
  const link = connect(gateway, { maxPayloadBytes: 2048 });
  expect(link.drain(30)).toBeLessThan(30);
  expect(Math.max(...link.batches.map(({ bytes }) => bytes))).toBeLessThanOrEqual(2048);
});

test('a sound record that the cloud cannot read is found and kept, alone, until the cloud can', () => {
  const gateway = new VirtualGateway({}, 4);
  gateway.run(10, 50);
  const link = connect(gateway, { cannotRead: ([first, last]) => first <= 123 && last >= 123 });
  link.run(150);
  const { id, lastSeq } = gateway.outbox.current;
  expect(link.ledgers.get(id)).toEqual([
    [1, 122],
    [124, lastSeq],
  ]);
  link.cannotRead = null;
  expect(link.drain(70)).toBeLessThan(70);
  expect(link.losses).toEqual([]);
});

test('a record that neither end can read is quarantined and declared lost, alone', () => {
  const gateway = new VirtualGateway({}, 4);
  gateway.run(1);
  const { id, number, lastSeq: seq } = gateway.outbox.current;
  // As a fault in the encoder would leave it: cut short, under a right checksum.
  const [{ data }] = [...gateway.outbox.history.store.blocksFrom([number, seq])];
  const faulty = Buffer.from(data.subarray(0, -8));
  faulty.writeUInt32LE(crc32(faulty.subarray(0, -4), crc32(id)), faulty.length - 4);
  const position = [number, seq];
  gateway.outbox.history.store.write({
    replacing: [position, position],
    blocks: [{ epoch: number, lastSeq: seq, urgent: null, data: faulty }],
  });
  const link = connect(gateway);
  link.run(1, { pollsPerSecond: 0 });
  link.run(5);
  expect(link.losses).toEqual([[seq, seq, 'unreadable_by_cloud']]);
  expect(gateway.outbox.catalogue.pending()).toBe(0);
  expect(readdirSync(join(gateway.dataDir, 'quarantine'))).toEqual([`${id}-${seq}.block`]);
});

test('a cloud that can read nothing costs no record, and little data', () => {
  const gateway = new VirtualGateway({}, 4);
  gateway.run(10, 200);
  const link = connect(gateway, { cannotRead: () => true });
  link.run(130);
  expect(link.losses).toEqual([]);
  expect(link.sentBytes / 130).toBeLessThan(1000);
  link.cannotRead = null;
  expect(link.drain(120)).toBeLessThan(120);
});

test('without acks it is unacknowledged, sends next to nothing, and at last gives the connection up', () => {
  const gateway = new VirtualGateway();
  const link = connect(gateway);
  link.run(3);
  link.isAnswering = false;
  link.run(10);
  expect([link.session.isAcknowledged, link.session.isDead]).toEqual([false, false]);
  const before = link.sentBytes;
  link.run(40);
  expect(link.sentBytes - before).toBeLessThan(10_000);
  expect(link.session.isDead).toBe(true);
  link.isAnswering = true;
  expect(link.drain(60)).toBeLessThan(60);
  expect(link.tally.health(null).resend_ratio).toBeGreaterThan(0);
});

test('hundreds of epochs are announced to a 0.1.0 cloud in order, and one that knows them is told only the newest', () => {
  const gateway = new VirtualGateway({}, 2);
  addOfflineStarts(gateway, 450);
  const ids = gateway.outbox.catalogue.epochs.map(({ id }) => id);
  const first = connect(gateway);
  first.drain(60);
  expect([...first.ledgers.keys()]).toEqual(ids);
  const second = connect(gateway, { ledgers: first.ledgers });
  second.run(1, { pollsPerSecond: 0 });
  expect([second.hellos, second.session.isAcknowledged]).toEqual([1, true]);
});

test('under a new id, a 0.1.0 cloud is sent nothing that the old id delivered', () => {
  const gateway = new VirtualGateway({}, 2);
  for (const acknowledged of [20, 5]) {
    gateway.run(20);
    gateway.outbox.setAcked(gateway.outbox.current, acknowledged);
    gateway.recorder.close();
    if (acknowledged === 5) gateway.id = 'renamed';
    gateway.start();
  }
  const link = connect(gateway);
  link.run(3, { pollsPerSecond: 0 });
  expect([...link.ledgers.keys()].map(Number)).toEqual([1, 2, 3]);
  expect(link.losses).toEqual([20, 5].map((last) => [1, last, 'sent_under_earlier_id']));
  expect(link.batches.map(({ range }) => range)).toContainEqual([6, 20]);
  expect(gateway.outbox.catalogue.pending()).toBe(0);
});

test("a command for another connection is ignored, and a 0.1.0 cloud's, which names none, is taken", () => {
  const taken = [];
  const { session } = connect(new VirtualGateway(), { onCommand: ({ id }) => taken.push(id) });
  for (const connection of [1, 2, undefined]) {
    const request = { id: `for-${connection}`, device: 'pump', name: 'stop', expiresAtMs: 1, timeoutMs: 1000, maxRetry: 0 };
    session.receive(encodeFrame({ type: 'command', ...UNADDRESSED, request, connection }));
  }
  expect(taken).toEqual(['for-1', 'for-undefined']);
});
