// Which of a release's files the gateway has, and whether there is room for the rest.
import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { UsageError } from '../../../shared/errors.ts';
import type { Part, ReleaseFile } from '../../../shared/release/manifest.ts';
import { formatSize } from '../../../shared/text/units.ts';
import { diskSpaceOf } from '../../outbox/space.ts';
import { noteOneOffWork } from '../../platform/memory.ts';

/** Left free for the system, on top of whatever is needed. */
const MARGIN_BYTES = 64 * 2 ** 20;

export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

export async function hasContent(path: string, { sha256, bytes }: Part): Promise<boolean> {
  const file = await open(path).catch(() => null);
  if (!file) return false;
  try {
    const stats = await file.stat();
    if (!stats.isFile() || stats.size !== bytes) return false;
    // One buffer for all of Node's 120 MB, so that no garbage piles up.
    const [hash, buffer] = [createHash('sha256'), Buffer.allocUnsafe(Math.min(bytes + 1, 65_536))];
    for (let read = await file.read(buffer); read.bytesRead > 0; read = await file.read(buffer)) {
      hash.update(buffer.subarray(0, read.bytesRead));
      noteOneOffWork();
    }
    return hash.digest('hex') === sha256;
  } finally {
    await file.close();
  }
}

/** It goes by their content, so a file that the card has damaged is fetched anew. */
export async function lackingFiles(program: string, files: ReleaseFile[]): Promise<ReleaseFile[]> {
  const lacking: ReleaseFile[] = [];
  for (const file of files) if (!(await hasContent(join(program, file.path), file))) lacking.push(file);
  return lacking;
}

/** Folders on one disk add up. */
export function checkRoom(needs: [folder: string, bytes: number][]): void {
  const disks = needs.map(([folder]) => statSync(folder).dev);
  for (const [index, [folder]] of needs.entries()) {
    const needed = needs.reduce((sum, [, bytes], other) => sum + (disks[other] === disks[index] ? bytes : 0), MARGIN_BYTES);
    const { freeBytes } = diskSpaceOf(folder);
    if (freeBytes < needed)
      throw new UsageError(
        `too little disk: it needs ${formatSize(needed)} free for ${folder}, and has ${formatSize(freeBytes)}`,
      );
  }
}
