import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { identityOf } from '../../demo/gateway-process.ts';
import { postgresTool, queryOnce, startPostgres } from '../../scripts/rigs/postgres.ts';
import { HOLDFAST_CLOUD, hasTools, mustRun, run } from '../../scripts/rigs/processes.ts';
import { CloudRig, GatewayRig } from '../../scripts/rigs/site.ts';
import { packagePath } from '../../shared/package.ts';
import { testScope } from '../support/scope.ts';

const FIXTURES = packagePath('test/fixtures');

/** Rows as sorted text, in the columns that the fixture has. A later version may add more. */
const comparable = (rows, [like = {}]) =>
  rows.map((row) => JSON.stringify(Object.keys(like).map((column) => row[column]))).sort();

describe.skipIf(!hasTools(postgresTool('pg_restore')))('the stores of a released version', () => {
  test.each(readdirSync(FIXTURES))('%s open whole, and its backlog arrives', async (version) => {
    const scope = testScope();
    const file = (name) => join(FIXTURES, version, name);
    const expected = JSON.parse(gunzipSync(readFileSync(file('expected.json.gz'))));
    const postgres = await startPostgres(scope);
    await mustRun(postgresTool('pg_restore'), ['--no-owner', '--dbname', postgres.url, file('database.dump')]);
    const cloud = await CloudRig.start(scope, { DATABASE_URL: postgres.url });
    for (const [view, rows] of Object.entries(expected.views)) {
      expect(comparable(await queryOnce(postgres.url, `select * from ${view}`), rows), view).toEqual(comparable(rows, rows));
    }

    const { token } = JSON.parse((await cloud.cli('gateway', 'rotate', 'site', '--json')).stdout);
    // The same devices and rules, on a port where nothing answers.
    const config = { ...expected.config, buses: { lan: { tcp: '127.0.0.1:1' } } };
    const gateway = new GatewayRig(scope, { cloud: { port: cloud.mqttPort, token }, config });
    mkdirSync(gateway.dataDir);
    await mustRun('tar', ['-xzf', file('outbox.tar.gz'), '--no-same-owner', '-C', gateway.dataDir]);
    const exported = (await gateway.cli('outbox', 'export', '--json')).stdout.trim().split('\n').map(JSON.parse);
    expect(comparable(exported, expected.readings)).toEqual(comparable(expected.readings, expected.readings));
    expect((await gateway.cli('outbox', 'verify')).status).toBe(0);

    const status = await (await gateway.start()).drained();
    expect(status).toMatchObject({ active_alarms: 1, devices: [{}, { ct_ratio: 40, ratio_source: 'cloud' }, {}] });
    const arrived = await queryOnce(
      postgres.url,
      'select epoch, seq, digest from records where epoch <> $1 union all select epoch, seq, digest from parked',
      [status.epoch],
    );
    expect(expected.records.length).toBeGreaterThan(expected.views.records.length + 200);
    expect(arrived.map(identityOf).sort()).toEqual(expected.records.map(identityOf).sort());
    expect(await queryOnce(postgres.url, 'select from losses union all select from conflicts')).toEqual([]);
  });

  test.each(readdirSync(FIXTURES))(
    'the database of %s is upgraded only when asked, and a newer one is refused',
    async (version) => {
      const { url } = await startPostgres(testScope(), { fsync: 'off' });
      await mustRun(postgresTool('pg_restore'), ['--no-owner', '--dbname', url, join(FIXTURES, version, 'database.dump')]);
      const cli = (...args) => run(HOLDFAST_CLOUD, args, { env: { DATABASE_URL: url } });
      // Newer versions of pg_dump put a random key on these lines.
      const dump = async () => (await mustRun(postgresTool('pg_dump'), [url])).replace(/^\\(un)?restrict .*/gm, '');

      const before = await dump();
      for (const args of [
        ['gateway', 'list'],
        ['token', 'add', 'maria'],
        ['parked', 'replay'],
      ])
        expect(await cli(...args)).toMatchObject({
          status: 2,
          stdout: '',
          stderr: expect.stringContaining('holdfast-cloud migrate'),
        });
      expect((await dump()) === before, 'nothing was changed').toBe(true);

      expect(JSON.parse((await cli('migrate', '--json')).stdout).applied.length).toBeGreaterThan(0);
      expect(await cli('migrate')).toMatchObject({ status: 0, stdout: 'The database is up to date.\n' });
      expect(await cli('gateway', 'list')).toMatchObject({ status: 0, stdout: expect.stringContaining('site') });

      await queryOnce(url, "insert into holdfast.migrations (name) values ('999-future.sql')");
      for (const args of [['gateway', 'list'], ['migrate'], ['serve', '--mqtt-port', '0', '--http-port', '0']])
        expect(await cli(...args)).toMatchObject({ status: 2, stderr: expect.stringMatching(/newer Holdfast.*999-future/) });
    },
  );
});
