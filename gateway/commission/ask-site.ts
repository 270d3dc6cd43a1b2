import { silentLog } from '../../shared/log.ts';
import type { Ratios } from '../../shared/records/values.ts';
import type { Device, SiteConfig } from '../../shared/site/site.ts';
import { readSavedState } from '../outbox/inspect.ts';
import { askDaemon, DaemonNotRunning } from '../platform/control-socket.ts';
import { createSite } from '../poll/create-site.ts';
import { CloudSettings } from '../settings/settings.ts';
import { sunSpecFor } from '../sunspec/load.ts';
import type { TracedFrame } from './bus-access.ts';
import { siteHandlers } from './handlers.ts';
import type { ScanProgress } from './scan-result.ts';

export interface SiteUpdate {
  frame?: TracedFrame;
  scan?: ScanProgress;
}

/** `dataDir` is null for a bus that no daemon can own, because it is in no configuration. */
export type SiteToAsk = SiteConfig & { dataDir: string | null };

/** The ratios that a daemon on this directory would use. Its store is opened only for a device that has a use for them. */
function savedRatios(dataDir: string | null, device: Device): Ratios {
  const isNeeded = dataDir !== null && device.points.some(({ ct, vt }) => ct || vt);
  const settings = isNeeded ? CloudSettings.load((prefix) => readSavedState(dataDir, prefix)) : new CloudSettings();
  return settings.ratiosOf(device, Date.now());
}

/** Goes through the daemon if one runs, since a bus has one master. Otherwise opens the bus for the length of the call, which `signal` ends. */
export async function askSite<Result>(
  config: SiteToAsk,
  method: 'read' | 'scan' | 'probe',
  params: object,
  onUpdate: (update: SiteUpdate) => void = () => undefined,
  signal = new AbortController().signal,
): Promise<Result> {
  try {
    if (config.dataDir !== null) return await askDaemon<Result, SiteUpdate>(config.dataDir, method, params, onUpdate, signal);
  } catch (error) {
    if (!(error instanceof DaemonNotRunning)) throw error;
  }
  const ratiosOf = (device: Device): Ratios => savedRatios(config.dataDir, device);
  const known = (method === 'read' && (await sunSpecFor(config))?.withSavedPoints(config)) || config;
  const site = createSite({ log: silentLog, onPoll: () => undefined });
  site.apply({ buses: config.buses, devices: [] });
  try {
    const call = { progress: (update: unknown) => onUpdate(update as SiteUpdate), signal };
    return (await siteHandlers(site, () => known, ratiosOf)[method]?.(params, call)) as Result;
  } finally {
    await site.stop();
  }
}
