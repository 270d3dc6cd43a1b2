// One message from a gateway in, its answer out. An ack exists only after the COMMIT that it speaks of.
import { Malformed } from '../../shared/codec/bits.ts';
import { decodeBlocks, weightOf } from '../../shared/codec/block.ts';
import { messageOf } from '../../shared/errors.ts';
import type { Log } from '../../shared/log.ts';
import { decodeFrame, UnreadableBody } from '../../shared/wire/frame.ts';
import type { Message, MessageOf } from '../../shared/wire/messages.ts';
import type { Clock } from '../clock/clock.ts';
import { hearClocks, tellTime } from '../clock/exchange.ts';
import type { Database } from '../db/database.ts';
import { storeBatch } from './batch.ts';
import { isDataError } from './events.ts';
import type { IngestHooks } from './hooks.ts';
import { lockEpoch, markLost } from './ledger.ts';
import type { IngestMetrics } from './metrics.ts';
import { receiveBye, receiveHeartbeat, receiveHello } from './presence.ts';
import type { Quota } from './quota.ts';
import { OutOfStep } from './records.ts';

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

async function answerBatch(parts: IngestParts, gateway: string, batch: MessageOf<'batch'>): Promise<Message | null> {
  const { db, log, metrics, hooks, quota, clock } = parts;
  const receivedMs = clock.nowMs();
  if (quota.waitMs(gateway) > MAX_QUOTA_DEBT_MS) {
    metrics.refused.inc({ reason: 'over_quota' });
    return null;
  }
  const stopTimer = metrics.commitSeconds.startTimer();
  const block = decodeBlocks(batch.epoch, batch.blocks);
  const outcome = await storeBatch(db, { gateway, receivedMs, hooks }, batch, block);
  const { through, freshCount, conflicts, parked } = outcome;
  quota.charge(
    gateway,
    block.records.reduce((sum, record) => sum + weightOf(record), 0),
  );
  stopTimer();
  metrics.records.inc({ outcome: 'stored' }, freshCount - parked.length);
  metrics.records.inc({ outcome: 'parked' }, parked.length);
  metrics.records.inc({ outcome: 'duplicate' }, block.records.length - freshCount - conflicts);
  metrics.records.inc({ outcome: 'conflict' }, conflicts);
  const parkedFor = parked[0] && [parked[0].reason, parked[0].device].filter(Boolean).join(': ');
  if (parkedFor) log.warn(`Parked ${parked.length} records of ${gateway} (${parkedFor})`);
  if (conflicts > 0) log.warn(`${gateway} sent ${conflicts} records that differ from those stored under the same identity`);
  for (const hook of hooks) hook.onStored?.(outcome);
  return {
    type: 'ack',
    epoch: batch.epoch,
    id: batch.id,
    through,
    conflicts: conflicts || undefined,
    parked: parkedFor ? { count: parked.length, reason: parkedFor } : undefined,
    waitMs: quota.waitMs(gateway) || undefined,
  };
}

async function answerMessage(parts: IngestParts, gateway: string, message: Message): Promise<Message | null> {
  const { db, log, hooks, clock } = parts;
  const { epoch, id } = message;
  switch (message.type) {
    case 'batch':
      return answerBatch(parts, gateway, message);
    case 'loss': {
      const through = await db.transaction(async (tx) => {
        const locked = await lockEpoch(tx, gateway, epoch);
        if (!locked) throw new OutOfStep('the epoch is not known');
        return markLost(tx, locked, message.range, message.reason);
      });
      log.warn(`${gateway} declared records ${message.range.join(' to ')} of epoch ${epoch} lost: ${message.reason}`);
      return { type: 'ack', epoch, id, through };
    }
    case 'hello': {
      hearClocks(clock, gateway, message);
      const welcome = await db.transaction((tx) => receiveHello(tx, gateway, message, clock.now()));
      return welcome && { type: 'welcome', epoch, id, ...tellTime(clock, message), ...welcome };
    }
    case 'heartbeat': {
      hearClocks(clock, gateway, message);
      const cloned = await db.transaction((tx) => receiveHeartbeat(tx, gateway, message, clock.now()));
      if (cloned)
        log.error(`Two gateways are running as ${gateway}. Both deliver their records; give one of them an id of its own.`);
      for (const hook of hooks) hook.onHeartbeat?.(gateway, message);
      return { type: 'pong', epoch, id, ...tellTime(clock, message), cloned };
    }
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
    return await answerMessage(parts, gateway, message);
  } catch (error) {
    const frame = error instanceof UnreadableBody ? error.frame : message;
    if (frame && error instanceof OutOfStep) return { type: 'greet', epoch: frame.epoch, id: frame.id };
    if (!(error instanceof Malformed || isDataError(error))) throw error;
    parts.metrics.refused.inc({ reason: 'malformed' });
    parts.log.warn(`Refused a message from ${gateway}: ${messageOf(error)}`);
    // A frame that was damaged on its way gets no answer. The gateway sends it again, and nothing is held against it.
    return frame ? { type: 'nack', epoch: frame.epoch, id: frame.id, reason: messageOf(error) } : null;
  }
}
