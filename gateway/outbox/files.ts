// The files of a data directory.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { syncFolder } from '../config/replace-file.ts';

export { syncFolder };

const MAX_QUARANTINED_FILES = 200;

export const storePath = (dataDir: string): string => join(dataDir, 'outbox.db');
export const cataloguePath = (dataDir: string): string => join(dataDir, 'epochs.jsonl');
export const refusedPath = (dataDir: string): string => join(dataDir, 'refused');
export const ballastPath = (dataDir: string): string => join(dataDir, 'ballast');

/** After a power cut the file has either its old content or its new. */
export function replaceFile(path: string, content: string | Buffer, mode = 0o640): void {
  const draft = `${path}.new`;
  try {
    writeFileSync(draft, content, { flush: true, mode });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
  syncFolder(dirname(path));
}

/** Damaged stores, newest first. */
export function setAsidePaths(dataDir: string): string[] {
  const names = existsSync(dataDir) ? readdirSync(dataDir).filter((name) => /^damaged-\d{6}\.db$/.test(name)) : [];
  return names
    .sort()
    .reverse()
    .map((name) => join(dataDir, name));
}

/** Renames the store, which must be closed, and returns its new path. */
export function setStoreAside(dataDir: string): string {
  const newest = Number(/(\d{6})\.db$/.exec(setAsidePaths(dataDir)[0] ?? '')?.[1] ?? 0);
  const [from, to] = [storePath(dataDir), join(dataDir, `damaged-${String(newest + 1).padStart(6, '0')}.db`)];
  rmSync(`${from}-shm`, { force: true });
  renameSync(from, to);
  if (existsSync(`${from}-wal`)) renameSync(`${from}-wal`, `${to}-wal`);
  syncFolder(dataDir);
  return to;
}

export function removeStore(path: string): void {
  for (const suffix of ['', '-wal', '-shm']) rmSync(path + suffix, { force: true });
}

/** Keeps bytes that could not be delivered, for someone to look at. The loss is declared whether or not this works. */
export function quarantine(dataDir: string, name: string, bytes: Buffer): void {
  const folder = join(dataDir, 'quarantine');
  try {
    mkdirSync(folder, { recursive: true });
    if (readdirSync(folder).length < MAX_QUARANTINED_FILES) writeFileSync(join(folder, name), bytes);
  } catch {
    // A full or failing disk.
  }
}
