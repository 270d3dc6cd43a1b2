import { expect, test } from 'vitest';
import { migrate } from '../../cloud/platform/db/migrate.ts';
import { emptyPGlite } from '../support/pglite.ts';
import { testScope } from '../support/scope.ts';
import { simulate } from '../support/simulation/run.ts';

test('gateway and cloud converge after faults of every kind', async () => {
  const db = await emptyPGlite();
  testScope().defer(() => db.close());
  await migrate(db);
  expect((await simulate(db, 1, 4)).stored).toBeGreaterThan(0);
});
