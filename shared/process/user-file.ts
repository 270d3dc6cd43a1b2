import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { messageOf, UsageError } from '../errors.ts';

/** A file that the user named. Failing to read it is wrong usage, not a failure of ours. */
export function readUserBytes(path: string, source: string | number = path): Buffer {
  try {
    return readFileSync(source);
  } catch (error) {
    throw new UsageError(`cannot read ${path}: ${messageOf(error).replace(/^\w+: |, \w+( '.*')?$/g, '')}`);
  }
}

export function readUserFile(path: string, source: string | number = path): string {
  return readUserBytes(path, source).toString();
}

/** With its links followed, where it exists. */
export function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync(path) : path;
}

export function namesIn(folder: string): string[] {
  return readdirSync(folder);
}
