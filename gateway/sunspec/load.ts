// The only file of this folder that a site without a SunSpec device loads.

import type { SiteConfig } from '../../shared/site/site.ts';
import type { Config } from '../config/load.ts';

export type SunSpec = typeof import('./feature.ts');

export async function sunSpecFor({ devices }: SiteConfig): Promise<SunSpec | null> {
  return devices.some(({ isSunSpec }) => isSunSpec) ? import('./feature.ts') : null;
}

/** Also finishes checking the file: rules on SunSpec devices can only be held against the models. */
export async function checkedSunSpecFor(config: Config): Promise<SunSpec | null> {
  const sunspec = await sunSpecFor(config);
  sunspec?.checkRules(config);
  return sunspec;
}
