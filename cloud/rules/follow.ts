// Has fleet rules follow devices that are new, moved, retagged or given another profile. Ingest only sends a notice.
import type { CloudContext } from '../platform/feature.ts';
import { onNotice } from '../platform/notices.ts';
import { startPeriodicWorker } from '../platform/workers/periodic.ts';
import { followSelectors } from './fleet-rules.ts';
import { unfollowedSql } from './selector.ts';

/** For a device that arrived while a rule was being saved, and a gateway that was revoked or admitted again. */
const CHECK_EVERY_MS = 30_000;

export function startFollowing({ db, clock, workers }: CloudContext): void {
  const worker = startPeriodicWorker('assign fleet rules by tag and profile', workers, async (items) => {
    const any = `select from holdfast.fleet_rules where removed_at is null and (tags <> '{}' or profiles <> '{}') limit 1`;
    if ((await db.query(any)).length === 0) return CHECK_EVERY_MS;
    const due = await db.query<{ id: string }>(`select distinct gateway_id as id from (${unfollowedSql('true')}) differences`);
    await items.run(
      due.map(({ id }) => id),
      (ids) => followSelectors(db, ids, clock.now()),
    );
    return CHECK_EVERY_MS;
  });
  onNotice(db, 'deviceChanged', worker.wake);
}
