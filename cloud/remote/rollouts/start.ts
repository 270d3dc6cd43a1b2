import type { CloudContext } from '../../platform/feature.ts';
import { onNotice } from '../../platform/notices.ts';
import { startPeriodicWorker } from '../../platform/workers/periodic.ts';
import { addTemplateRoutes } from '../templates/routes.ts';
import { advance, lockRollouts } from './advance.ts';
import { hasHalts, judgeHalts } from './alarm.ts';
import { addRolloutRoutes } from './routes.ts';

const UNDER_WAY_EVERY_MS = 1000;
/** For gateways that return. */
const IDLE_EVERY_MS = 5000;

export function startRollouts(context: CloudContext): void {
  const { db, workers } = context;
  addRolloutRoutes(context);
  addTemplateRoutes(context);
  let isIdle = true;
  const worker = startPeriodicWorker('advance a rollout', workers, async (items) => {
    const open = await db.query<{ id: string; isUnderWay: boolean }>(
      `select r.key::text as id, bool_or(t.state in ('offered', 'trying')) as "isUnderWay"
       from holdfast.rollout_targets t join holdfast.rollouts r on r.key = t.rollout_key
       where t.state in ('waiting', 'offered', 'trying', 'unheard') and (t.state <> 'waiting' or r.halted_at is null)
       group by r.key order by r.key`,
    );
    for (const { id } of open) await items.run([id], () => db.transaction((tx) => advance(tx, Number(id))));
    if (await hasHalts(db)) await db.transaction((tx) => lockRollouts(tx).then(() => judgeHalts(tx)));
    isIdle = !open.some(({ isUnderWay }) => isUnderWay);
    return isIdle ? IDLE_EVERY_MS : UNDER_WAY_EVERY_MS;
  });
  onNotice(db, 'remoteChanged', () => isIdle && worker.wake());
}
