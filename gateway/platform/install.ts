// Where the .deb and its updates keep things. Its launcher names the folder of the program that runs.
import { readlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';

export interface Install {
  /** The folder of this process's program: the package's own, or a release's. */
  program: string;
  /** The package's own program, which only dpkg changes. */
  packaged: string;
  /** Root's. It holds releases/, and the links `current` and `trial` into that. */
  updates: string;
  /** The daemon's. */
  downloads: string;
  keys: string;
}

/** Null unless this is the .deb. */
export function thisInstall(program = process.env.HOLDFAST_PROGRAM ?? ''): Install | null {
  const root = /^(.*\/)(usr\/lib\/holdfast|opt\/holdfast\/releases\/[^/]+)$/.exec(program)?.[1];
  if (root === undefined) return null;
  return {
    program,
    packaged: join(root, 'usr/lib/holdfast'),
    updates: join(root, 'opt/holdfast'),
    downloads: join(root, 'var/cache/holdfast'),
    keys: join(root, 'etc/holdfast/release-keys'),
  };
}

export function linkedProgram({ updates }: Install, link: 'current' | 'trial'): string | null {
  try {
    return resolve(updates, readlinkSync(join(updates, link)));
  } catch {
    return null;
  }
}

/** True for a release that has not been confirmed. It must write nothing that the version before it could not read. */
export function isOnTrial(install = thisInstall()): boolean {
  return install !== null && install.program !== install.packaged && install.program !== linkedProgram(install, 'current');
}
