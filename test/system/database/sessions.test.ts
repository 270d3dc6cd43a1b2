// Session settings, privileges and poolers, as administrators really have them.
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { migrate } from '../../../cloud/platform/db/migrate.ts';
import { connectPostgres } from '../../../cloud/platform/db/postgres.ts';
import { startPgBouncer } from '../../../scripts/rigs/pgbouncer.ts';
import { asOptions, postgresTool, queryOnce, startPostgres, UNUSUAL_SETTINGS } from '../../../scripts/rigs/postgres.ts';
import { HOLDFAST_CLOUD, hasTools, run, until } from '../../../scripts/rigs/processes.ts';
import { layoutOf, reading, ScriptedGateway } from '../../../scripts/rigs/scripted-gateway.ts';
import { CloudRig } from '../../../scripts/rigs/site.ts';
import { suiteScope, testScope } from '../../support/scope.ts';

describe.skipIf(!hasTools(postgresTool('postgres'), 'pgbouncer'))('on PostgreSQL', () => {
  const scope = suiteScope();
  let postgres: unknown;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
  });
  afterEach(() => vi.unstubAllEnvs());

  function connect(url, options = {}) {
    const db = connectPostgres(url, options);
    testScope().defer(() => db.close());
    return db;
  }
  const nameOf = (url) => new URL(url).pathname.slice(1);
  const alter = (what) =>
    queryOnce(
      postgres.url,
      Object.entries(UNUSUAL_SETTINGS)
        .map(([name, value]) => `alter ${what} set ${name} = '${value}'`)
        .join(';'),
    );
  const fromClient = asOptions({ ...UNUSUAL_SETTINGS, default_transaction_read_only: 'on' });
  const places = {
    'the database': (url) => alter(`database ${nameOf(url)}`).then(() => url),
    'the role': (url) => alter(`role holdfast in database ${nameOf(url)}`).then(() => url),
    PGOPTIONS: (url) => vi.stubEnv('PGOPTIONS', fromClient) && url,
    'the URL': (url) => `${url}?options=${encodeURIComponent(fromClient)}&statement_timeout=1&query_timeout=1&binary=true`,
  };

  test.each(Object.keys(places))('settings in %s change nothing', async (place) => {
    const names = [...Object.keys(UNUSUAL_SETTINGS), 'default_transaction_read_only'];
    const settingsOf = (db) => db.query('select name, current_setting(name) from unnest($1::text[]) as name', [names]);
    const usual = await settingsOf(connect(postgres.url));
    const db = connect(await places[place](await postgres.createDatabase()));
    expect(await settingsOf(db)).toEqual(usual);
    const at = new Date('2027-02-01T03:04:05.678Z');
    expect(
      await db.query(String.raw`select $1::timestamptz as at, $2::text[] as list, 'Ω\n' as text, 40482.83::real`, [at, [null]]),
    ).toEqual([{ at, list: [null], text: 'Ω\\n', float4: 40482.83 }]);
  });

  test('the views are made on the search path, and are found there whatever it becomes', async () => {
    const url = await postgres.createDatabase();
    await queryOnce(url, 'create schema "Site A"');
    await migrate(connect(`${url}?options=${encodeURIComponent('-c search_path=holdfast,"Site\\ A"')}`));
    await queryOnce(url, 'create table public.readings (someone_elses integer)');
    expect(await queryOnce(url, 'select seq from "Site A".readings')).toEqual([]);
    expect(await connect(url).query('select seq from readings')).toEqual([]);
  });

  test('a user who does not own the database is told the grant that it lacks, and that grant is enough', async () => {
    const adminUrl = await postgres.createDatabase();
    await queryOnce(adminUrl, 'create role "site-user" login');
    const attempt = () => migrate(connect(adminUrl.replace('holdfast@', 'site-user@'))).catch((error) => error.message);
    const remedy = async () => /GRANT .*;/.exec(await attempt())?.[0];
    expect(await remedy()).toBe(
      `GRANT CREATE ON DATABASE ${nameOf(adminUrl)} TO "site-user"; GRANT USAGE, CREATE ON SCHEMA public TO "site-user";`,
    );
    await queryOnce(adminUrl, `grant all on database ${nameOf(adminUrl)} to "site-user"`);
    expect(await remedy()).toBe('GRANT USAGE, CREATE ON SCHEMA public TO "site-user";');
    await queryOnce(adminUrl, await remedy());
    expect(await attempt()).toContain('001-ingest.sql');
  });

  test('a database whose one working address takes 300 ms is reached', async () => {
    const slowDns = `import dns from 'node:dns';
      dns.lookup = (host, options, answer) => setImmediate(() => {
        answer(null, [{ address: '127.0.0.1', family: 4 }, { address: '::1', family: 6 }]);
        queueMicrotask(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300));
      });`;
    const env = { DATABASE_URL: `${postgres.url.replace('127.0.0.1', 'localhost')}?sslmode=disable` };
    const args = ['--import', `data:text/javascript,${encodeURIComponent(slowDns)}`, HOLDFAST_CLOUD, 'token', 'list'];
    expect(await run(process.execPath, args, { env })).toMatchObject({ status: 0, stderr: '' });
  });

  test('stock PgBouncer in session mode carries a replica and the command line', async () => {
    const scope = testScope();
    const direct = await postgres.createDatabase();
    await alter(`database ${nameOf(direct)}`);
    const cloud = await CloudRig.start(scope, { DATABASE_URL: await startPgBouncer(scope, direct, 'session') });
    const gateway = await ScriptedGateway.connect(`mqtt://127.0.0.1:${cloud.mqttPort}`, 'a', await cloud.addGateway('a'));
    scope.defer(() => gateway.close());
    expect(await gateway.send([reading(1, Date.now(), [1])], { layouts: [layoutOf('a.m', [{ name: 'V' }])] })).toMatchObject({
      through: 1,
    });
    // Its stock pool has 20 sessions, and a replica's queries can take 16.
    const listeners = `select from pg_stat_activity where datname = $1 and query ilike 'listen%'`;
    expect((await queryOnce(postgres.url, listeners, [nameOf(direct)])).length).toBeLessThanOrEqual(2);
    await cloud.cli('gateway', 'revoke', 'a');
    await until('the notice has come through', () => !gateway.client.connected);
  });

  test.each(['transaction', 'statement'])('PgBouncer in %s mode is refused at once, with the remedy', async (mode) => {
    const env = { DATABASE_URL: await startPgBouncer(testScope(), postgres.url, mode) };
    const result = await run(HOLDFAST_CLOUD, ['serve', '--mqtt-port', '0', '--http-port', '0'], { env });
    expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining('pool_mode = session') });
  });
});
