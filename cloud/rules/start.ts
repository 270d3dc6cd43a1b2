// Wires rules, notifications and device commands into the cloud.

import { forgetOldOutages, JUDGE_EVERY_MS } from '../alarms/outages.ts';
import { addAlarmRoutes } from '../alarms/routes.ts';
import { judgeSilences } from '../alarms/silence.ts';
import { addCommandRoutes } from '../commands/routes.ts';
import { startCommandSender } from '../commands/sender.ts';
import { historicalAfterMs } from '../config.ts';
import { mailServerOf } from '../notify/channels.ts';
import { forgetOldDeliveries } from '../notify/deliveries.ts';
import { addNotifyRoutes } from '../notify/routes.ts';
import { startCourier } from '../notify/sender.ts';
import { gatherSummaries } from '../notify/summaries.ts';
import type { CloudContext, Feature } from '../platform/feature.ts';
import { RULES_CHANNEL } from '../platform/notices.ts';
import { type PeriodicWorker, startPeriodicWorker } from '../platform/workers/periodic.ts';
import { startRuleBuffers } from './buffer.ts';
import { startHeartbeatReader } from './heartbeats.ts';
import { ruleIngestHooks } from './hooks.ts';
import { addRuleRoutes } from './routes.ts';

const FORGET_EVERY_MS = 3_600_000;

function startSilenceWatch({ api, db, workers, clock, isReady }: CloudContext): PeriodicWorker {
  let able = false;
  const rounds = startPeriodicWorker('look for silent gateways', workers, async (items) => {
    const wasAble = able;
    able = false;
    if (!(await isReady())) return JUDGE_EVERY_MS;
    await judgeSilences(db, clock.now(), !wasAble, items);
    able = true;
    return JUDGE_EVERY_MS;
  });
  api.addHook('onListen', async () => rounds.wake());
  return rounds;
}

export function startRules(context: CloudContext): Feature {
  const { api, db, clock, workers, redis } = context;
  // A wrong setting stops the start, not the first alarm. By then every module is known, and can be stopped.
  api.addHook('onReady', async () => {
    historicalAfterMs();
    mailServerOf(process.env);
  });
  const courier = startCourier(context);
  const summaries = startPeriodicWorker('gather summaries', workers, (items) => gatherSummaries(db, clock.now(), items));
  const forgetting = startPeriodicWorker('remove old deliveries and outages', workers, async () => {
    const earliestMs = clock.earliestMs();
    if (earliestMs === null) return JUDGE_EVERY_MS;
    await forgetOldOutages(db, new Date(earliestMs));
    return (await forgetOldDeliveries(db, new Date(earliestMs))) ? 0 : FORGET_EVERY_MS;
  });
  forgetting.wake();
  const buffers = redis && startRuleBuffers(context, redis);
  const heartbeats = startHeartbeatReader(context);
  const commands = startCommandSender(context);
  const silenceWatch = startSilenceWatch(context);
  for (const addRoutes of [addAlarmRoutes, addRuleRoutes, addNotifyRoutes, addCommandRoutes]) addRoutes(context);

  db.listen(RULES_CHANNEL, (notice) => {
    const [what, which = ''] = notice?.split(' ') ?? [];
    const missedAny = notice === null;
    if (missedAny || what === 'delivery') courier.wake();
    if (missedAny || what === 'summary') summaries.wake();
    if (missedAny || what === 'fleet') buffers?.rewriteAll();
    if (what === 'device') buffers?.deviceChanged(which);
    if (what === 'gateway') buffers?.gatewayChanged(which);
    if (what === 'command') commands.add(which);
  });
  if (buffers) db.listen('holdfast_device', (device) => (device === null ? buffers.rewriteAll() : buffers.deviceChanged(device)));

  return {
    ...ruleIngestHooks,
    onHeartbeat(gateway, beat) {
      heartbeats.hear(gateway, beat);
      commands.add(gateway);
    },
    stop: async () =>
      void (await Promise.all(
        [silenceWatch, commands, heartbeats, buffers, summaries, forgetting, courier].map((part) => part?.stop()),
      )),
  };
}
