import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../shared/errors.ts';
import { packagePath } from '../../shared/package.ts';
import type { Database, Sql } from './database.ts';

const FOLDER = packagePath('cloud/db/migrations');
const LOCK_KEY = 0x686f6c64;

async function missingMigrations(sql: Sql): Promise<string[]> {
  const known = readdirSync(FOLDER).sort();
  const [server] = await sql.query<{ version: number; started: boolean }>(
    `select current_setting('server_version_num')::integer as version,
       exists (select from pg_tables where schemaname = 'holdfast' and tablename = 'migrations') as started`,
  );
  if (!server || server.version < 150_000) throw new UsageError('Holdfast needs PostgreSQL 15 or later.');
  const rows = server.started ? await sql.query<{ name: string }>('select name from holdfast.migrations') : [];
  const unknown = rows.find(({ name }) => !known.includes(name));
  if (unknown) throw new UsageError(`The database belongs to a newer Holdfast (it has ${unknown.name}). Upgrade this one.`);
  return known.filter((name) => !rows.some((row) => row.name === name));
}

/** Brings the schema up to date, all or nothing. Any number of processes may call it at once. */
export async function migrate(db: Database): Promise<void> {
  if ((await missingMigrations(db)).length === 0) return;
  await db.transaction(async (tx) => {
    await tx.query('select pg_advisory_xact_lock($1)', [LOCK_KEY]);
    await tx.script(`create schema if not exists holdfast;
      create table if not exists holdfast.migrations (name text primary key, applied_at timestamptz not null default now())`);
    // For a user named holdfast, "$user" would put the views among the tables, where no other role looks for them.
    await tx.script(`select set_config('search_path',
      (select quote_ident(name) from unnest(current_schemas(false)) as name where name <> 'holdfast' limit 1), true)`);
    for (const name of await missingMigrations(tx)) {
      await tx.script(readFileSync(join(FOLDER, name), 'utf8'));
      await tx.query('insert into holdfast.migrations (name) values ($1)', [name]);
    }
  });
}
