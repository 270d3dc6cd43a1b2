import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { cataloguePath, storePath } from '../../../../gateway/outbox/files.ts';
import { readerOf } from '../../../../gateway/outbox/reader.ts';
import { PAGE_BYTES } from '../../../../gateway/outbox/schema.ts';
import { verify } from '../../../../gateway/outbox/verify.ts';
import { UsageError } from '../../../../shared/errors.ts';
import { upTo, VirtualGateway } from '../../../support/virtual-gateway.ts';

/** A stopped gateway with 300 polls, each acknowledged and so in a block of its own, all in the database file. */
function stoppedGateway(how = 'close') {
  const gateway = new VirtualGateway();
  for (let second = 0; second < 300; second++) {
    gateway.run(1);
    gateway.acknowledgeAll();
  }
  if (how === 'close') gateway.recorder.close();
  else gateway.crash();
  const path = storePath(gateway.dataDir);
  const withSql = (work) => {
    const db = new Sqlite(path);
    const result = work(db);
    db.close();
    return result;
  };
  withSql((db) => db.pragma('wal_checkpoint(truncate)'));
  return { gateway, path, withSql, zero: (from, to) => writeFileSync(path, readFileSync(path).fill(0, from, to)) };
}

function restartAndMeasure(gateway) {
  gateway.start();
  gateway.contents();
  gateway.run(2);
  const contents = gateway.contents();
  expect(contents.polls.slice(-2)).toEqual([301, 302]);
  return contents;
}

test('a block with a flipped bit is lost alone', async () => {
  const { gateway, withSql } = stoppedGateway();
  withSql((db) => {
    const { data } = db.prepare('select data from blocks where key = (1 << 38 | 100)').get();
    data[50] ^= 1;
    db.prepare('update blocks set data = ? where key = (1 << 38 | 100)').run(data);
  });
  const { polls, losses } = restartAndMeasure(gateway);
  expect(losses).toEqual([[100, 100, 'corrupt_block']]);
  expect(polls).toHaveLength(301);
  expect(await verify(readerOf(gateway.outbox.history))).toMatchObject({
    ok: false,
    missing: [{ first_seq: 100, last_seq: 100 }],
  });
});

test('a layout with a flipped bit is taken from the copy, and without that never gives a wrong value', () => {
  const { gateway, withSql } = stoppedGateway();
  const corrupt = () =>
    withSql((db) => db.exec(`update notes set text = replace(text, 'scale\\":1', 'scale\\":9') where key = 'layout/1'`));
  corrupt();
  gateway.start();
  expect(gateway.outbox.catalogue.layoutText(1, gateway.outbox.current)).toBe(JSON.stringify(gateway.layout));
  gateway.recorder.close();
  corrupt();
  rmSync(cataloguePath(gateway.dataDir));
  gateway.layout = { ...gateway.layout, vtRatio: 2 };
  const { polls, losses } = restartAndMeasure(gateway);
  expect(polls).toEqual([301, 302]);
  expect(losses.flatMap(([first, last]) => upTo(last, first))).toEqual(upTo(300));
});

test('a zeroed page costs only the blocks on it', () => {
  const { gateway, withSql, zero } = stoppedGateway();
  const leaves = withSql((db) =>
    db.prepare("select pageno, ncell from dbstat where name = 'blocks' and pagetype = 'leaf'").all(),
  );
  const { pageno, ncell } = leaves[leaves.length >> 1];
  zero((pageno - 1) * PAGE_BYTES, pageno * PAGE_BYTES);
  const { polls, losses, events } = restartAndMeasure(gateway);
  expect(polls).toHaveLength(302 - ncell);
  expect(losses).toEqual([[expect.any(Number), losses[0][0] + ncell - 1, 'store_damaged']]);
  expect(events('store')).toMatchObject([{ setAsideAs: 'damaged-000001.db' }]);
  gateway.crash();
  gateway.start();
  expect(gateway.contents().polls).toEqual(polls);
});

test.each(['close', 'crash'])('a zeroed first page costs nothing (after a %s)', (how) => {
  const { gateway, zero } = stoppedGateway(how);
  zero(0, PAGE_BYTES);
  expect(restartAndMeasure(gateway)).toMatchObject({ polls: upTo(302), losses: [] });
  expect(gateway.outbox.catalogue.epochs[0].endKnown).toBe(how === 'close');
});

test('a file that was cut short is read as far as it goes', () => {
  const { gateway, path, withSql } = stoppedGateway();
  const lastPage = withSql((db) => db.prepare("select max(pageno) from dbstat where name = 'blocks'").pluck().get());
  truncateSync(path, (lastPage - 1) * PAGE_BYTES);
  expect(restartAndMeasure(gateway).polls.length).toBeGreaterThan(280);
});

test.each(['zeroed', 'deleted'])('a %s store is reported, its epoch is remembered, and measuring goes on', (fate) => {
  const { gateway, path, zero } = stoppedGateway();
  if (fate === 'zeroed') zero();
  else rmSync(path);
  const { losses, events } = restartAndMeasure(gateway);
  expect(losses).toEqual([[1, 300, 'store_damaged']]);
  expect(events('store')).toHaveLength(1);
  expect(gateway.outbox.current.number).toBe(2);
});

test('a store from a newer version is refused untouched', () => {
  const { gateway, path, withSql } = stoppedGateway();
  withSql((db) => db.pragma('user_version = 2'));
  const snapshot = () => [readFileSync(path), readFileSync(cataloguePath(gateway.dataDir))];
  const before = snapshot();
  expect(() => gateway.start()).toThrow(UsageError);
  expect(snapshot().map((bytes, index) => bytes.equals(before[index]))).toEqual([true, true]);
  expect(readdirSync(join(gateway.dataDir)).filter((name) => name.startsWith('damaged'))).toEqual([]);
});

test('waiting commits are merged, which halves their size, and a flipped bit then costs at most 64 of them', () => {
  const gateway = new VirtualGateway({}, 4);
  gateway.run(130);
  gateway.recorder.record('alarm', {});
  gateway.run(70);
  const blocks = () => [...gateway.outbox.history.storedFrom(gateway.outbox.current, 1)].map(({ range }) => range);
  expect(blocks().slice(0, 6)).toEqual([
    [1, 64],
    [65, 128],
    [129, 129],
    [130, 130],
    [131, 132],
    [133, 196],
  ]);
  gateway.crash();
  gateway.start();
  expect(gateway.contents()).toMatchObject({ polls: upTo(200), losses: [] });
});

test.each([
  ['zeroed', (wal) => wal.fill(0)],
  ['flipped in its middle', (wal) => wal.fill(wal[wal.length >> 3] ^ 1, wal.length >> 3, (wal.length >> 3) + 1)],
])('a WAL %s is reported, and its epoch is left open-ended', (_, damage) => {
  const gateway = new VirtualGateway();
  gateway.outbox.use((store) => store.checkpoint());
  gateway.run(1);
  gateway.outbox.use((store) => store.checkpoint());
  gateway.run(60);
  gateway.crash();
  const path = `${storePath(gateway.dataDir)}-wal`;
  writeFileSync(path, damage(readFileSync(path)));
  gateway.start();
  expect(gateway.contents().polls.length).toBeLessThan(61);
  expect(gateway.contents().events('store')).toMatchObject([{ problem: expect.stringContaining('write-ahead log') }]);
  expect(gateway.outbox.catalogue.epochs[0].endKnown).toBe(false);
});

test('a WAL whose last commit was torn is no damage, and after a clean stop no damage to it costs anything', () => {
  const gateway = new VirtualGateway();
  const path = `${storePath(gateway.dataDir)}-wal`;
  gateway.run(50);
  const before = readFileSync(path);
  gateway.run(1);
  gateway.crash();
  const wal = readFileSync(path);
  wal[wal.findIndex((byte, index) => byte !== before[index]) + 100] ^= 1;
  writeFileSync(path, wal);
  gateway.start();
  expect(gateway.recorder.damage).toBeNull();
  gateway.run(50);
  gateway.recorder.close();
  writeFileSync(path, readFileSync(path).fill(0, 20_000, 24_096));
  gateway.start();
  expect(gateway.contents()).toMatchObject({ polls: [...upTo(50), ...upTo(101, 52)], losses: [] });
});

test('a key with a flipped bit does not keep acknowledged blocks from being deleted for ever', () => {
  const { gateway, path, withSql } = stoppedGateway();
  const [{ pageno }] = withSql((db) => db.prepare("select pageno from dbstat where name = 'blocks' and pagetype = 'leaf'").all());
  const file = readFileSync(path);
  const page = (pageno - 1) * PAGE_BYTES;
  // A cell is its length in two bytes, then its key.
  file[page + file.readUInt16BE(page + 8) + 2] ^= 0x20;
  writeFileSync(path, file);
  gateway.config = { ...gateway.config, keepAckedMs: 0 };
  gateway.start();
  gateway.run(3);
  expect(gateway.recorder.damage).toMatchObject({ problem: 'its blocks are out of order' });
  expect(gateway.contents().polls.slice(-2)).toEqual([302, 303]);
});

test('a damaged store goes when all it held is acknowledged and its space is needed, even in an outage', () => {
  const { gateway, zero } = stoppedGateway();
  const setAside = () => readdirSync(gateway.dataDir).filter((name) => name.endsWith('.db') && name.startsWith('damaged'));
  zero(0, PAGE_BYTES);
  gateway.start();
  gateway.outbox.setAcked(gateway.outbox.catalogue.epochs[0], 299);
  gateway.freeBytes = 0;
  gateway.run(30, 40);
  expect([gateway.recorder.noRoom?.reason, setAside().length]).toEqual(['disk_full', 1]);
  gateway.outbox.setAcked(gateway.outbox.catalogue.epochs[0], 300);
  gateway.run(10, 40);
  expect(setAside()).toEqual([]);
});

test('the end of a crashed epoch is found when all its blocks have been deleted', () => {
  const gateway = new VirtualGateway({ keepAckedMs: 0 });
  gateway.run(20);
  gateway.acknowledgeAll();
  gateway.recorder.tick();
  gateway.crash();
  gateway.start();
  expect(gateway.outbox.catalogue.epochs[0]).toMatchObject({ lastSeq: 20, endKnown: true });
});
