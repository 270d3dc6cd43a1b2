import { readFileSync } from 'node:fs';
import { messageOf } from '../../../shared/errors.ts';
import type { UpdateState } from '../../../shared/wire/releases.ts';
import { isOnTrial, thisInstall } from '../../platform/install.ts';
import type { RemoteFeature, RemoteHost } from '../host.ts';
import type { Updates } from './updates.ts';

function buildIn(program: string): UpdateState['build'] {
  try {
    const { version, architecture } = JSON.parse(readFileSync(`${program}/build.json`, 'utf8'));
    return { version, architecture };
  } catch {
    return null;
  }
}

export function startUpdate(host: RemoteHost): RemoteFeature {
  // systemd gives each service this variable.
  const install = process.env.INVOCATION_ID ? thisInstall() : null;
  const build = install && buildIn(install.program);
  const report = (attempt?: string): void => host.calls.report('update', { build, attempt } satisfies UpdateState);
  let loading: Promise<Updates> | undefined;
  function withUpdates(work: (updates: Updates) => Promise<void>): void {
    loading ??= import('./updates.ts').then(({ Updates }) => new Updates(host, build && install, report));
    loading.then(work).catch((error) => host.stopping.aborted || host.log.warn(`Cannot update: ${messageOf(error)}`));
  }
  report();
  host.calls.onNudge('release', () => withUpdates((updates) => updates.takeOffer()));
  if (isOnTrial(install)) withUpdates((updates) => updates.standTrial());
  return {};
}
