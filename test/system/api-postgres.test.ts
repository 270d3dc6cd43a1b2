import { once } from 'node:events';
import { get } from 'node:http';
import { beforeAll, describe, expect, test } from 'vitest';
import { metadataOf } from '../../cloud/history/queries/metadata.ts';
import { pageOfReadings } from '../../cloud/history/queries/readings.ts';
import { updateHistory } from '../../cloud/history/rollups/worker.ts';
import { givenClock } from '../../demo/given-clock.ts';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { HOLDFAST_CLOUD, hasTools, run, until } from '../../scripts/rigs/processes.ts';
import { startTestCloud } from '../support/cloud.ts';
import { HOUR, MINUTE, meter, rollUp, times } from '../support/history.ts';
import { suiteScope, testScope } from '../support/scope.ts';

describe.skipIf(!hasTools(postgresTool('postgres')))('on PostgreSQL', () => {
  const scope = suiteScope();
  let postgres: unknown;
  let cloud: unknown;
  const cli = (...args) => run(HOLDFAST_CLOUD, args, { env: { DATABASE_URL: postgres.url } });
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off', timezone: 'Asia/Kathmandu' });
    cloud = await startTestCloud(scope, { databaseUrl: postgres.url });
  });

  test('audit exits with 1 once a row is missing; export, token and retention work from the command line', async () => {
    const m = await meter(cloud);
    await m.send(times(3, (n) => [n * 1000, -n]));
    expect(await cli('audit', m.gateway.id)).toMatchObject({ status: 0, stdout: expect.stringContaining('accounted for') });
    await cloud.db.query(
      'delete from holdfast.polls where seq = 2 and device_key = (select key from holdfast.devices where id = $1)',
      [m.id],
    );
    const [audit, exported, token, minutes, retention] = await Promise.all([
      cli('audit', m.gateway.id),
      cli('export', '--device', m.id, '--from', '2026-03-10T00:00:01Z', '--json'),
      cli('token', 'add', 'maria', '--json'),
      cli('retention', 'set', '6m'),
      cli('retention', 'set', '36500d'),
    ]);
    expect(audit).toMatchObject({ status: 1, stdout: expect.stringContaining('seq 2 UNEXPLAINED') });
    expect(JSON.parse(exported.stdout)).toMatchObject({ seq: 3, value: -2 });
    expect(JSON.parse(token.stdout)).toMatchObject({ role: 'viewer', token: expect.stringMatching(/^hfa_/) });
    expect([minutes.status, retention.status, (await cloud.api('retention')).body]).toEqual([2, 0, { keep_days: 36_500 }]);
  });

  test('rollups made by several replicas during ingest count every value once, and wait for no ledger row', async () => {
    const m = await meter(cloud, undefined, { everyMs: MINUTE });
    for (let batch = 0; batch < 10; batch++) {
      await Promise.all([
        m.send(times(20, (n) => [(batch * 20 + n) * MINUTE, 1])),
        updateHistory(cloud.db, givenClock()),
        updateHistory(cloud.db, givenClock()),
      ]);
    }
    await cloud.db.transaction(async (tx) => {
      await tx.query('select from holdfast.epochs for update');
      await rollUp(cloud);
    });
    expect(await cloud.db.query('select sum(samples) from hourly_readings where device_id = $1', [m.id])).toEqual([{ sum: 200 }]);
  });

  test('a page of readings reads only that page, though the statistics have not seen its device', async () => {
    const m = await meter(cloud);
    await cloud.db.query('analyze holdfast.polls');
    for (let batch = 0; batch < 10; batch++) await m.send(times(500, (n) => [(batch * 500 + n) * 1000, n]));
    const metadata = await metadataOf(cloud.db, m.id);
    const rowsRead = `select (pg_stat_get_xact_tuples_returned('holdfast.polls_by_device_time'::regclass)
      + pg_stat_get_xact_tuples_returned('holdfast.polls'::regclass)) as rows`;
    for (const order of ['asc', 'desc']) {
      await cloud.db.transaction(async (tx) => {
        const [before] = await tx.query(rowsRead);
        const { items: readings } = await pageOfReadings(tx, metadata, { limit: 100, order });
        const [after] = await tx.query(rowsRead);
        expect(readings).toHaveLength(100);
        expect(after.rows - before.rows).toBeLessThan(500);
      });
    }
  });

  test('the worker rolls up by itself, and stalled downloads hold neither a connection nor a shutdown', async () => {
    const own = testScope();
    const small = await startTestCloud(own, { databaseUrl: await postgres.createDatabase() });
    const m = await meter(
      small,
      times(100, (n) => ({ name: `v${n}` })),
    );
    for (let hour = 0; hour < 10; hour++) await m.send(times(100, (n) => [hour * HOUR + n * 1000, times(100, () => n)]));
    const headers = { authorization: `Bearer ${small.tokens.viewer}` };
    const [stalled] = await once(get(`${small.httpUrl}/api/v1/export?format=jsonl`, { headers }), 'response');
    const cutShort = once(stalled, 'error');
    await until(
      'ten hours are rolled up',
      async () => (await small.db.query('select from holdfast.rollups where hourly')).length === 10,
    );
    const inUse = `select from pg_stat_activity where datname = current_database() and state <> 'idle' and pid <> pg_backend_pid()`;
    await until('no connection is in use', async () => (await small.db.query(inUse)).length === 0);
    await own.close();
    stalled.resume();
    expect((await cutShort)[0].code).toBe('ECONNRESET');
  });
});
