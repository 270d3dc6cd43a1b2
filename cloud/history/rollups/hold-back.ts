// While backlogs drain, they come before rollups.
import type { Stamp } from '../../../shared/records/record.ts';

/** Coverage calls such a poll filled in. */
const LATE_AFTER_MS = 120_000;
/** Late records only: a large fleet stores more than this all day, and its rollups have to keep up. */
const DRAIN_RECORDS_PER_SECOND = 20_000;
const CHECK_EVERY_MS = 1000;
/** Even so, history is updated this often, so that rollups never starve. */
const MAX_CHECKS = 20;

export interface HoldBack {
  /** `records` are consecutive, so the first speaks for their age. */
  noteStored(records: readonly Pick<Stamp, 'wallMs'>[], receivedMs: number): void;
  /** How long to wait before asking again. Zero when rollups may run. */
  waitMs(): number;
}

export function holdBackForDrains(monoMs: () => number): HoldBack {
  let checks = 0;
  let lateRecords = 0;
  let countedSinceMs = monoMs();

  function isDraining(): boolean {
    const rate = (1000 * lateRecords) / Math.max(monoMs() - countedSinceMs, CHECK_EVERY_MS);
    lateRecords = 0;
    countedSinceMs = monoMs();
    return rate > DRAIN_RECORDS_PER_SECOND;
  }

  return {
    noteStored(records, receivedMs) {
      if (records[0] && receivedMs - records[0].wallMs > LATE_AFTER_MS) lateRecords += records.length;
    },
    waitMs() {
      checks = checks < MAX_CHECKS && isDraining() ? checks + 1 : 0;
      return checks > 0 ? CHECK_EVERY_MS : 0;
    },
  };
}
