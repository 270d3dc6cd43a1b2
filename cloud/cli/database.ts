import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, UsageError } from '../../shared/errors.ts';
import { environment } from '../config.ts';
import type { CommandClock } from '../platform/clock/command-clock.ts';
import type { Database, Sql } from '../platform/db/database.ts';
import type { DatabaseOptions } from './options.ts';

const LOOK_EVERY_MS = 200;

export function databaseUrlOf({ databaseUrl }: DatabaseOptions): string {
  if (databaseUrl) return databaseUrl;
  throw new UsageError('Set DATABASE_URL, or pass --database-url. For example: postgres://holdfast:PASSWORD@localhost/holdfast');
}

async function afterMigrating<T>(
  options: DatabaseOptions,
  mayUpgrade: boolean,
  work: (db: Database, applied: string[]) => Promise<T>,
): Promise<T> {
  const [{ connectPostgres }, { migrate }] = await Promise.all([
    import('../platform/db/postgres.ts'),
    import('../platform/db/migrate.ts'),
  ]);
  const db = connectPostgres(databaseUrlOf(options), { env: environment() });
  try {
    const applied = await migrate(db, { mayUpgrade }).catch((error: unknown) => {
      throw error instanceof UsageError ? error : new Error(`Cannot use the database: ${messageOf(error)}. Check DATABASE_URL.`);
    });
    return await work(db, applied);
  } finally {
    await db.close();
  }
}

/** Connects, does the work and disconnects. It never upgrades the database: older replicas could then not restart. */
export function withDatabase<T>(options: DatabaseOptions, work: (db: Database) => Promise<T>): Promise<T> {
  return afterMigrating(options, false, (db) => work(db));
}

/** Returns the migrations that it applied. */
export function upgradeDatabase(options: DatabaseOptions): Promise<string[]> {
  return afterMigrating(options, true, async (_, applied) => applied);
}

export async function clockOf(sql: Sql): Promise<CommandClock> {
  return (await import('../platform/clock/command-clock.ts')).readCommandClock(sql);
}

/** Looks again until it is no longer pending or the time is up, and returns what it saw last. */
export async function whilePending<T>(look: () => Promise<T>, isPending: (seen: T) => boolean, limitMs: number): Promise<T> {
  const deadlineMs = performance.now() + limitMs;
  for (;;) {
    const seen = await look();
    if (!isPending(seen) || performance.now() >= deadlineMs) return seen;
    await sleep(LOOK_EVERY_MS);
  }
}
