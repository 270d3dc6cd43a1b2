import { closeSync, openSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { postgresTool, queryOnce, startPostgres, unprivileged } from '../../../scripts/rigs/postgres.ts';
import { hasTools, isRoot, mustRun, until } from '../../../scripts/rigs/processes.ts';
import { layoutOf, reading } from '../../../scripts/rigs/scripted-gateway.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { suiteScope, testScope } from '../../support/scope.ts';

describe.skipIf(!hasTools(postgresTool('postgres')))('/readyz and its gauge', () => {
  const scope = suiteScope();
  let postgres: unknown;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
  });

  const says = (cloud, status) =>
    until(`/readyz says ${status}`, async () => {
      const answer = await fetch(`${cloud.httpUrl}/readyz`);
      return answer.status === status && (await cloud.metric('holdfast_database_writable')) === Number(status === 200);
    });
  const send = (gateway) =>
    gateway.send([reading(1, Date.now(), [1])], { firstSeq: 1, layouts: [layoutOf('a.m', [{ name: 'V' }])] });

  test('follow a server that turns read-only and back, with no gateway connected', async () => {
    const cloud = await startTestCloud(testScope(), { databaseUrl: await postgres.createDatabase() });
    await says(cloud, 200);
    for (const [state, status] of Object.entries({ on: 503, off: 200 })) {
      await queryOnce(postgres.url, `alter system set default_transaction_read_only = ${state}`);
      await queryOnce(postgres.url, 'select pg_reload_conf()');
      await says(cloud, status);
      expect((await cloud.api('gateways')).status).toBe(200);
    }
    expect(cloud.logged.join('')).toMatch(/Not ready.*read-only.*takes writes again/s);
  });

  test.skipIf(!isRoot())('follow a disk that fills and is cleared, with no gateway connected', async () => {
    const disk = scope.folder();
    await mustRun('mount', ['-t', 'tmpfs', '-o', 'size=24m', 'tmpfs', disk]);
    scope.defer(() => mustRun('umount', ['--lazy', disk]));
    await unprivileged(disk);
    await queryOnce(postgres.url, `create tablespace small location '${disk}'`);
    const cloud = await startTestCloud(testScope(), { databaseUrl: await postgres.createDatabase('tablespace small') });
    await says(cloud, 200);
    const filler = openSync(join(disk, 'filler'), 'w');
    expect(() => {
      for (;;) writeSync(filler, Buffer.alloc(2 ** 20));
    }).toThrow('ENOSPC');
    closeSync(filler);
    await says(cloud, 503);
    rmSync(join(disk, 'filler'));
    await says(cloud, 200);
    expect(await send(await cloud.gateway('a'))).toMatchObject({ through: 1 });
  });

  test('follow a quota that only a batch runs into', async () => {
    const cloud = await startTestCloud(testScope(), { databaseUrl: await postgres.createDatabase() });
    const gateway = await cloud.gateway('a');
    await cloud.db.transaction((tx) =>
      tx.script(`create function quota() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
        create trigger quota before insert on holdfast.polls for each row execute function quota()`),
    );
    void send(gateway);
    await says(cloud, 503);
    await cloud.db.query('drop function quota cascade');
    await send(gateway);
    await says(cloud, 200);
  });

  test('are not misled by a limit on temporary files', async () => {
    const options = { databaseUrl: await postgres.createDatabase(), settings: { temp_file_limit: '0' } };
    expect((await fetch(`${(await startTestCloud(testScope(), options)).httpUrl}/readyz`)).status).toBe(200);
  });
});
