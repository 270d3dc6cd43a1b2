import { beforeAll, describe, expect, test } from 'vitest';
import { migrate } from '../../cloud/platform/db/migrate.ts';
import { connectPostgres } from '../../cloud/platform/db/postgres.ts';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools } from '../../scripts/rigs/processes.ts';
import { suiteScope, testScope } from '../support/scope.ts';
import { simulate } from '../support/simulation/run.ts';

const OUTCOMES = ['stored', 'lost', 'corrected', 'doubted', 'refused', 'alarms', 'written'];
const OPERATIONS = ['renewed', 'renewed behind a broker', 'rotation', 'configured', 'went back', 'held', 'rationed'];
const FAULTS = ['wrong cloud clock', 'new id', 'crash loop'];
const FIRST_SEEDS = Array.from({ length: Math.ceil(Number(process.env.HOLDFAST_SEEDS ?? 30) / 10) }, (_, n) => 1 + 10 * n);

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

  const totals = [];

  test.each(FIRST_SEEDS)('for 10 seeds from %d', async (firstSeed) => {
    totals.push(await simulate(await emptyDatabase(), firstSeed, 10));
    expect(totals.at(-1).stored).toBeGreaterThan(0);
  });

  test('and every kind of fault and operation has really come up', ({ skip }) => {
    skip(Boolean(process.env.HOLDFAST_SEED) || totals.length < FIRST_SEEDS.length, 'it takes all the seeds');
    expect([...OUTCOMES, ...OPERATIONS, ...FAULTS].filter((what) => !totals.some((total) => total[what] > 0))).toEqual([]);
  });

  test('and a seed runs alike each time', async () => {
    const db = await emptyDatabase();
    expect(await simulate(db, 500, 2)).toEqual(await simulate(db, 500, 2));
  });
});
