import type { Log } from '../../shared/log.ts';
import type { Timers } from '../clock/timers.ts';
import type { Config } from '../config/load.ts';
import type { Credentials } from '../credentials/credentials.ts';
import type { Journal } from '../outbox/journal.ts';
import type { ControlHandlers } from '../platform/control-socket.ts';
import type { Status } from '../status/status.ts';
import type { Allowance } from '../uplink/allowance.ts';
import type { Calls } from '../uplink/calls.ts';

/** What remote management may use of the daemon. */
export interface RemoteHost {
  calls: Calls;
  credentials: Credentials;
  allowance: Pick<Allowance, 'refusalOf'>;
  log: Log;
  timers: Timers;
  journal: Journal;
  /** Those of the control socket. */
  handlers: ControlHandlers;
  /** Aborted when the daemon stops. */
  stopping: AbortSignal;
  config(): Config;
  /** Puts what `load` gives in force. If that throws, the running configuration stays, and `status` says why. */
  reload(load: () => Config): Promise<void>;
  status(): Status;
}

/** A folder's start.ts is always loaded, so it stays small and imports the rest when there is work. */
export interface RemoteFeature {
  /** After the configuration in force has changed. */
  onReload?(): void;
}
