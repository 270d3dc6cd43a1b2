import { expect, test } from 'vitest';
import { migrate } from '../../cloud/platform/db/migrate.ts';
import { openPGlite } from '../../cloud/platform/db/pglite.ts';
import { testScope } from '../support/scope.ts';
import { simulate } from '../support/simulation/run.ts';

test('outbox, uplink and ingest converge after loss, reordering, crashes, full disks and clock jumps', async () => {
  const db = await openPGlite();
  testScope().defer(() => db.close());
  await migrate(db);
  expect((await simulate(db, 1, 8)).stored).toBeGreaterThan(0);
});
