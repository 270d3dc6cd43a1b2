import { existsSync } from 'node:fs';
import { VERSION } from '../../shared/package.ts';
import { dataUseWhileStopped } from '../budget/stopped.ts';
import { monotonicMs } from '../clock/monotonic.ts';
import { readBootId } from '../clock/system.ts';
import { loadConfig } from '../config/load.ts';
import { originStatus, originWarnings } from '../config/origin.ts';
import { openWithoutRetired } from '../outbox/inspect.ts';
import { stateIn } from '../outbox/recorder.ts';
import { diskSpaceOf } from '../outbox/space.ts';
import { CloudSettings } from '../settings/settings.ts';
import { oldestPendingAgeMs } from './collect.ts';
import { idleLink, type Status } from './status.ts';

/** What the outbox alone can tell. */
export function statusWhileStopped(configPath: string): Status {
  const config = loadConfig(configPath);
  const { id, dataDir, outbox, origin } = config;
  const history = openWithoutRetired(dataDir);
  try {
    const last = history.catalogue.epochs.at(-1);
    const { fileBytes = 0, freeBytes = 0, walBytes = 0 } = history.store?.sizes() ?? {};
    const onDisk = existsSync(dataDir) ? diskSpaceOf(dataDir).freeBytes : outbox.maxBytes;
    const now = { monoMs: Math.floor(monotonicMs()), wallMs: Date.now(), synced: false };
    return {
      id,
      version: VERSION,
      running: false,
      epoch: last?.id ?? null,
      link: idleLink('stopped'),
      outbox: {
        accepted_seq: last?.lastSeq ?? 0,
        pending: history.catalogue.pending(),
        oldest_pending_age_ms: oldestPendingAgeMs(history, now, readBootId() ?? ''),
        used_bytes: fileBytes + walBytes,
        free_bytes: Math.max(0, freeBytes + Math.min(onDisk, outbox.maxBytes - fileBytes - walBytes)),
        hours_left: null,
        keep_one_in: 1,
        full: false,
        refused_polls: 0,
        problem: null,
        damage: null,
      },
      clock: { state: 'unsynced', error_ms: null },
      data: dataUseWhileStopped(config, history.notes),
      active_alarms: 0,
      buses: [],
      devices: [],
      configuration: originStatus(origin),
      config_error: null,
      refused_settings: CloudSettings.load((prefix) => stateIn(history.notes, prefix)).refused(),
      warnings: [
        {
          code: 'NOT_RUNNING',
          message: 'Nothing is being measured',
          remedy: 'Start it: `systemctl start holdfast`, or `holdfast run`.',
        },
        ...originWarnings(origin),
      ],
    };
  } finally {
    history.close();
  }
}
