import { beforeAll, describe, expect, test } from 'vitest';
import { connectPostgres } from '../../cloud/platform/db/postgres.ts';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools } from '../../scripts/rigs/processes.ts';
import { startTestCloud } from '../support/cloud.ts';
import { suiteScope, testScope } from '../support/scope.ts';

describe.skipIf(!hasTools(postgresTool('postgres')))('on PostgreSQL', () => {
  const scope = suiteScope();
  let cloud: unknown;
  let url: string;
  beforeAll(async () => {
    url = (await startPostgres(scope, { synchronous_commit: 'off' })).url;
    cloud = await startTestCloud(scope, { databaseUrl: url });
  });

  test('a transaction is durable whatever the default, and one that failed never passes for committed', async () => {
    const db = connectPostgres(url, { connections: 1, statementTimeoutMs: 2000 });
    testScope().defer(() => db.close());
    expect(await db.transaction((tx) => tx.query('show synchronous_commit'))).toEqual([{ synchronous_commit: 'on' }]);
    await expect(db.transaction((tx) => tx.query('select 1 / 0').catch(() => {}))).rejects.toThrow('rolled back');
    await expect(db.transaction((tx) => tx.query('select pg_sleep(9)'))).rejects.toThrow('timeout');
    await db.query('create table after_timeout (n int)');
    expect(await cloud.db.query('select * from after_timeout')).toEqual([]);
  });
});
