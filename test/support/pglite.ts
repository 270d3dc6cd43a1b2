import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { openPGlite } from '../../cloud/platform/db/pglite.ts';
import lock from '../../package-lock.json' with { type: 'json' };
import { packagePath } from '../../shared/package.ts';

const EMPTY = packagePath(`build/pglite-${lock.packages['node_modules/@electric-sql/pglite'].version}.tar`);

/** An empty database. It starts from a copy, because initdb takes two seconds each time. */
export async function emptyPGlite() {
  if (!existsSync(EMPTY)) {
    const db = await PGlite.create();
    mkdirSync(dirname(EMPTY), { recursive: true });
    writeFileSync(`${EMPTY}.${process.pid}`, Buffer.from(await (await db.dumpDataDir('none')).arrayBuffer()));
    renameSync(`${EMPTY}.${process.pid}`, EMPTY);
    await db.close();
  }
  return openPGlite(new Blob([readFileSync(EMPTY)]));
}
