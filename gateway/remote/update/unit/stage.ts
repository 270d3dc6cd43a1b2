// Builds a release's folder as root. The daemon could change its files at any moment, so each is copied before it is checked.
import { chmodSync, copyFileSync, createReadStream, createWriteStream, mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createBrotliDecompress } from 'node:zlib';
import { UsageError } from '../../../../shared/errors.ts';
import { type Manifest, type ReleaseFile, sumOfBytes } from '../../../../shared/release/manifest.ts';
import { unpackList } from '../../../../shared/release/signature.ts';
import { syncFolder } from '../../../outbox/files.ts';
import type { Install } from '../../../platform/install.ts';
import { checkRoom, hasContent, lackingFiles } from '../files.ts';
import { openPlainFile, readBuild, readPlainFile } from '../handover.ts';

async function unpack({ downloads, updates }: Install, { part, path }: ReleaseFile, target: string): Promise<void> {
  const copy = join(updates, 'releases', 'part');
  const source = createReadStream('', { fd: openPlainFile(join(downloads, part.sha256)), end: part.bytes });
  await pipeline(source, createWriteStream(copy, { mode: 0o600 }));
  if (!(await hasContent(copy, part))) throw new UsageError(`the download of ${path} is not what was signed`);
  await pipeline(createReadStream(copy), createBrotliDecompress(), createWriteStream(target));
  rmSync(copy);
}

/** Takes from `program` the files that have not changed. All of `folder` is on the card when this returns. */
export async function stage(install: Install, manifest: Manifest, program: string, folder: string): Promise<void> {
  const files = unpackList(manifest, readPlainFile(join(install.downloads, manifest.list.sha256), manifest.list.bytes));
  const lacking = new Set(await lackingFiles(program, files));
  checkRoom([[install.updates, sumOfBytes(files) + Math.max(0, ...[...lacking].map(({ part }) => part.bytes))]]);
  const folders = new Set([install.updates]);
  for (const file of files) {
    const target = join(folder, file.path);
    mkdirSync(dirname(target), { recursive: true });
    for (let parent = dirname(target); !folders.has(parent); parent = dirname(parent)) folders.add(parent);
    if (lacking.has(file)) await unpack(install, file, target);
    else copyFileSync(join(program, file.path), target);
    if (!(await hasContent(target, file))) throw new UsageError(`${file.path} is not what was signed`);
    chmodSync(target, file.executable ? 0o755 : 0o644);
  }
  for (const path of [...files.map((file) => join(folder, file.path)), ...folders]) syncFolder(path);
  // The next update is judged against this file.
  const { version, architecture } = readBuild(folder);
  if (version !== manifest.version || architecture !== manifest.architecture)
    throw new UsageError(`it holds ${version} for ${architecture}, which is not what its manifest says`);
}
