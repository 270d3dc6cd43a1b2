import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventHooks } from '../../../cloud/hooks.ts';
import { migrate } from '../../../cloud/platform/db/migrate.ts';
import { connectPostgres } from '../../../cloud/platform/db/postgres.ts';
import { encodingWarning } from '../../../cloud/platform/db/remedies.ts';
import { replayParked } from '../../../cloud/registry/parked.ts';
import { postgresTool, startPostgres } from '../../../scripts/rigs/postgres.ts';
import { hasTools, mustRun } from '../../../scripts/rigs/processes.ts';
import { event, layoutOf, reading } from '../../../scripts/rigs/scripted-gateway.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { suiteScope, testScope } from '../../support/scope.ts';

const T = Date.UTC(2027, 0, 1);

describe.skipIf(!hasTools(postgresTool('postgres')))('a database that is not UTF8', () => {
  const scope = suiteScope();
  let postgres: unknown;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
  });

  /** Sends a reading in °C, two in Ω, and an event with and one without that sign. */
  async function deliver(encoding) {
    const databaseUrl = await postgres.createDatabase(`template template0 encoding '${encoding}'`);
    const cloud = await startTestCloud(testScope(), { databaseUrl });
    const gateway = await cloud.gateway('a');
    const layouts = [layoutOf('a.air', [{ name: 'T', unit: '°C' }]), layoutOf('a.earth', [{ name: 'R', unit: 'Ω' }])];
    const events = [event('store', T, { text: '5 Ω' }), event('store', T, { text: 'é' })];
    expect(await gateway.send([reading(1, T, [1]), reading(2, T, [2]), ...events], { layouts })).toMatchObject({ through: 4 });
    expect(await gateway.send([reading(2, T, [3])])).toMatchObject({ through: 5 });
    return { cloud, databaseUrl };
  }

  async function expectAllStored(db) {
    expect((await db.query('select value, unit from readings order by seq')).flatMap(Object.values)).toEqual([
      1,
      '°C',
      2,
      'Ω',
      3,
      'Ω',
    ]);
    expect(await db.query(`select body from records where kind = 'store' order by seq`)).toEqual([
      { body: { text: '5 Ω' } },
      { body: { text: 'é' } },
    ]);
    expect(await encodingWarning(db)).toBeNull();
  }

  test('SQL_ASCII holds any text', async () => {
    await expectAllStored((await deliver('SQL_ASCII')).cloud.db);
  });

  test.each(['LATIN1', 'WIN1252'])(
    '%s parks what it cannot hold, and the remedy that it names brings all of it back',
    async (encoding) => {
      const { cloud, databaseUrl } = await deliver(encoding);
      expect(await cloud.db.query('select seq, reason from parked order by seq')).toEqual(
        [2, 3, 5].map((seq) => ({ seq, reason: 'database_encoding' })),
      );
      expect(await replayParked(cloud.db, eventHooks(), {})).toMatchObject({ stored: 0, still_parked: 3 });
      expect(cloud.logged.join('')).toMatch(/Parked.*database_encoding.*pg_dump/);
      expect(cloud.logged.join('')).not.toMatch(/bug|database failed/);
      expect(await cloud.api('devices/a.air', { method: 'PATCH', body: { project_id: 'Ω' } })).toMatchObject({ status: 400 });
      const rule = {
        name: 'Over 5 Ω',
        devices: ['a.air'],
        when: [{ type: 'threshold', variable: 'T', operator: '>', value: 5 }],
      };
      expect(await cloud.api('rules', { method: 'POST', body: rule })).toMatchObject({
        status: 400,
        body: { error: expect.stringContaining('UTF8 database') },
      });

      const [, ...options] = /`(createdb .*?)`/.exec(await encodingWarning(cloud.db))[1].split(' ');
      const [dump, movedUrl] = [join(testScope().folder(), 'dump'), `${databaseUrl}_utf8`];
      await mustRun(postgresTool('pg_dump'), ['--format=custom', `--file=${dump}`, databaseUrl]);
      await mustRun(postgresTool('createdb'), [...options, `--maintenance-db=${postgres.url}`, movedUrl.split('/').at(-1)]);
      await mustRun(postgresTool('pg_restore'), ['--single-transaction', '--no-owner', `--dbname=${movedUrl}`, dump]);
      const moved = connectPostgres(movedUrl);
      testScope().defer(() => moved.close());
      await migrate(moved);
      expect(await replayParked(moved, eventHooks(), {})).toMatchObject({ stored: 3, still_parked: 0 });
      await expectAllStored(moved);
    },
  );
});
