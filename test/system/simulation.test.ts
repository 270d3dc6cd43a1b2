import { beforeAll, describe, expect, test } from 'vitest';
import { migrate } from '../../cloud/platform/db/migrate.ts';
import { connectPostgres } from '../../cloud/platform/db/postgres.ts';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools } from '../../scripts/rigs/processes.ts';
import { suiteScope, testScope } from '../support/scope.ts';
import { simulate } from '../support/simulation/run.ts';

describe.skipIf(!hasTools(postgresTool('postgres')))('the simulation converges on PostgreSQL', () => {
  const scope = suiteScope();
  let postgres: unknown;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
  });

  test.each([1000, 1050, 1100, 1150])('for fifty seeds from %d', async (firstSeed) => {
    const db = connectPostgres(await postgres.createDatabase(), { connections: 1 });
    testScope().defer(() => db.close());
    await migrate(db);
    const totals = await simulate(db, firstSeed, 50);
    // The faults must really have struck.
    expect(Math.min(...Object.values(totals))).toBeGreaterThan(0);
  });
});
