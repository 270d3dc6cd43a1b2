import { beforeAll, describe, expect, test } from 'vitest';
import { migrate } from '../../cloud/platform/db/migrate.ts';
import { connectPostgres } from '../../cloud/platform/db/postgres.ts';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools } from '../../scripts/rigs/processes.ts';
import { suiteScope, testScope } from '../support/scope.ts';
import { simulate } from '../support/simulation/run.ts';

const OUTCOMES = ['stored', 'lost', 'corrected', 'doubted', 'refused', 'alarms', 'written', 'renewed', 'renewed behind a broker'];
const FAULTS = ['wrong cloud clock', 'new id', 'crash loop'];

describe.skipIf(!hasTools(postgresTool('postgres')))('the simulation converges on PostgreSQL', () => {
  const scope = suiteScope();
  let postgres: unknown;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off', autovacuum: 'off' });
  });

  async function emptyDatabase() {
    const db = connectPostgres(await postgres.createDatabase(), { connections: 1 });
    testScope().defer(() => db.close());
    await migrate(db);
    return db;
  }

  test.each([1, 26, 51, 76])('for 25 seeds from %d', async (firstSeed) => {
    const totals = await simulate(await emptyDatabase(), firstSeed, 25);
    // The faults must really have struck, though one seed alone cannot have them all.
    for (const what of process.env.HOLDFAST_SEED ? ['stored'] : [...OUTCOMES, ...FAULTS])
      expect(totals[what], what).toBeGreaterThan(0);
  });

  test('and a seed runs alike each time', async () => {
    const db = await emptyDatabase();
    expect(await simulate(db, 500, 3)).toEqual(await simulate(db, 500, 3));
  });
});
