// An ext4 image on a loop device, standing for an SD card. It needs root and xfsprogs.
import { mkdirSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mustRun, run, type Scope } from './processes.ts';

export const CARD_TOOLS = ['losetup', 'mkfs.ext4', 'xfs_io', 'findmnt', 'unshare'];

export interface Card {
  path: string;
  /** Drops everything that was not synced, and fails all further I/O. */
  cutPower(): Promise<void>;
  /** After whatever used it has been killed. */
  restorePower(): Promise<void>;
  /** Another program takes every free block. */
  fill(): Promise<void>;
  unfill(): void;
}

export async function insertCard(scope: Scope, megabytes: number): Promise<Card> {
  const folder = scope.folder();
  const [image, path] = [join(folder, 'image'), join(folder, 'mount')];
  const filler = join(path, 'filler');
  mkdirSync(path);
  writeFileSync(image, '');
  truncateSync(image, megabytes * 2 ** 20);
  await mustRun('mkfs.ext4', ['-q', '-b', '4096', '-m', '0', image]);
  const device = (await mustRun('losetup', ['--find', '--show', image])).trim();
  scope.defer(() => run('losetup', ['--detach', device]));
  await mustRun('mount', [device, path]);
  scope.defer(() => run('umount', ['--lazy', path]));
  return {
    path,
    async cutPower() {
      // Were it not mounted, the shutdown would hit the filesystem that holds the mount point.
      const source = (await mustRun('findmnt', ['--noheadings', '--output', 'SOURCE', '--mountpoint', path])).trim();
      if (source !== device) throw new Error(`${path} is not on ${device}`);
      await mustRun('xfs_io', ['-x', '-c', 'shutdown', path]);
    },
    async restorePower() {
      await mustRun('umount', [path]);
      await mustRun('mount', [device, path]);
    },
    async fill() {
      // Large writes leave a few blocks that only small ones can take.
      for (const size of ['1M', '4k'])
        await run('dd', ['if=/dev/zero', `of=${filler}`, `bs=${size}`, 'oflag=append', 'conv=notrunc,fsync']);
    },
    unfill: () => rmSync(filler),
  };
}
