import { findDataDir } from '../config/file.ts';
import { askDaemon, DaemonNotRunning } from '../platform/control-socket.ts';
import type { Status } from './status.ts';

/** From the daemon if it runs, and else from its files. */
export async function fetchStatus(configPath: string): Promise<Status> {
  try {
    return await askDaemon<Status>(findDataDir(configPath), 'status');
  } catch (error) {
    if (!(error instanceof DaemonNotRunning)) throw error;
    const [{ loadConfig }, { statusWhileStopped }] = await Promise.all([import('../config/load.ts'), import('./stopped.ts')]);
    return statusWhileStopped(loadConfig(configPath));
  }
}
