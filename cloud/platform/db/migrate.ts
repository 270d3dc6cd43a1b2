import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../../shared/errors.ts';
import { packagePath, VERSION } from '../../../shared/package.ts';
import type { Database, Sql, Transaction } from './database.ts';

const FOLDER = packagePath('cloud/platform/db/migrations');
const LOCK_KEY = 0x686f6c64;

async function isStarted(sql: Sql): Promise<boolean> {
  return (await sql.query(`select from pg_tables where schemaname = 'holdfast' and tablename = 'migrations'`)).length > 0;
}

/** Since PostgreSQL 15, `GRANT ALL ON DATABASE` no longer lets a user make anything in the schema `public`. */
async function requirePrivileges(sql: Sql): Promise<void> {
  const lacking = await sql.query<{ statement: string; database: string }>(
    `select statement, current_database() as database
     from current_setting('search_path') as views, to_regnamespace(views) as schema, lateral (values
       (format('GRANT CREATE ON DATABASE %I TO %I;', current_database(), current_user),
         to_regnamespace('holdfast') is null and not has_database_privilege(current_database(), 'create')),
       (format('CREATE SCHEMA %s;', views), schema is null),
       (format('GRANT USAGE, CREATE ON SCHEMA %s TO %I;', views, current_user),
         (has_schema_privilege(schema, 'usage') and has_schema_privilege(schema, 'create')) is not true)
     ) as needs (statement, is_lacking) where is_lacking`,
  );
  if (!lacking[0]) return;
  throw new UsageError(
    `The database user may not make Holdfast's tables and views. Connect to the database ${lacking[0].database} as its owner, ` +
      `and run: ${lacking.map(({ statement }) => statement).join(' ')}`,
  );
}

async function startSchema(tx: Transaction): Promise<void> {
  await requirePrivileges(tx);
  // IF NOT EXISTS would ask for the privilege even where an administrator has made the schema.
  if ((await tx.query(`select from pg_namespace where nspname = 'holdfast'`)).length === 0)
    await tx.script('create schema holdfast');
  await tx.script('create table holdfast.migrations (name text primary key, applied_at timestamptz not null default now())');
}

async function missingMigrations(sql: Sql, mayUpgrade: boolean): Promise<string[]> {
  const known = readdirSync(FOLDER).sort();
  const [server] = await sql.query<{ version: number }>(`select current_setting('server_version_num')::integer as version`);
  if (!server || server.version < 150_000) throw new UsageError('Holdfast needs PostgreSQL 15 or later.');
  const rows = (await isStarted(sql)) ? await sql.query<{ name: string }>('select name from holdfast.migrations') : [];
  const unknown = rows.find(({ name }) => !known.includes(name));
  if (unknown) {
    throw new UsageError(
      `The database belongs to a newer Holdfast than this one, ${VERSION}: it has the migration ${unknown.name}. Nothing was changed. ` +
        'Upgrade this holdfast-cloud, or restore a backup from before the upgrade.',
    );
  }
  const missing = known.filter((name) => !rows.some((row) => row.name === name));
  if (missing.length > 0 && rows.length > 0 && !mayUpgrade) {
    throw new UsageError(
      `The database belongs to an older Holdfast than this one. Nothing was changed. Back it up, and then run ` +
        '`holdfast-cloud migrate` or start `holdfast-cloud serve`. Older versions will not start on it after that.',
    );
  }
  return missing;
}

/**
 * Brings the schema up to date, all or nothing, and returns the migrations that it applied. Any number of processes may call
 * it at once. Without `mayUpgrade` it sets up an empty database, and refuses an older one.
 */
export async function migrate(db: Database, { mayUpgrade = true } = {}): Promise<string[]> {
  if ((await missingMigrations(db, mayUpgrade)).length === 0) return [];
  return db.transaction(async (tx) => {
    await tx.query('select pg_advisory_xact_lock($1)', [LOCK_KEY]);
    if (!(await isStarted(tx))) await startSchema(tx);
    const missing = await missingMigrations(tx, mayUpgrade);
    for (const name of missing) {
      await tx.script(readFileSync(join(FOLDER, name), 'utf8'));
      await tx.query('insert into holdfast.migrations (name) values ($1)', [name]);
    }
    return missing;
  });
}
