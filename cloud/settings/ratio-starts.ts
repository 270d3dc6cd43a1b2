// A ratio set for the future changes its device when it starts, and nothing is written then. This makes it a change like any other.

import type { CloudContext } from '../platform/feature.ts';
import { onNotice } from '../platform/notices.ts';
import { isAhead } from '../platform/workers/future-times.ts';
import { startPeriodicWorker } from '../platform/workers/periodic.ts';

const SHORTEST_WAIT_MS = 50;
/** Timers do not follow a step of the clock. */
const LONGEST_WAIT_MS = 60_000;

const RATIOS = 'holdfast.ratios r join holdfast.devices d on d.key = r.device_key';
// One that a wrong clock started too soon has to start again.
const IS_DUE = `(not r.started and r.valid_from <= $1 or r.started and ${isAhead('r.valid_from', '$1')})`;

// A trigger raises the device's version. A device that ingest has locked is left for the next round, so that neither waits for the other.
const NOTE_STARTS = `
  update holdfast.ratios set started = not started where (device_key, kind, valid_from) in (
    select r.device_key, r.kind, r.valid_from from ${RATIOS} where ${IS_DUE} and d.id = any($2::text[]) for no key update of r, d skip locked)`;

export function watchRatioStarts({ db, clock, workers }: CloudContext): void {
  const worker = startPeriodicWorker('look for ratios that have started', workers, async (items) => {
    const now = clock.now();
    const due = await db.query<{ id: string }>(`select distinct d.id from ${RATIOS} where ${IS_DUE}`, [now]);
    await items.run(
      due.map(({ id }) => id),
      (ids) => db.query(NOTE_STARTS, [now, ids]),
    );
    const [next] = await db.query<{ ms: number }>(
      `select holdfast.to_ms(valid_from) as ms from ${RATIOS} where not started and d.id <> all($1::text[]) order by valid_from limit 1`,
      [items.setAside()],
    );
    return next ? Math.min(Math.max(next.ms - clock.nowMs(), SHORTEST_WAIT_MS), LONGEST_WAIT_MS) : LONGEST_WAIT_MS;
  });
  onNotice(db, 'deviceChanged', worker.wake);
}
