// Answers gateways' calls, and nudges a gateway while something waits for it.
import type * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { type MessageOf, UNADDRESSED } from '../../shared/wire/messages.ts';
import type { Sql } from '../platform/db/database.ts';
import type { CloudContext } from '../platform/feature.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { announce, onNotice } from '../platform/notices.ts';
import { startQueueWorker } from '../platform/workers/queue.ts';

export interface Caller {
  id: string;
  key: number;
  /** That of the run that calls. */
  epochKey: number;
}

type Answer = { body?: unknown; data?: Buffer } | undefined;

export interface Calls {
  /** A call may come twice, and to any replica. A UsageError refuses it; after any other error the gateway asks again. */
  answer<Body>(
    topic: string,
    schema: z.ZodType<Body>,
    handler: (caller: Caller, body: Body, data: Buffer) => Promise<Answer>,
  ): void;
  /**
   * `condition` is SQL on the row `g` of `holdfast.gateways`. It is looked at after each heartbeat and `wakeGateways`.
   * Each nudge costs the site data, so it must turn false once the gateway has taken or refused what waits.
   */
  nudgeWhile(topic: string, condition: string): void;
}

const GATEWAYS_PER_STEP = 500;
/** Calls beyond these are dropped, and come again. */
const MAX_WAITING_PER_GATEWAY = 16;
const MAX_CALL_BYTES = 65_536;

/** Call it in the transaction that leaves something for these gateways. */
export function wakeGateways(sql: Sql, ids: string[]): Promise<void> {
  return announce(sql, 'remoteChanged', ids);
}

export function startCalls({ db, log, workers, gateways }: CloudContext): Calls & IngestHooks {
  const handlers = new Map<string, (caller: Caller, call: MessageOf<'call'>) => Promise<Answer>>();
  const conditions: string[] = [];
  const waiting = new Map<string, MessageOf<'call'>[]>();

  async function reply(gateway: string, call: MessageOf<'call'>): Promise<void> {
    const [caller] = await db.query<Caller>(
      `select g.id, g.key, e.key as "epochKey" from holdfast.gateways g join holdfast.epochs e on e.gateway_key = g.key
       where g.id = $1 and e.id = $2 and g.revoked_at is null`,
      [gateway, call.epoch],
    );
    if (!caller) return;
    const frame = { type: 'reply', epoch: call.epoch, id: call.id } as const;
    try {
      const handler = handlers.get(call.topic);
      if (!handler) throw new UsageError(`this cloud does not know "${call.topic}"; upgrade it`);
      const { body, data } = (await handler(caller, call)) ?? {};
      gateways.send(gateway, { ...frame, body, blocks: data ? [data] : [] });
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      const refusal = error.message.replace(/\p{Cc}/gu, ' ').slice(0, 1000);
      log.warn(`Refused a call from ${gateway}: ${refusal}`, { kind: 'call', gateway });
      gateways.send(gateway, { ...frame, refusal, blocks: [] });
    }
  }

  /** One call of each gateway in turn. */
  async function answerNext(ids: string[]): Promise<void> {
    for (const gateway of ids) {
      const call = waiting.get(gateway)?.shift();
      if (waiting.get(gateway)?.length) answering.add(gateway);
      else waiting.delete(gateway);
      if (call) await reply(gateway, call);
    }
  }

  async function nudge(ids: string[]): Promise<void> {
    const due = await db.query<{ id: string; topics: string[] }>(
      `select id, array_remove(array[${conditions.join(', ')}]::text[], null) as topics from holdfast.gateways g
       where id = any($1::text[]) and revoked_at is null and disconnected_at is null and capabilities ? 'calls'`,
      [ids.filter(gateways.reaches)],
    );
    for (const { id, topics } of due) if (topics.length > 0) gateways.send(id, { type: 'nudge', ...UNADDRESSED, topics });
  }

  const answering = startQueueWorker({ what: 'answer gateways', workers, idsPerStep: 1, work: answerNext });
  const nudging = startQueueWorker({ what: 'nudge gateways', workers, idsPerStep: GATEWAYS_PER_STEP, work: nudge });
  // A notice that was missed is made good by the next heartbeat.
  onNotice(db, 'remoteChanged', (gateway) => gateway !== null && gateways.reaches(gateway) && nudging.add(gateway));

  return {
    answer(topic, schema, handler): void {
      handlers.set(topic, async (caller, { body, blocks }) => {
        const { data, error } = schema.safeParse(body);
        if (error) throw new UsageError(`${[topic, ...(error.issues[0]?.path ?? [])].join('.')}: ${error.issues[0]?.message}`);
        return handler(caller, data, Buffer.concat(blocks));
      });
    },
    nudgeWhile: (topic, condition) => void conditions.push(`case when ${condition} then '${topic}' end`),
    onHeartbeat: nudging.add,
    onCall(gateway, call): void {
      const calls = waiting.get(gateway) ?? [];
      const bytes = call.blocks.reduce((sum, block) => sum + block.length, JSON.stringify(call.body ?? null).length);
      if (bytes > MAX_CALL_BYTES) {
        const refusal = `a call holds at most ${MAX_CALL_BYTES} bytes, and this one for "${call.topic}" has ${bytes}`;
        log.warn(`Refused a call from ${gateway}: ${refusal}`, { kind: 'call', gateway });
        gateways.send(gateway, { type: 'reply', epoch: call.epoch, id: call.id, refusal, blocks: [] });
        return;
      }
      if (calls.length >= MAX_WAITING_PER_GATEWAY) return;
      waiting.set(gateway, [...calls, call]);
      answering.add(gateway);
    },
  };
}
