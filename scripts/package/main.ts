import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import * as z from 'zod';
import { examples, parsedBy, runProgram } from '../../shared/process/command-line.ts';
import { buildDeb } from './deb.ts';
import { ARCHITECTURES, type Architecture, downloadRuntime, NODE_VERSION, OFFICIAL_RELEASES } from './node-runtime.ts';

interface Options {
  arch: Architecture;
  runtime?: string;
  releases: string;
  revision: number;
  maintainer: string;
  out: string;
}

async function build({ arch, runtime: path, releases, revision, maintainer, out }: Options): Promise<void> {
  const runtime = path ? readFileSync(path) : await downloadRuntime(arch, releases);
  const workFolder = mkdtempSync(join(tmpdir(), 'holdfast-deb-'));
  try {
    console.log(await buildDeb({ architecture: arch, runtime, revision, maintainer, outFolder: out }, workFolder));
  } finally {
    rmSync(workFolder, { recursive: true, force: true });
  }
}

await runProgram(
  new Command('npm run deb --')
    .description('Builds a self-contained .deb of the gateway, and prints its path.')
    .addOption(new Option('--arch <name>', 'of the board').choices(Object.keys(ARCHITECTURES)).default('arm64'))
    .option('--runtime <file>', `a Node release as .tar.gz, 22 or later (default: download ${NODE_VERSION})`)
    .option('--releases <url>', 'where to download Node from', OFFICIAL_RELEASES)
    .option('--revision <number>', 'raise it to ship the same version again', parsedBy(z.coerce.number().int().min(1)), 1)
    .option('--maintainer <text>', 'for the control file', parsedBy(z.string().regex(/^.+$/)), 'Holdfast <root@localhost>')
    .option('--out <folder>', 'where to write it', 'build')
    .addHelpText('after', examples('npm run deb', `npm run deb -- --arch amd64 --runtime node-v${NODE_VERSION}-linux-x64.tar.gz`))
    .action(build),
);
