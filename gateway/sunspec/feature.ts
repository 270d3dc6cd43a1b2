// All that the daemon and the commands use of this folder. They get it through load.ts.
import { messageOf } from '../../shared/errors.ts';
import { silentLog } from '../../shared/log.ts';
import { withLayouts } from '../../shared/site/layouts.ts';
import type { SiteConfig } from '../../shared/site/site.ts';
import type { Config } from '../config/load.ts';
import { readSavedState } from '../outbox/inspect.ts';
import { pointsNamedByRules } from './checks.ts';
import { SunSpecDevices } from './devices.ts';

export { checkRules, warningsOf } from './checks.ts';
export { SunSpecDevices };

/** For a command: the devices with what the daemon has saved of them. What the command finds is not saved. */
export function withSavedPoints<Site extends SiteConfig & { dataDir: string | null }>(config: Site): Site {
  function loadState(prefix: string): Map<string, unknown> {
    try {
      return config.dataDir === null ? new Map() : readSavedState(config.dataDir, prefix);
    } catch (error) {
      // The unit can still be walked, and the file checked.
      console.error(`What the daemon has found on SunSpec devices is left out: ${messageOf(error)}`);
      return new Map();
    }
  }
  const journal = { loadState, saveState: () => undefined, commit: () => true };
  return new SunSpecDevices({ journal, log: silentLog, onChange: () => undefined }).expand(config);
}

/** For trying rules on history, which may come from elsewhere: the devices also have whatever their rules name. */
export function withRuledPoints(declared: Config): Config {
  const config = withSavedPoints(declared);
  const devices = config.devices.map((device) => {
    const added = pointsNamedByRules(config, device).filter(({ name }) => !device.points.some((point) => point.name === name));
    return added.length > 0 ? withLayouts({ ...device, points: [...device.points, ...added] }) : device;
  });
  return { ...config, devices };
}
