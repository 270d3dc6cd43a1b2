import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { openPGlite } from '../../cloud/platform/db/pglite.ts';
import { sessionSetup } from '../../cloud/platform/db/session.ts';
import lock from '../../package-lock.json' with { type: 'json' };
import { packagePath } from '../../shared/package.ts';

const EMPTY = packagePath(`build/pglite-${lock.packages['node_modules/@electric-sql/pglite'].version}.tar`);

const WIPE = `reset role; reset all; unlisten *; discard temp;
  drop schema if exists holdfast, public cascade;
  create schema public authorization pg_database_owner;
  grant usage on schema public to public;
  do $$ declare made name; begin
    for made in select rolname from pg_roles where oid >= 16384 loop
      execute format('drop owned by %1$I; drop role %1$I', made);
    end loop;
  end $$`;
const wiped = [];

/** It starts from a copy, because initdb takes two seconds each time. */
async function start() {
  if (!existsSync(EMPTY)) {
    const db = await PGlite.create();
    mkdirSync(dirname(EMPTY), { recursive: true });
    writeFileSync(`${EMPTY}.${process.pid}`, Buffer.from(await (await db.dumpDataDir('none')).arrayBuffer()));
    renameSync(`${EMPTY}.${process.pid}`, EMPTY);
    await db.close();
  }
  return openPGlite(new Blob([readFileSync(EMPTY)]));
}

/** An empty database. Closing it wipes it for the next test, which is quicker than a start. */
export async function emptyPGlite() {
  const db = wiped.pop() ?? (await start());
  let listeners = [];
  const whileOpen = (use) => (listeners ? use() : Promise.reject(new Error('PGlite is closed')));
  return {
    query: (...given) => whileOpen(() => db.query(...given)),
    transaction: (...given) => whileOpen(() => db.transaction(...given)),
    listen(channel, onNotice) {
      const index = listeners.push(onNotice) - 1;
      db.listen(channel, (notice) => listeners?.[index](notice));
    },
    async close() {
      if (!listeners) return;
      listeners = null;
      await db.transaction((tx) => tx.script(`${WIPE}; ${sessionSetup(0)}`));
      await db.query('vacuum');
      wiped.push(db);
    },
  };
}
