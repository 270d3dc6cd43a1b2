import { lchownSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Database from 'better-sqlite3';
import { codeOf, messageOf, UsageError } from '../../shared/errors.ts';
import { syncFolder } from './files.ts';

/** What root made, as in `sudo holdfast command`, must stay usable by the service that owns the folder. */
function handOver(dataDir: string): void {
  const { uid, gid } = statSync(dataDir);
  if (process.getuid?.() !== 0 || uid === 0) return;
  for (const name of readdirSync(dataDir)) lchownSync(join(dataDir, name), uid, gid);
}

/**
 * Claims the data directory until the returned function is called or the process ends, however it ends.
 * Node has no file locks, so this borrows SQLite's, on a file that stays empty.
 */
export function lockDataDir(dataDir: string): () => void {
  try {
    if (mkdirSync(dataDir, { recursive: true, mode: 0o750 })) syncFolder(dirname(dataDir));
    const db = new Database(join(dataDir, 'lock'), { timeout: 0 });
    db.pragma('journal_mode = MEMORY');
    db.exec('begin exclusive');
    return () => {
      db.close();
      handOver(dataDir);
    };
  } catch (error) {
    if (codeOf(error) === 'SQLITE_BUSY')
      throw new Error(`Another holdfast is already using ${dataDir}. Stop it, or use another data_dir.`);
    // A failing card must not stop polling and rules. Wrong permissions are for someone to mend.
    if (/^(EROFS|ENOSPC|EIO|SQLITE_(READONLY|FULL|IOERR|NOTADB))/.test(codeOf(error))) return () => {};
    throw new UsageError(`Cannot use the data directory ${dataDir}: ${messageOf(error)}. Run as its owner, or set data_dir.`);
  }
}
