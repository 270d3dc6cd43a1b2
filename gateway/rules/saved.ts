// Groups' state in the outbox database.
import type { Stamp } from '../../shared/records/record.ts';
import type { AlarmBody, Cause } from '../../shared/rules/events.ts';
import { afterReboot, type GroupMemory } from '../../shared/rules/state.ts';

export const GROUP_PREFIX = 'rules/group/';

export type GroupIdentity = Pick<AlarmBody, 'device' | 'name' | 'origin' | 'hash'>;

/** What the gateway keeps of an active alarm, beside the evaluator's state. */
export interface AlarmNotes {
  /** The command whose register the group holds. */
  held: string | null;
  /** Its own write was refused or did not succeed, so it keeps out only other values. */
  unwritten?: boolean;
  /** Why it triggered. */
  causes: Cause[];
}

export interface SavedGroup {
  identity: GroupIdentity;
  /** When it was saved. The monotonic times in `memory` belong to this boot. */
  at: Stamp & { bootId: string };
  memory: GroupMemory;
  notes: AlarmNotes;
}

export function groupKey({ device, origin, name }: Omit<GroupIdentity, 'hash'>): string {
  return `${GROUP_PREFIX}${device}/${origin}/${name}`;
}

/** A saved group's memory on the present boot's monotonic clock. */
export function recall({ at, memory }: SavedGroup, bootId: string, now: Stamp): GroupMemory {
  if (at.bootId === bootId) return memory;
  const wallElapsedMs = now.wallMs - at.wallMs;
  const exact = at.synced && now.synced && wallElapsedMs >= now.monoMs;
  // Without two true dates, all that is certain is that it was before this boot.
  const elapsedMs = exact ? wallElapsedMs : now.monoMs;
  return afterReboot(memory, now.monoMs - elapsedMs - at.monoMs, exact);
}
