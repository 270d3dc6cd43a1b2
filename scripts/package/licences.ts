// The bundles in dist/ hold other people's code, whose licences must travel with it.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { packagePath } from '../../shared/package.ts';

export const GATEWAY_ENTRY = 'gateway/cli/main.ts';

async function inlinedPackages(entryPoints: string[]): Promise<string[]> {
  const { metafile } = await build({
    entryPoints,
    absWorkingDir: packagePath(''),
    external: ['better-sqlite3', 'serialport'],
    bundle: true,
    platform: 'node',
    format: 'esm',
    outdir: 'dist',
    write: false,
    metafile: true,
  });
  const folders = Object.keys(metafile.inputs).flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  return [...new Set(folders)].sort().map(packagePath);
}

function noticeOf(folder: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} ${version} is bundled, and has no licence file in ${folder}.`);
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return [`===== ${name} ${version} (${license}) =====`, ...texts].join('\n\n');
}

/** The licence text of every library that these entry points inline. */
export async function licencesOf(entryPoints: string[]): Promise<string> {
  return `${(await inlinedPackages(entryPoints)).map(noticeOf).join('\n\n')}\n`;
}
