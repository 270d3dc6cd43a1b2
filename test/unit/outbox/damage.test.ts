import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { cataloguePath, storePath } from '../../../gateway/outbox/files.ts';
import { PAGE_BYTES } from '../../../gateway/outbox/store.ts';
import { verify } from '../../../gateway/outbox/verify.ts';
import { UsageError } from '../../../shared/errors.ts';
import { upTo, VirtualGateway } from '../../support/virtual-gateway.ts';

/** A stopped gateway with 300 polls in as many blocks, all in the database file. */
function stoppedGateway(how = 'close') {
  const gateway = new VirtualGateway();
  gateway.run(300);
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

test('a block with a flipped bit is lost alone', () => {
  const { gateway, withSql } = stoppedGateway();
  withSql((db) => {
    const { data } = db.prepare('select data from blocks where key = (1 << 38 | 100)').get();
    data[50] ^= 1;
    db.prepare('update blocks set data = ? where key = (1 << 38 | 100)').run(data);
  });
  const { polls, losses } = restartAndMeasure(gateway);
  expect(losses).toEqual([[100, 100, 'corrupt_block']]);
  expect(polls).toHaveLength(301);
  expect(verify(gateway.outbox.history)).toMatchObject({ ok: false, missing: [{ first_seq: 100, last_seq: 100 }] });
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
