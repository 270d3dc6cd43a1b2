import { chmodSync, chownSync, closeSync, fsyncSync, openSync, renameSync, type Stats, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

export const isRoot = (): boolean => process.getuid?.() === 0;

export function syncFolder(path: string): void {
  const folder = openSync(path, 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}

/** After a power cut the file is the old one or the new one, and at no time can others read a secret. */
export function replaceFile(path: string, content: string, { mode, uid, gid }: Pick<Stats, 'mode' | 'uid' | 'gid'>): void {
  const draft = `${path}.${process.pid}.new`;
  writeFileSync(draft, content, { mode: 0o600, flag: 'wx', flush: true });
  if (isRoot()) chownSync(draft, uid, gid);
  chmodSync(draft, mode & 0o777);
  renameSync(draft, path);
  syncFolder(dirname(path));
}
