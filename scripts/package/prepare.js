// npm runs this after `npm ci`, before `npm pack`, and in the temporary clone of an install from a git URL.
// It is plain JavaScript because the build tools may not be there yet.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

function npm(...args) {
  // Standard output belongs to the npm that called us: `npm pack` prints the tarball's name there.
  execFileSync(process.execPath, [process.env.npm_execpath, ...args], { stdio: ['ignore', 2, 2] });
}

// To prepare a git clone npm runs `npm install` in it, and lets that inherit `--global`. So the clone gets no build tools,
// and the folder being installed is replaced by a link to the clone, which is about to be deleted. We undo both.
// `bundleDependencies` in package.json makes npm wait for this before it unpacks anything else into that folder.
const installed = join(process.env.npm_config_global_prefix, 'lib/node_modules/holdfast');
if (process.env._PACOTE_NO_PREPARE_ && existsSync(installed) && realpathSync(installed) === realpathSync('.')) {
  unlinkSync(installed);
  mkdirSync(installed);
}
if (!existsSync('node_modules/tsx')) npm('ci', '--global=false', '--location=project', '--include=dev', '--ignore-scripts');

npm('run', '--silent', 'build');
execFileSync(process.execPath, ['--import', 'tsx', 'scripts/package/write-licences.ts'], { stdio: 'inherit' });
