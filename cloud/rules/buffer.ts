// Keeps `device:{device_id}` in Redis equal to what the database holds. A key is always written whole.

import type { CloudContext } from '../platform/feature.ts';
import { onNotice } from '../platform/notices.ts';
import type { GuardedRedis } from '../platform/redis.ts';
import { startPeriodicWorker } from '../platform/workers/periodic.ts';
import { startQueueWorker } from '../platform/workers/queue.ts';
import { buildBuffers } from './buffer-body.ts';

const WRITER_LOCK = 0x62756672;
const DEVICES_PER_STEP = 100;
const LOOK_FOR_MISSING_EVERY_MS = 5000;
const KEYS_PER_LOOK = 500;
const REWRITE_EVERY_MS = 3_600_000;

const keyOf = (device: string): string => `device:${device}`;

export function startRuleBuffers({ db, clock, workers }: CloudContext, redis: GuardedRedis): void {
  async function write(devices: string[]): Promise<void> {
    // What is skipped here is made good when Redis is back.
    if (!redis.isUp()) return;
    // Reading and writing under one lock, no replica can put an older body over a newer one.
    // The second pass is for ids that the first gave out: Redis gets only what is committed.
    for (let written = false; !written; ) {
      written = await db.transaction(async (tx) => {
        await tx.query('select pg_advisory_xact_lock($1)', [WRITER_LOCK]);
        const bodies = await buildBuffers(tx, devices, clock.now());
        const [changes] = await tx.query<{ any: boolean }>('select pg_current_xact_id_if_assigned() is not null as any');
        if (changes?.any) return false;
        const gone = devices.filter((device) => !bodies.has(device)).map(keyOf);
        const kept = new Map([...bodies].map(([device, body]) => [keyOf(device), body]));
        await redis.run((client) => Promise.all([kept.size > 0 && client.mset(kept), gone.length > 0 && client.del(gone)]));
        return true;
      });
    }
  }

  async function idsOf(query: string, values: unknown[] = []): Promise<string[]> {
    return (await db.query<{ id: string }>(query, values)).map(({ id }) => id);
  }

  const common = { what: 'write rule buffers', workers, idsPerStep: DEVICES_PER_STEP };
  const changed = startQueueWorker({ ...common, work: write });
  // Apart from `changed`, so that a trigger does not queue behind the whole fleet.
  const swept = startQueueWorker({ ...common, work: write, restMs: (tookMs) => tookMs });
  const gateways = startQueueWorker({
    ...common,
    async work(keys) {
      (await idsOf('select id from holdfast.devices where gateway_key = any($1::integer[])', [keys.map(Number)])).forEach(
        changed.add,
      );
    },
  });
  const everything = startPeriodicWorker(common.what, workers, async () => {
    // Removed devices too: their keys must go.
    if (redis.isUp()) (await idsOf('select id from holdfast.devices')).forEach(swept.add);
    return REWRITE_EVERY_MS;
  });

  let lookedThrough = '';
  const missing = startPeriodicWorker('look for missing rule buffers', workers, async () => {
    if (!redis.isUp()) return LOOK_FOR_MISSING_EVERY_MS;
    const page = await db.query<{ id: string; expected: boolean }>(
      `select id, exists (select from holdfast.device_groups g where g.device_key = d.key and g.definition is not null offset 0) as expected
       from holdfast.devices d where id > $1 order by id limit $2`,
      [lookedThrough, KEYS_PER_LOOK],
    );
    lookedThrough = page[KEYS_PER_LOOK - 1]?.id ?? '';
    const expected = page.filter((device) => device.expected).map(({ id }) => id);
    const found = expected.length === 0 ? 0 : await redis.run((client) => client.exists(expected.map(keyOf)));
    if (found === undefined || found === expected.length) return LOOK_FOR_MISSING_EVERY_MS;
    expected.forEach(swept.add);
    // Keys seldom go missing alone, so the rest of the fleet is looked at now.
    return lookedThrough === '' ? LOOK_FOR_MISSING_EVERY_MS : 0;
  });

  redis.onBack(everything.wake);
  missing.wake();
  for (const notice of ['deviceChanged', 'deviceGroupsChanged'] as const)
    onNotice(db, notice, (device) => device !== null && changed.add(device));
  onNotice(db, 'gatewayGroupsChanged', (key) => key !== null && gateways.add(key));
  // This also makes good what the others have missed.
  onNotice(db, 'fleetGroupsChanged', everything.wake);
}
