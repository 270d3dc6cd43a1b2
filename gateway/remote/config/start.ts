import { CONFIG_TOPIC } from '../../../shared/wire/config.ts';
import { loadFile } from '../../config/load.ts';
import { forgetCloudVersion } from '../../config/saved.ts';
import type { RemoteFeature, RemoteHost } from '../host.ts';
import { Standing } from './standing.ts';

export function startConfig(host: RemoteHost): RemoteFeature {
  const standing = new Standing(host);
  let nudges = 0;
  host.calls.onNudge(CONFIG_TOPIC, async () => {
    if (++nudges > 1) return;
    const { sync } = await import('./sync.ts');
    // A nudge may have overtaken the last reply.
    for (let heard = 0; heard < nudges && !host.stopping.aborted; await sync(host, standing)) heard = nudges;
    nudges = 0;
    standing.announce();
  });
  // In one step, so that no trial can be confirmed between the two.
  host.handlers.useFile = async () => {
    await host.reload(() => {
      const config = loadFile(host.config().path);
      forgetCloudVersion(host.config().dataDir);
      standing.attempt = null;
      return config;
    });
    return host.status().config_error;
  };
  return { onReload: () => standing.noteLoad() };
}
