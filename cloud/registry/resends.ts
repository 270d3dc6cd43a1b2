// Sorts resent readings by each device's duplicate window. Either kind is stored once; this only counts them.
import { Counter } from 'prom-client';
import type { CloudContext } from '../platform/feature.ts';
import type { IngestHooks, StoredBatch } from '../platform/hooks.ts';
import { startQueueWorker } from '../platform/workers/queue.ts';

const DEVICES_PER_STEP = 1000;
/** Past this many waiting for one device, resends go uncounted. */
const MAX_WAITING_GROUPS = 100_000;

export function countResends({ db, workers, metrics }: CloudContext): IngestHooks {
  const waiting = new Map<string, StoredBatch['duplicates']>();
  const resends = new Counter({
    name: 'holdfast_ingest_resends_total',
    help: "Readings that came again: a retry within the device's duplicate window, or a replay after it",
    labelNames: ['kind'],
    registers: [metrics],
  });
  for (const kind of ['retry', 'replay']) resends.inc({ kind }, 0);

  async function count(ids: string[]): Promise<void> {
    const devices = await db.query<{ id: string; windowSec: number }>(
      'select id, duplicate_window_sec as "windowSec" from holdfast.devices where id = any($1::text[])',
      [ids],
    );
    for (const { id, windowSec } of devices) {
      for (const { ageMs, count } of waiting.get(id) ?? [])
        resends.inc({ kind: ageMs < windowSec * 1000 ? 'retry' : 'replay' }, count);
    }
    for (const id of ids) waiting.delete(id);
  }

  const counting = startQueueWorker({ what: 'count resends', workers, idsPerStep: DEVICES_PER_STEP, work: count });
  return {
    onStored({ duplicates }) {
      for (const group of duplicates) {
        const groups = waiting.get(group.device) ?? [];
        if (groups.length < MAX_WAITING_GROUPS) groups.push(group);
        waiting.set(group.device, groups);
        counting.add(group.device);
      }
    },
  };
}
