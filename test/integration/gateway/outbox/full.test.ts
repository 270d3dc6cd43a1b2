import { statSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { storePath } from '../../../../gateway/outbox/files.ts';
import { upTo, VirtualGateway } from '../../../support/virtual-gateway.ts';

const QUOTA = { maxBytes: 2 ** 20 };
const WIDTH = 600;
const sizeOf = ({ dataDir }) => statSync(storePath(dataDir)).size + statSync(`${storePath(dataDir)}-wal`).size;
const refusedIn = (gateway, reason) =>
  gateway
    .contents()
    .events('refused')
    .reduce((sum, event) => sum + (event.reason === reason ? event.polls : 0), 0);

describe('at max_size', () => {
  test('stop keeps all it accepted, counts what it refuses across a crash, still takes alarms, and recovers with acks', () => {
    const gateway = new VirtualGateway(QUOTA, WIDTH);
    gateway.run(300);
    const kept = gateway.contents().polls;
    expect(kept).toEqual(upTo(300 - gateway.recorder.refusedPolls));
    expect(gateway.recorder.noRoom.reason).toBe('quota_full');
    gateway.crash();
    gateway.start();
    gateway.run(10);
    for (let n = 0; n < 60; n++) {
      gateway.recorder.record('alarm', { noise: Array.from({ length: 50 }, gateway.random) });
      expect(gateway.recorder.commit()).toBe(true);
    }
    expect(sizeOf(gateway)).toBeLessThanOrEqual(QUOTA.maxBytes);
    expect(gateway.contents().polls).toEqual(kept);
    expect(gateway.contents().events('alarm')).toHaveLength(60);

    gateway.acknowledgeAll();
    gateway.run(2);
    expect(gateway.recorder.noRoom).toBeNull();
    expect(gateway.contents().polls.slice(-2)).toEqual([311, 312]);
    expect(refusedIn(gateway, 'quota_full')).toBe(310 - kept.length);
  });

  test('drop_oldest keeps the newest, and says which range went and why', () => {
    const gateway = new VirtualGateway({ ...QUOTA, whenFull: 'drop_oldest' }, WIDTH);
    gateway.run(400);
    gateway.crash();
    gateway.start();
    const { polls, losses } = gateway.contents();
    expect(polls).toEqual(upTo(400, polls[0]));
    expect(polls.length).toBeGreaterThan(100);
    expect(losses).toEqual([[1, polls[0] - 1, 'dropped_oldest']]);
    expect(sizeOf(gateway)).toBeLessThanOrEqual(QUOTA.maxBytes);
  });

  test('thin reaches much further than stop, and counts every poll it leaves out', () => {
    const gateway = new VirtualGateway({ ...QUOTA, whenFull: 'thin' }, WIDTH);
    gateway.run(330);
    expect(gateway.recorder.fill.keep_one_in).toBeGreaterThan(2);
    expect(gateway.recorder.noRoom).toBeNull();
    gateway.recorder.close();
    gateway.start();
    const { polls } = gateway.contents();
    expect(polls.at(-1)).toBeGreaterThan(300);
    expect(polls.length + refusedIn(gateway, 'thinned')).toBe(330);
  });

  test('the hours left are about right', () => {
    const gateway = new VirtualGateway({ maxBytes: 2 ** 21 }, WIDTH);
    gateway.run(50);
    const promisedSeconds = gateway.recorder.fill.hours_left * 3600;
    let seconds = 0;
    for (; !gateway.recorder.noRoom; seconds++) gateway.run(1);
    expect(seconds / promisedSeconds).toBeGreaterThan(0.85);
    expect(seconds / promisedSeconds).toBeLessThan(1.4);
  });

  test("another program's long read can neither break the quota nor make drop_oldest drop", () => {
    const gateway = new VirtualGateway({ ...QUOTA, whenFull: 'drop_oldest' }, WIDTH);
    gateway.run(5);
    const reader = new Sqlite(storePath(gateway.dataDir), { readonly: true });
    reader.exec('begin; select count(*) from blocks');
    gateway.run(150);
    expect(gateway.recorder.noRoom).not.toBeNull();
    expect(gateway.contents().losses).toEqual([]);
    reader.close();
    gateway.run(2);
    expect(gateway.recorder.noRoom).toBeNull();
    expect(sizeOf(gateway)).toBeLessThanOrEqual(QUOTA.maxBytes);
  });

  test('a lowered max_size gives space back once the backlog is acknowledged', () => {
    const gateway = new VirtualGateway({}, WIDTH);
    gateway.run(30, 30);
    gateway.recorder.configure({ ...gateway.config, ...QUOTA });
    gateway.run(1);
    expect(gateway.contents().polls).toHaveLength(900);
    gateway.acknowledgeAll();
    gateway.run(1);
    expect(gateway.recorder.noRoom).toBeNull();
    // Step by step: all at once would stall the buses.
    expect(gateway.contents().polls.length).toBeGreaterThan(800);
    gateway.run(80);
    expect(sizeOf(gateway)).toBeLessThanOrEqual(QUOTA.maxBytes);
  });
});

test('a disk that another program filled is a reason of its own, and space that returns is used', () => {
  const gateway = new VirtualGateway({}, WIDTH);
  gateway.run(5);
  gateway.freeBytes = 0;
  gateway.run(200);
  expect(gateway.recorder.noRoom.reason).toBe('disk_full');
  gateway.freeBytes = 2 ** 30;
  gateway.run(2);
  expect(gateway.contents().polls.length + refusedIn(gateway, 'disk_full')).toBe(207);
});

test('records stay for keep_acked after their ack, however old they are and whatever the clock does', () => {
  const gateway = new VirtualGateway({ keepAckedMs: 100_000 }, 2);
  gateway.run(200);
  gateway.acknowledgeAll();
  gateway.wallOffsetMs += 1e10;
  gateway.run(95);
  expect(gateway.contents().polls).toEqual(upTo(295));
  gateway.run(15);
  expect(gateway.contents().polls).toEqual(upTo(310, 201));
  expect(gateway.contents().losses).toEqual([[1, 200, 'beyond_keep_acked']]);
});

test('while another process holds the write lock, readings wait in memory, with one error and no storm', () => {
  const gateway = new VirtualGateway({}, 2);
  const other = new Sqlite(storePath(gateway.dataDir));
  other.exec('begin immediate');
  gateway.run(60);
  expect(gateway.outbox.current.lastSeq).toBe(0);
  expect(gateway.logged).toEqual([expect.stringContaining('database is locked')]);
  other.close();
  gateway.run(10);
  expect(gateway.contents().polls).toEqual(upTo(70));
});

test('polls refused before a power cut are listed at their own time, whatever the next boot thinks the time is', () => {
  const gateway = new VirtualGateway(QUOTA, WIDTH);
  gateway.clock.confirmedByNtp();
  gateway.run(300);
  const lastRefusalMs = gateway.nowMs + gateway.wallOffsetMs;
  gateway.crash();
  Object.assign(gateway, { bootId: 'next', nowMs: 5000 });
  gateway.start();
  const [event] = gateway.outbox.history.fetch(gateway.outbox.current, [1, 1], 1).records;
  expect(event).toMatchObject({
    kind: 'refused',
    synced: true,
    wallMs: lastRefusalMs,
    body: expect.stringContaining('"lastAgoMs":0'),
  });
});
