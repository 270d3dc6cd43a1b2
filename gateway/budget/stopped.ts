import type { DataUse } from '../../shared/wire/data-use.ts';
import type { Config } from '../config/load.ts';
import type { Notes } from '../outbox/notes.ts';
import { stateIn } from '../outbox/recorder.ts';
import { periodOf, type SavedUsage, USAGE_KEY, Usage } from './usage.ts';

/** The count as the daemon left it, unless the plan has renewed since. */
export function dataUseWhileStopped({ cloud }: Config, notes: Notes): DataUse | undefined {
  const saved = stateIn(notes, USAGE_KEY).get(USAGE_KEY) as SavedUsage | undefined;
  const renewsOn = cloud?.budget?.renewsOn ?? 1;
  if (!cloud || !saved || Date.now() >= periodOf(saved.atMs, renewsOn).endMs) return undefined;
  return { ...new Usage(saved, saved.atMs).report(renewsOn), forecast_bytes: null };
}
