// Dates stored records again, after their gateway has learnt better. A boot can hold millions, so it goes in bounded steps.

import {
  type Confirmations,
  confirmationsOf,
  eventMsOf,
  monoMsAt,
  type Timeline,
  trustOf,
} from '../../../shared/clock/timeline.ts';
import type { Range } from '../../../shared/ranges.ts';
import type { ClockTrust } from '../../../shared/records/record.ts';
import type { Database, Sql } from '../../platform/db/database.ts';
import { ALL_OR_NOTHING, type Items } from '../../platform/workers/isolation.ts';

/** Records are in the order of their commits, and a poll is stamped up to its timeouts earlier. */
const OUT_OF_ORDER_MS = 600_000;

const SEQS_PER_STEP = 10_000;

/** The column `corrected` of polls and events. */
export const CORRECTED: Record<ClockTrust, boolean | null> = { synced: null, corrected: true, unsynced: false };

interface Dated {
  seq: number;
  eventMs: number;
  wallMs: number;
  /** Null for a record that the gateway stamped as synced. */
  monoMs: number | null;
  corrected: boolean | null;
}

interface Piece {
  gatewayKey: number;
  epochKey: number;
  range: Range;
  confirmations: Confirmations;
  fromMonoMs: number;
}

/** Returns the earliest monotonic time that it came across. */
async function correctTable(tx: Sql, table: 'polls' | 'events', piece: Piece): Promise<number> {
  const { gatewayKey, epochKey, range, confirmations, fromMonoMs } = piece;
  const within = 'gateway_key = $1 and epoch_key = $2 and r.seq between $3 and $4';
  const rows = await tx.query<Dated>(
    `select seq, holdfast.to_ms(event_time) as "eventMs", holdfast.to_ms(coalesce(original_time, event_time)) as "wallMs", mono_ms as "monoMs", corrected
     from holdfast.${table} r where ${within}`,
    [gatewayKey, epochKey, ...range],
  );
  let earliestMs = Number.POSITIVE_INFINITY;
  const mended = rows.flatMap((row) => {
    const stamp = { synced: row.monoMs === null, wallMs: row.wallMs, monoMs: row.monoMs ?? monoMsAt(confirmations, row.wallMs) };
    earliestMs = Math.min(earliestMs, stamp.monoMs);
    const [eventMs, corrected] = [eventMsOf(stamp, confirmations), CORRECTED[trustOf(stamp, confirmations)]];
    const isSame = stamp.monoMs < fromMonoMs || (eventMs === row.eventMs && corrected === row.corrected);
    return isSame ? [] : [{ seq: row.seq, new_ms: eventMs, old_ms: row.eventMs, mono: stamp.monoMs, verdict: corrected }];
  });
  if (mended.length === 0) return earliestMs;
  await tx.query(
    `with moved as (
       update holdfast.${table} r
       set original_time = coalesce(original_time, event_time), event_time = holdfast.from_ms(new_ms), mono_ms = mono, corrected = verdict
       from json_to_recordset($5::text::json) as given (seq bigint, new_ms bigint, old_ms bigint, mono bigint, verdict boolean)
       where ${within} and r.seq = given.seq returning r.seq, holdfast.from_ms(old_ms) as was, event_time
     )
     select holdfast.queue_change($1, 'time_correction', $2, range_agg(int8range(seq, seq + 1)),
       tstzrange(min(was), max(was), '[]'), tstzrange(min(event_time), max(event_time), '[]'))
     from moved having count(*) > 0`,
    [gatewayKey, epochKey, ...range, JSON.stringify(mended)],
  );
  return earliestMs;
}

/** Corrects the newest `maxSeqs` records that an epoch still has waiting. Returns whether more may wait. */
export async function correctTimes(tx: Sql, gatewayKey: number, epochKey: number, maxSeqs: number): Promise<boolean> {
  const keys = [gatewayKey, epochKey];
  const pending = 'holdfast.pending_corrections where gateway_key = $1 and epoch_key = $2';
  const [due] = await tx.query<{ first: number; last: number; fromMonoMs: number }>(
    `select lower(seqs) as first, upper(seqs) - 1 as last, from_mono_ms as "fromMonoMs" from ${pending} for update skip locked`,
    keys,
  );
  if (!due) return false;
  // Read after the lock: whoever changes the timeline later waits for it, and then asks for everything again.
  const [epoch] = await tx.query<{ timeline: Timeline | null; offsetMs: number | null }>(
    'select timeline, true_offset_ms as "offsetMs" from holdfast.epochs where gateway_key = $1 and key = $2',
    keys,
  );
  const range: Range = [Math.max(due.first, due.last - maxSeqs + 1), due.last];
  const confirmations = confirmationsOf(epoch?.timeline, epoch?.offsetMs ?? null);
  const piece = { gatewayKey, epochKey, range, confirmations, fromMonoMs: due.fromMonoMs };
  const earliestMs = Math.min(await correctTable(tx, 'events', piece), await correctTable(tx, 'polls', piece));
  const isDone = range[0] === due.first || (due.fromMonoMs > 0 && earliestMs < due.fromMonoMs - OUT_OF_ORDER_MS);
  if (isDone) await tx.query(`delete from ${pending}`, keys);
  else {
    await tx.query(
      'update holdfast.pending_corrections set seqs = seqs * int8multirange(int8range(null, $3)) where gateway_key = $1 and epoch_key = $2',
      [...keys, range[0]],
    );
  }
  return !isDone;
}

/** One step. Returns whether there was anything to do. */
export async function correctSomeTimes(db: Database, items: Items = ALL_OR_NOTHING): Promise<boolean> {
  const [due] = await db.query<{ gateway: number; epoch: number; name: string }>(
    `select * from (
       select c.gateway_key as gateway, c.epoch_key as epoch, 'epoch ' || e.id || ' of ' || g.id as name
       from holdfast.pending_corrections c join holdfast.epochs e on e.key = c.epoch_key join holdfast.gateways g on g.key = c.gateway_key
     ) pending where name <> all($1::text[]) order by random() limit 1`,
    [items.setAside()],
  );
  if (due) await items.run([due.name], () => db.transaction((tx) => correctTimes(tx, due.gateway, due.epoch, SEQS_PER_STEP)));
  return due !== undefined;
}
