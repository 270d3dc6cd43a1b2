// What a configuration names outside itself. A site's own file may name files; a document from the cloud brings its own.
import { resolve } from 'node:path';
import { readUserFile, realPathOf } from '../process/user-file.ts';
import { isCustomProfile, loadProfile, type Profile, parseProfile } from '../profiles/profile.ts';

export interface SiteFiles {
  /** Throws UsageError or InvalidFile. */
  profile(reference: string): Profile;
  /** A serial port, from how it is written. */
  portPath(written: string): string;
  /** With its links followed. */
  realPath(path: string): string;
}

/** `read` is given the text of each custom profile, under the name by which it was asked for. */
export function filesIn(folder: string, read: Record<string, string> = {}): SiteFiles {
  return {
    profile(reference): Profile {
      if (!isCustomProfile(reference)) return loadProfile(reference);
      const path = resolve(folder, reference);
      read[reference] = readUserFile(path);
      return parseProfile(path, read[reference]);
    },
    portPath: (written) => resolve(folder, written),
    realPath: realPathOf,
  };
}
