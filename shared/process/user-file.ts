import { readFileSync } from 'node:fs';
import { messageOf, UsageError } from '../errors.ts';

/** The text of a file that the user named. Failing to read it is wrong usage, not a failure of ours. */
export function readUserFile(path: string, source: string | number = path): string {
  try {
    return readFileSync(source, 'utf8');
  } catch (error) {
    throw new UsageError(`cannot read ${path}: ${messageOf(error).replace(/^\w+: |, \w+( '.*')?$/g, '')}`);
  }
}
