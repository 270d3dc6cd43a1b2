// Tells a named follower which stored records and corrections it has not handled. It reads changes, handles them, and
// acknowledges them. Until then they come again, and they come in no order. Ingest writes nothing for a batch's sake: the
// ledger's `stored`, less the follower's own ranges, is what is new.
import { countOf, type Range, type RangeSet } from '../../shared/ranges.ts';
import type { Database, Sql } from '../platform/db/database.ts';
import { formatMultirange, parseMultirange } from '../platform/db/multirange.ts';

export interface Change {
  /**
   * `records`: read `seqs`. A seq has no row while it is parked, and comes again when it is replayed.
   * `time_correction`: the records `seqs` have moved from within `oldTimes` to within `newTimes`.
   * `ratio_correction`: the values of the device `deviceKey` within `newTimes` have another ratio.
   */
  kind: 'records' | 'time_correction' | 'ratio_correction';
  /** Null for what the ledger shows. */
  id: string | null;
  gatewayKey: number;
  epochKey: number | null;
  deviceKey: number | null;
  seqs: RangeSet;
  /** As the text of a tstzrange. */
  oldTimes: string | null;
  newTimes: string | null;
  /** The rest of its seqs did not fit into this read. */
  isCut: boolean;
}

export interface Following {
  follower: string;
  now: Date;
  /** An epoch that was caught up with is left alone for this long, so that a gateway's small batches are handled together. */
  restMs: number;
}

const CHANGES_PER_READ = 500;
/** Each can touch far more history than its seqs say. */
const TIME_CORRECTIONS_PER_READ = 20;
/** A gateway that sends more often than this keeps its epoch among those that followers look at. */
const QUIET_MS = 600_000;
const EPOCHS_PER_RELEASE = 500;

// A time in the future is from a wrong clock.
const DUE = `holdfast.unhandled_changes($1) c join holdfast.gateways g on g.key = c.gateway_key
  where coalesce(abs(holdfast.to_ms(c.caught_up_at) - $2::bigint) >= $3, true)`;
const LONGEST_WAITING = `order by c.caught_up_at nulls first limit ${CHANGES_PER_READ}`;

/** It gets all that is stored, or only what is stored from now on. Corrections and replays wait until it has been added. */
export function addFollower(db: Database, name: string, start: 'beginning' | 'now'): Promise<void> {
  return db.transaction(async (tx) => {
    // A change that is being queued meanwhile would otherwise miss this follower.
    await tx.script('lock table holdfast.followers');
    await tx.query(
      `with added as (
         insert into holdfast.followers values ($1)
       ), positions as (
         insert into holdfast.follower_positions (follower, gateway_key, epoch_key, handled)
         select $1, gateway_key, key, stored from holdfast.epochs where not isempty(stored) returning *
       )
       insert into holdfast.follower_queue (follower, gateway_key, kind, epoch_key, seqs)
       select follower, gateway_key, 'records', epoch_key, handled from positions where $2`,
      [name, start === 'beginning'],
    );
  });
}

/** The ids of the gateways whose changes are next, but for those in `skipped`. */
export async function gatewaysWithChanges(sql: Sql, { follower, now, restMs }: Following, skipped: string[]): Promise<string[]> {
  const text = `select distinct id from (select g.id from ${DUE} and g.id <> all($4::text[]) ${LONGEST_WAITING}) next`;
  return (await sql.query<{ id: string }>(text, [follower, now.getTime(), restMs, skipped])).map(({ id }) => id);
}

function firstOf(seqs: RangeSet, count: number): RangeSet {
  let room = count;
  return seqs.flatMap(([first, last]): Range[] => {
    const taken = Math.min(room, last - first + 1);
    room -= taken;
    return taken > 0 ? [[first, first + taken - 1]] : [];
  });
}

/** The next changes of these gateways, with at most `maxSeqs` seqs in all. */
export async function readChanges(sql: Sql, following: Following, gateways: string[], maxSeqs: number): Promise<Change[]> {
  const rows = await sql.query<Omit<Change, 'seqs' | 'isCut'> & { seqs: string }>(
    `select c.kind, c.id, c.gateway_key as "gatewayKey", c.epoch_key as "epochKey", c.device_key as "deviceKey", c.seqs::text,
       c.old_times::text as "oldTimes", c.new_times::text as "newTimes"
     from ${DUE} and g.id = any($4::text[]) ${LONGEST_WAITING}`,
    [following.follower, following.now.getTime(), following.restMs, gateways],
  );
  const changes: Change[] = [];
  let [room, timeCorrections] = [maxSeqs, 0];
  for (const row of rows) {
    if (room === 0) break;
    if (row.kind === 'time_correction' && ++timeCorrections > TIME_CORRECTIONS_PER_READ) continue;
    const all = parseMultirange(row.seqs);
    const seqs = firstOf(all, room);
    changes.push({ ...row, seqs, isCut: countOf(all) > room });
    room -= countOf(seqs);
  }
  return changes;
}

/** For a parameter read with `changesIn`. */
export function formatChanges(changes: Change[]): string {
  return JSON.stringify(changes.map((change) => ({ ...change, seqs: formatMultirange(change.seqs) })));
}

export function changesIn(parameter: string): string {
  return `jsonb_to_recordset(${parameter}::text::jsonb)
    as c (id uuid, "gatewayKey" integer, "epochKey" integer, seqs int8multirange, "oldTimes" tstzrange, "isCut" boolean)`;
}

/** Safe to repeat. In the transaction that handles the changes, it makes that happen exactly once. */
export async function acknowledge(sql: Sql, { follower, now }: Following, changes: Change[]): Promise<void> {
  const isQueued = '(q.follower, q.gateway_key, q.id) = ($1, c."gatewayKey", c.id)';
  await sql.query(
    `with finished as (
       delete from holdfast.follower_queue q using ${changesIn('$2')} where ${isQueued} and c.seqs @> q.seqs
     ), shortened as (
       update holdfast.follower_queue q set seqs = q.seqs - c.seqs from ${changesIn('$2')} where ${isQueued} and not c.seqs @> q.seqs
     )
     insert into holdfast.follower_positions as p (follower, gateway_key, epoch_key, handled, caught_up_at)
     select $1, "gatewayKey", "epochKey", seqs, case when not "isCut" then $3::timestamptz end from ${changesIn('$2')} where id is null
     on conflict (follower, gateway_key, epoch_key) do update
     set handled = p.handled + excluded.handled, caught_up_at = coalesce(excluded.caught_up_at, p.caught_up_at)`,
    [follower, formatChanges(changes), now],
  );
}

/** Parked records that have just been stored. The ledger had their seqs already. */
export async function queueReplayed(tx: Sql, epoch: { gatewayKey: number; key: number }, seqs: number[]): Promise<void> {
  await tx.query(
    `select holdfast.queue_change($1, 'records', $2, range_agg(int8range(seq, seq + 1))) from unnest($3::bigint[]) as seq having count(*) > 0`,
    [epoch.gatewayKey, epoch.key, seqs],
  );
}

/** Takes quiet epochs that every follower has caught up with out of their sight. It never waits for a ledger's row. */
export async function releaseQuietEpochs(sql: Sql, now: Date): Promise<void> {
  await sql.query(
    `update holdfast.epochs set handled_by_all = stored where key = any(array(
       select key from holdfast.epochs e
       where is_followed and coalesce(abs(holdfast.to_ms(received_at) - $1::bigint) > ${QUIET_MS}, true) and not exists (
         select from holdfast.followers f where not exists (
           select from holdfast.follower_positions where (follower, gateway_key, epoch_key) = (f.name, e.gateway_key, e.key) and handled @> e.stored offset 0
         ) offset 0)
       limit ${EPOCHS_PER_RELEASE} for no key update skip locked))`,
    [now.getTime()],
  );
}
