// One message from a gateway in, its answer out. An ack exists only after the COMMIT that it speaks of.
import { Malformed } from '../../shared/codec/bits.ts';
import { decodeBlocks, weightOf } from '../../shared/codec/block.ts';
import { messageOf } from '../../shared/errors.ts';
import type { Log } from '../../shared/log.ts';
import { CLOUD_CAPABILITIES } from '../../shared/wire/capabilities.ts';
import { decodeFrame, UnreadableBody } from '../../shared/wire/frame.ts';
import type { Message, MessageOf } from '../../shared/wire/messages.ts';
import { hearClocks, tellTime } from '../clock/exchange.ts';
import type { Clock } from '../platform/clock/clock.ts';
import type { Database } from '../platform/db/database.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { type BatchOutcome, storeBatch } from './batch.ts';
import { isDatabaseFailure, isOwnFault, OutOfStep, TooFragmented, watchDatabase } from './faults.ts';
import { markLost, withLockedEpoch } from './ledger.ts';
import type { IngestMetrics } from './metrics.ts';
import { receiveBye, receiveHeartbeat, receiveHello } from './presence.ts';
import type { Quota } from './quota.ts';
import { describeParked, reportFault, reportHookFailure, reportParked } from './report.ts';
import { salvageBatch } from './salvage.ts';
import { receiveSignOfLife, type Signed, type SignOutcome } from './sign-of-life.ts';

export interface IngestParts {
  db: Database;
  log: Log;
  metrics: IngestMetrics;
  hooks: IngestHooks[];
  quota: Quota;
  clock: Clock;
}

/** A gateway that obeys `waitMs` stays far below this. */
const MAX_QUOTA_DEBT_MS = 120_000;

/** Nothing waits for these hooks, and one that fails costs neither the answer nor another hook's turn. */
function tellHooks(parts: IngestParts, gateway: string, name: keyof IngestHooks, tell: (hook: IngestHooks) => unknown): void {
  const report = (error: unknown): void => reportHookFailure(parts, gateway, name, error);
  for (const hook of parts.hooks) {
    try {
      const result = tell(hook);
      if (result instanceof Promise) result.catch(report);
    } catch (error) {
      report(error);
    }
  }
}

async function hearSignOfLife(parts: IngestParts, gateway: string, sign: Signed): Promise<SignOutcome> {
  const outcome = await parts.db.transaction((tx) => receiveSignOfLife(tx, parts.clock, gateway, sign));
  tellHooks(parts, gateway, 'onHeartbeat', (hook) => hook.onHeartbeat?.(gateway));
  return outcome;
}

async function answerAlive(parts: IngestParts, gateway: string, alive: MessageOf<'alive'>): Promise<Message | null> {
  const { epoch, id, isOneWay } = alive;
  const { through, wantsHeartbeat } = await hearSignOfLife(parts, gateway, alive);
  return isOneWay && !wantsHeartbeat ? null : { type: 'ack', epoch, id, through, wantsHeartbeat: wantsHeartbeat || undefined };
}

async function answerBatch(parts: IngestParts, gateway: string, batch: MessageOf<'batch'>): Promise<Message | null> {
  const { db, log, metrics, hooks, quota, clock } = parts;
  const receivedMs = clock.nowMs();
  if (quota.waitMs(gateway) > MAX_QUOTA_DEBT_MS) {
    metrics.refused.inc({ reason: 'over_quota' });
    return null;
  }
  const stopTimer = metrics.commitSeconds.startTimer();
  const block = decodeBlocks(batch.epoch, batch.blocks);
  const arrival = { gateway, receivedMs, hooks };
  const outcomes = await storeBatch(db, arrival, batch, block).then(
    (outcome) => [outcome],
    (error: unknown) => {
      if (!isOwnFault(error)) throw error;
      reportFault(parts, gateway, error);
      return salvageBatch(db, arrival, batch, block);
    },
  );
  const total = (name: 'freshCount' | 'conflicts'): number => outcomes.reduce((sum, outcome) => sum + outcome[name], 0);
  const [freshCount, conflicts, parked] = [
    total('freshCount'),
    total('conflicts'),
    outcomes.flatMap((outcome) => outcome.parked),
  ];
  const { through } = outcomes.at(-1) as BatchOutcome;
  quota.charge(
    gateway,
    block.records.reduce((sum, record) => sum + weightOf(record), 0),
  );
  stopTimer();
  metrics.records.inc({ outcome: 'stored' }, freshCount - parked.length);
  metrics.records.inc({ outcome: 'parked' }, parked.length);
  metrics.records.inc({ outcome: 'duplicate' }, block.records.length - freshCount - conflicts);
  metrics.records.inc({ outcome: 'conflict' }, conflicts);
  reportParked(parts, gateway, parked);
  if (conflicts > 0)
    log.warn(`${gateway} sent ${conflicts} records that differ from those stored under the same identity`, {
      kind: 'conflict',
      gateway,
    });
  for (const outcome of outcomes) tellHooks(parts, gateway, 'onStored', (hook) => hook.onStored?.(outcome));
  const sign = batch.life && (await hearSignOfLife(parts, gateway, batch));
  const remarks = {
    conflicts: conflicts || undefined,
    parked: parked[0] && { count: parked.length, reason: describeParked(parked[0]) },
    waitMs: quota.waitMs(gateway) || undefined,
    wantsHeartbeat: sign?.wantsHeartbeat || undefined,
  };
  const isUsual = through >= block.firstSeq + block.records.length - 1 && !Object.values(remarks).some(Boolean);
  return batch.isOneWay && isUsual ? null : { type: 'ack', epoch: batch.epoch, id: batch.id, through, ...remarks };
}

async function answerMessage(parts: IngestParts, gateway: string, message: Message): Promise<Message | null> {
  const { db, log, clock } = parts;
  const { epoch, id } = message;
  switch (message.type) {
    case 'batch':
      return answerBatch(parts, gateway, message);
    case 'alive':
      return answerAlive(parts, gateway, message);
    case 'loss': {
      const through = await withLockedEpoch(db, gateway, epoch, (tx, locked) =>
        markLost(tx, locked, message.range, message.reason),
      );
      log.warn(`${gateway} declared records ${message.range.join(' to ')} of epoch ${epoch} lost: ${message.reason}`, {
        kind: `lost ${message.reason}`,
        gateway,
      });
      return { type: 'ack', epoch, id, through };
    }
    case 'hello': {
      hearClocks(clock, gateway, message);
      const welcome = await db.transaction((tx) => receiveHello(tx, gateway, message, clock.now()));
      return welcome && { type: 'welcome', epoch, id, ...tellTime(clock, message), ...welcome, capabilities: CLOUD_CAPABILITIES };
    }
    case 'heartbeat': {
      hearClocks(clock, gateway, message);
      const cloned = await db
        .transaction((tx) => receiveHeartbeat(tx, gateway, message, clock.now()))
        .catch((error: unknown) => {
          if (!isOwnFault(error)) throw error;
          // Without a pong the gateway would hang up, and its records would wait too.
          reportFault(parts, gateway, error);
          return false;
        });
      if (cloned)
        log.error(`Two gateways are running as ${gateway}. Both deliver their records; give one of them an id of its own.`, {
          kind: 'clone',
          gateway,
        });
      tellHooks(parts, gateway, 'onHeartbeat', (hook) => hook.onHeartbeat?.(gateway, message));
      return { type: 'pong', epoch, id, ...tellTime(clock, message), cloned };
    }
    case 'call':
      tellHooks(parts, gateway, 'onCall', (hook) => hook.onCall?.(gateway, message));
      return null;
    case 'bye':
      await receiveBye(db, gateway, message, clock.now());
      return null;
    default:
      throw new Malformed(`only the cloud sends ${message.type}`);
  }
}

/** Rejects only when the database fails, and then the message may safely come again. */
export async function answerFrame(parts: IngestParts, gateway: string, payload: Buffer): Promise<Message | null> {
  let message: Message | undefined;
  try {
    message = decodeFrame(payload);
    return await answerMessage({ ...parts, db: watchDatabase(parts.db) }, gateway, message);
  } catch (error) {
    const frame = error instanceof UnreadableBody ? error.frame : message;
    if (frame && error instanceof OutOfStep) return { type: 'greet', epoch: frame.epoch, id: frame.id };
    if (error instanceof TooFragmented) {
      parts.log.warn(`Not acknowledging a message from ${gateway}: ${error.message}`, { kind: 'fragmented', gateway });
      return null;
    }
    if (isDatabaseFailure(error)) throw error;
    if (!(error instanceof Malformed)) {
      // After a nack the gateway would give records up. Unanswered, it keeps them.
      reportFault(parts, gateway, error);
      return null;
    }
    parts.metrics.refused.inc({ reason: 'malformed' });
    parts.log.warn(`Refused a message from ${gateway}: ${messageOf(error)}`, { kind: 'malformed', gateway });
    // A frame that was damaged on its way gets no answer. The gateway sends it again, and nothing is held against it.
    return frame ? { type: 'nack', epoch: frame.epoch, id: frame.id, reason: messageOf(error) } : null;
  }
}
