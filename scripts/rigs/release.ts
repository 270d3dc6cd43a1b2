import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../shared/package.ts';
import { mustRun, type Scope } from './processes.ts';

/** The commit of each released version. */
export const RELEASES = { '0.1.0': '0ee1ee6' };

/** Builds a commit from the repository's history, on today's dependencies. Returns its two executables. */
export async function buildRelease(scope: Scope, commit: string): Promise<{ gateway: string; cloud: string }> {
  const cwd = scope.folder();
  await mustRun('git', ['archive', '--output', join(cwd, 'source.tar'), commit], { cwd: packagePath('.') });
  await mustRun('tar', ['-xf', 'source.tar'], { cwd });
  symlinkSync(packagePath('node_modules'), join(cwd, 'node_modules'));
  await mustRun('npm', ['run', '--silent', 'build'], { cwd });
  return { gateway: join(cwd, 'bin/holdfast.js'), cloud: join(cwd, 'bin/holdfast-cloud.js') };
}
