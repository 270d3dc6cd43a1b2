// Records that were acknowledged but could not be stored as they were: what there is, and storing them after all.

import { decodeBlock } from '../../shared/codec/block.ts';
import { declareLost, lockEpoch } from '../ingest/ledger.ts';
import { MOVED_AT_SQL, PARK_REASON_SQL } from '../ingest/ownership.ts';
import { storeRecordsApart } from '../ingest/salvage.ts';
import { dropParkedDoubles } from '../ingest/twins.ts';
import type { Database, Sql, Transaction } from '../platform/db/database.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { announce } from '../platform/notices.ts';

export interface ParkedFilter {
  gateway?: string;
  device?: string;
}

export interface ParkedGroup {
  gateway_id: string;
  device_id: string | null;
  reason: string;
  /** The gateway that the device belongs to. */
  owner_id: string | null;
  records: number;
  first_received: Date;
  last_received: Date;
}

export interface Replayed {
  stored: number;
  still_parked: number;
  /** It stopped at its limit. */
  more: boolean;
}

export const MAX_PARKED_GROUPS = 10_000;
/** A step holds the epoch's lock, and so holds up that one gateway's acks. */
const RECORDS_PER_STEP = 500;
const MATCHING = `holdfast.parked_records p join holdfast.gateways g on g.key = p.gateway_key
  where ($1::text is null or g.id = $1) and ($2::text is null or p.device_id = $2)`;

export function listParked(sql: Sql, { gateway, device }: ParkedFilter): Promise<ParkedGroup[]> {
  return sql.query(
    `select g.id as gateway_id, p.device_id, p.reason,
       (select o.id from holdfast.devices d join holdfast.gateways o on o.key = d.gateway_key where d.id = p.device_id) as owner_id,
       count(*) as records, min(p.received_time) as first_received, max(p.received_time) as last_received
     from ${MATCHING} group by 1, 2, 3 order by 1, 2, 3 limit ${MAX_PARKED_GROUPS}`,
    [gateway ?? null, device ?? null],
  );
}

interface Step {
  gateway: string;
  epoch: string;
  device: string | null;
  afterSeq: number;
  hooks: IngestHooks[];
}

/** Null when the epoch has nothing more to try. */
async function replayStep(tx: Transaction, step: Step): Promise<{ lastSeq: number; stored: number } | null> {
  const epoch = await lockEpoch(tx, step.gateway, step.epoch);
  if (!epoch) return null;
  await declareLost(tx, epoch, await dropParkedDoubles(tx, epoch), 'sent_under_later_id');
  const taken = await tx.query<{ seq: number; block: Uint8Array; received: string }>(
    `with taken as (
       delete from holdfast.parked_records where gateway_key = $1 and epoch_key = $2 and seq = any(array(
         select p.seq from holdfast.parked_records p
         where p.gateway_key = $1 and p.epoch_key = $2 and p.seq > $3 and ($4::text is null or p.device_id = $4)
           and (p.device_id is null or (
             select ${PARK_REASON_SQL} is null or ${MOVED_AT_SQL} is not null from holdfast.devices d where d.id = p.device_id))
         order by p.seq limit ${RECORDS_PER_STEP}))
       returning seq, block, received_time::text as received
     ) select * from taken order by seq`,
    [epoch.gatewayKey, epoch.key, step.afterSeq, step.device],
  );
  const seqs = taken.map(({ seq }) => seq);
  const lastSeq = seqs.at(-1);
  if (lastSeq === undefined) return null;
  const blocks = taken.map(({ block }) => decodeBlock(epoch.id, Buffer.from(block)));
  const [{ receivedMs }] = (await tx.query('select holdfast.to_ms(holdfast.now()) as "receivedMs"')) as [{ receivedMs: number }];
  const { parked, devices } = await storeRecordsApart({ tx, epoch, receivedMs, hooks: step.hooks }, blocks);
  if (parked.length > 0) {
    await tx.query(
      `update holdfast.parked_records p set received_time = was.received::timestamptz
       from unnest($3::bigint[], $4::text[]) as was (seq, received) where p.gateway_key = $1 and p.epoch_key = $2 and p.seq = was.seq`,
      [epoch.gatewayKey, epoch.key, seqs, taken.map(({ received }) => received)],
    );
  }
  // What was derived from these times, and what is cached of these devices, has to be made again.
  await tx.query(
    `insert into holdfast.time_corrections (epoch_key, old_times, new_times)
     select $2, span, span from (
       select tstzrange(min(event_time), max(event_time), '[]') as span from holdfast.polls
       where gateway_key = $1 and epoch_key = $2 and seq = any($3::bigint[]) having count(*) > 0
     ) replayed`,
    [epoch.gatewayKey, epoch.key, seqs],
  );
  await announce(tx, 'deviceChanged', devices);
  return { lastSeq, stored: taken.length - parked.length };
}

/** Stores the parked records whose cause is mended. It is safe to interrupt, to repeat, and to run beside ingest. */
export async function replayParked(
  db: Database,
  hooks: IngestHooks[],
  { gateway, device, limit = Number.POSITIVE_INFINITY }: ParkedFilter & { limit?: number },
): Promise<Replayed> {
  const filter = [gateway ?? null, device ?? null];
  const epochs = await db.query<{ gateway: string; epoch: string }>(
    `select found.gateway, e.id as epoch from (select distinct g.id as gateway, p.epoch_key from ${MATCHING}) found
     join holdfast.epochs e on e.key = found.epoch_key order by e.key`,
    filter,
  );
  let stored = 0;
  for (const epoch of epochs) {
    for (let afterSeq = 0; stored < limit; ) {
      const done = await db.transaction((tx) => replayStep(tx, { ...epoch, device: device ?? null, afterSeq, hooks }));
      if (!done) break;
      afterSeq = done.lastSeq;
      stored += done.stored;
    }
  }
  const [left] = await db.query<{ count: number }>(`select count(*) from ${MATCHING}`, filter);
  return { stored, still_parked: left?.count ?? 0, more: stored >= limit && left?.count !== 0 };
}
