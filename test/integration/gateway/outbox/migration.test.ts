// No release has needed a step yet, so these tests add their own to the real list.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { afterEach, expect, test } from 'vitest';
import { setAsidePaths, storePath } from '../../../../gateway/outbox/files.ts';
import { openForReading } from '../../../../gateway/outbox/inspect.ts';
import { readerOf } from '../../../../gateway/outbox/reader.ts';
import { MIGRATIONS, PAGE_BYTES } from '../../../../gateway/outbox/schema.ts';
import { Store } from '../../../../gateway/outbox/store.ts';
import { verify } from '../../../../gateway/outbox/verify.ts';
import { UsageError } from '../../../../shared/errors.ts';
import { upTo, VirtualGateway } from '../../../support/virtual-gateway.ts';

const STEPS = [
  (db) => db.exec('create table second (n); insert into second select length(data) from blocks'),
  (db) => db.exec('create table third as select zeroblob(3000) from second limit 1'),
];
afterEach(() => void MIGRATIONS.splice(0));

/** Stopped by a power cut, with 20 polls and some saved state in format 1. */
function olderGateway() {
  const gateway = new VirtualGateway();
  gateway.recorder.saveState('kept', 7);
  gateway.run(20);
  gateway.crash();
  const path = storePath(gateway.dataDir);
  const schema = () => {
    const db = new Sqlite(path, { readonly: true });
    const added = db.prepare("select name from sqlite_schema where name in ('second', 'third')").pluck().all();
    const format = db.pragma('user_version', { simple: true });
    db.close();
    return [format, ...added].join();
  };
  function expectNothingLost() {
    gateway.run(2);
    expect(gateway.contents()).toMatchObject({ polls: upTo(gateway.polls), losses: [] });
    expect([gateway.recorder.loadState('kept').get('kept'), setAsidePaths(gateway.dataDir)]).toEqual([7, []]);
  }
  return { gateway, path, schema, expectNothingLost };
}

test('an older store takes each step once, and a new one takes them all', () => {
  const { gateway, schema, expectNothingLost } = olderGateway();
  for (const [index, expected] of ['2,second', '3,second,third'].entries()) {
    MIGRATIONS.push(STEPS[index]);
    gateway.start();
    expectNothingLost();
    gateway.recorder.close();
    expect(schema()).toBe(expected);
  }
  expect(olderGateway().schema()).toBe('3,second,third');
});

test('a power cut in the middle of a migration leaves a whole format, and the next start finishes', () => {
  const { gateway, path, schema, expectNothingLost } = olderGateway();
  new Sqlite(path).exec('pragma wal_checkpoint(truncate)').close();
  const database = readFileSync(path);
  MIGRATIONS.push(...STEPS);
  const store = new Store(path, 'write');
  const wal = readFileSync(`${path}-wal`);
  store.close();
  const found = new Set();
  for (let cutAt = 0; cutAt < wal.length + 300; cutAt += 300) {
    rmSync(`${path}-shm`, { force: true });
    rmSync(`${gateway.dataDir}/epochs.jsonl`, { force: true });
    writeFileSync(path, database);
    writeFileSync(`${path}-wal`, wal.subarray(0, cutAt));
    found.add(schema());
    gateway.polls = 20;
    gateway.start();
    expectNothingLost();
    gateway.recorder.close();
    expect(schema()).toBe('3,second,third');
  }
  expect([...found]).toEqual(['1', '2,second', '3,second,third']);
});

test('a step that fails is undone and retried, and the store is not taken for damaged', () => {
  const { gateway, schema, expectNothingLost } = olderGateway();
  MIGRATIONS.push(STEPS[0], (db) =>
    db.exec('create table third (n not null); delete from blocks; insert into third values (null)'),
  );
  gateway.start();
  gateway.run(3);
  expect([gateway.recorder.failure, schema()]).toEqual([expect.stringContaining('migrated from format 2'), '2,second']);
  MIGRATIONS[1] = STEPS[1];
  gateway.run(10);
  expectNothingLost();
  expect(schema()).toBe('3,second,third');
});

test('read-only commands read an older store as it is', async () => {
  const { gateway, schema } = olderGateway();
  MIGRATIONS.push(...STEPS);
  const reader = readerOf(openForReading(gateway.dataDir));
  expect(await verify(reader)).toMatchObject({ ok: true, records: 20 });
  reader.close();
  expect(schema()).toBe('1');
});

test.each([
  [0, ''],
  [2, ''],
  [0, 'vacuum;'],
  [2, 'vacuum;'],
])('a store that lost its first page after %i steps is salvaged whole %s', (steps, vacuum) => {
  MIGRATIONS.push(...STEPS.slice(0, steps));
  const { gateway, path } = olderGateway();
  new Sqlite(path).exec(`${vacuum} pragma wal_checkpoint(truncate)`).close();
  writeFileSync(path, readFileSync(path).fill(0, 0, PAGE_BYTES));
  MIGRATIONS.push(...STEPS.slice(steps));
  gateway.start();
  expect(gateway.recorder.loadState('kept').get('kept')).toBe(7);
  expect([gateway.contents(), setAsidePaths(gateway.dataDir)]).toMatchObject([{ polls: upTo(20), losses: [] }, { length: 1 }]);
});

test('a newer store is refused untouched, with its format still in the WAL and a schema that this SQLite cannot read', () => {
  const { gateway, path } = olderGateway();
  MIGRATIONS.push((db) =>
    db
      .unsafeMode()
      .exec(
        "create table second (n); pragma writable_schema = on; update sqlite_schema set sql = sql || ' newer' where name = 'second'",
      ),
  );
  gateway.start();
  gateway.crash();
  MIGRATIONS.pop();
  const files = () => [path, `${path}-wal`].map((name) => readFileSync(name, 'base64'));
  const before = files();
  const refusal = new UsageError(`${path} was written by a newer Holdfast (format 2). It is untouched: upgrade Holdfast again.`);
  expect(() => gateway.start()).toThrow(refusal);
  expect(() => openForReading(gateway.dataDir)).toThrow(refusal);
  expect([files(), setAsidePaths(gateway.dataDir)]).toEqual([before, []]);
});
