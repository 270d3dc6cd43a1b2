import { findDataDir } from '../config/file.ts';
import { askDaemon, whenStopped } from '../platform/control-socket.ts';
import type { Status } from './status.ts';

/** From the daemon if it runs, and else from its files. */
export async function fetchStatus(configPath: string): Promise<Status> {
  const fromFiles = async (): Promise<Status> => (await import('./stopped.ts')).statusWhileStopped(configPath);
  return askDaemon<Status>(findDataDir(configPath), 'status').catch(whenStopped(fromFiles));
}
