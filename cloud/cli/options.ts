import { type Command, Option } from 'commander';
import { messageOf, UsageError } from '../../shared/errors.ts';
import type { Database } from '../platform/db/database.ts';

export interface DatabaseOptions {
  databaseUrl?: string;
  json?: boolean;
}

/** Adds a subcommand that takes `--database-url` and `--json`. */
export function cloudCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .addOption(new Option('--database-url <url>', 'PostgreSQL 15 or later').env('DATABASE_URL'))
    .option('--json', 'print JSON');
}

export function databaseUrlOf({ databaseUrl }: DatabaseOptions): string {
  if (databaseUrl) return databaseUrl;
  throw new UsageError('Set DATABASE_URL, or pass --database-url. For example: postgres://holdfast:PASSWORD@localhost/holdfast');
}

/** Connects, migrates, does the work and disconnects. */
export async function withDatabase<T>(options: DatabaseOptions, work: (db: Database) => Promise<T>): Promise<T> {
  const [{ connectPostgres }, { migrate }] = await Promise.all([
    import('../platform/db/postgres.ts'),
    import('../platform/db/migrate.ts'),
  ]);
  const db = connectPostgres(databaseUrlOf(options));
  try {
    await migrate(db).catch((error: unknown) => {
      throw error instanceof UsageError ? error : new Error(`Cannot use the database: ${messageOf(error)}. Check DATABASE_URL.`);
    });
    return await work(db);
  } finally {
    await db.close();
  }
}
