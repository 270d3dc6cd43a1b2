// One epoch under several gateway ids: a gateway was given a new id, or its card was cloned. Each record is stored under one.
// A later id takes the earlier one's ledger on trust. The other way round only a record's own content counts, so whoever
// has a copy of a card can never talk its original out of a record.
import type { Block } from '../../shared/codec/block.ts';
import { gaps, intersection, type Range, type RangeSet, union } from '../../shared/ranges.ts';
import { digestOf } from '../../shared/records/digest.ts';
import type { StreamRecord } from '../../shared/records/record.ts';
import type { EpochFacts } from '../../shared/wire/messages.ts';
import { type KeptRecord, keptRecords } from '../history/store/kept-records.ts';
import type { Transaction } from '../platform/db/database.ts';
import { parseMultirange } from '../platform/db/multirange.ts';
import type { Epoch } from './ledger.ts';

const ANNOUNCE_LOCK_CLASS = 0x616e6e6f;
const STORE_LOCK_CLASS = 0x7477696e;
const GIVEN = `jsonb_to_recordset($2::text::jsonb) as given (id text, number integer, "bootId" text, "lastSeq" bigint, "endKnown" boolean)`;
const IS_NEW = 'not exists (select from holdfast.epochs e where e.gateway_key = $1 and e.id = given.id)';
const IS_SAME = '(t.id, t.boot_id, t.number) = (given.id, given."bootId", given.number)';
/** Leaves the ledger far from its limit, whatever one more batch does to it. */
const MAX_RANGES_FOR_TAKING_OVER = 5000;

/** SQL: from the first to the last record that is parked under the epoch `key` because its device is another gateway's. */
const foreignSpan = (gatewayKey: string, key: string): string => `coalesce((
  select int8multirange(int8range(min(seq), max(seq), '[]')) from holdfast.parked_records
  where (gateway_key, epoch_key) = (${gatewayKey}, ${key}) and reason = 'device_of_other_gateway' having count(*) > 0), '{}')`;

/** SQL: the twins `w` have the same layout under each number. A reading's digest covers only the number. */
const LAYOUTS_AGREE = `not exists (
  select from holdfast.epoch_layouts own join holdfast.epoch_layouts other using (number)
  where own.epoch_key = w.epoch_key and other.epoch_key = w.twin_key and own.layout_key <> other.layout_key)`;

/** Two clones that announce an epoch at once must see each other. One lock for each first byte keeps the locks few. */
export async function lockNewEpochs(tx: Transaction, gatewayKey: number, epochs: EpochFacts[]): Promise<void> {
  await tx.query(
    `select pg_advisory_xact_lock(${ANNOUNCE_LOCK_CLASS}, byte)::text
     from (select distinct get_byte(decode(id, 'hex'), 0) as byte from ${GIVEN} where ${IS_NEW} order by 1) bytes`,
    [gatewayKey, JSON.stringify(epochs)],
  );
}

/** The ids of those that this gateway never announced, and that are stored whole under other ids. */
export async function deliveredElsewhere(tx: Transaction, gatewayKey: number, epochs: EpochFacts[]): Promise<Set<string>> {
  const rows = await tx.query<{ id: string }>(
    `select given.id from ${GIVEN}
     where "endKnown" and ${IS_NEW} and (
       select range_agg(t.stored - ${foreignSpan('t.gateway_key', 't.key')}) @> int8range(1, "lastSeq" + 1) from holdfast.epochs t where ${IS_SAME})`,
    [gatewayKey, JSON.stringify(epochs)],
  );
  return new Set(rows.map(({ id }) => id));
}

/** Links these announced epochs to their twins, and settles what earlier ids have stored of them. */
export async function inheritLedgers(tx: Transaction, gatewayKey: number, epochs: EpochFacts[]): Promise<void> {
  const values = [gatewayKey, JSON.stringify(epochs)];
  const twins = await tx.query<{ key: number }>(
    `select t.key from ${GIVEN} join holdfast.epochs t on ${IS_SAME}
     where exists (select from holdfast.epochs e where (e.id, e.boot_id, e.number) = (t.id, t.boot_id, t.number) and e.key <> t.key)
       and exists (select from holdfast.epochs e where (e.gateway_key, e.id, e.boot_id) = ($1, t.id, t.boot_id))`,
    values,
  );
  if (twins.length === 0) return;
  await tx.query('update holdfast.epochs set has_twin = true where key = any($1::integer[]) and not has_twin', [
    twins.map(({ key }) => key),
  ]);
  await tx.query(
    `with inherited as (
       select e.key, (range_agg(w.twin_stored - ${foreignSpan('w.twin_gateway_key', 'w.twin_key')})
         * int8multirange(int8range(1, given."lastSeq" + 1))) - e.stored - e.lost as seqs
       from ${GIVEN} join holdfast.epochs e on e.gateway_key = $1 and e.id = given.id
       join holdfast.twin_epochs w on w.epoch_key = e.key and w.twin_is_older
       group by e.key, given."lastSeq"
     ), ledger as (
       update holdfast.epochs e set lost = lost + seqs from inherited where e.key = inherited.key and not isempty(seqs)
     )
     insert into holdfast.declared_losses as d (epoch_key, reason, seqs)
     select key, 'sent_under_earlier_id', seqs from inherited where not isempty(seqs)
     on conflict (epoch_key, reason) do update set seqs = d.seqs + excluded.seqs`,
    values,
  );
}

/** Every seq that the ledger of a twin has as stored. */
export async function claimedByTwins(tx: Transaction, epoch: Epoch, which: 'older' | 'all'): Promise<RangeSet> {
  if (!epoch.hasTwin) return [];
  const [row] = await tx.query<{ seqs: string | null }>(
    'select range_agg(twin_stored)::text as seqs from holdfast.twin_epochs where epoch_key = $1 and (twin_is_older or $2)',
    [epoch.key, which === 'all'],
  );
  return parseMultirange(row?.seqs ?? '{}');
}

/** Until this transaction ends, no twin stores anything. */
export async function lockTwins(tx: Transaction, epoch: Epoch): Promise<void> {
  if (epoch.hasTwin) await tx.query(`select pg_advisory_xact_lock(${STORE_LOCK_CLASS}, hashtext($1))::text`, [epoch.id]);
}

/**
 * The seqs of `block` whose very records are kept under another id and not under this one. A copy that is parked for being
 * another gateway's does not count, since this may be that gateway.
 */
export async function storedByTwins(tx: Transaction, epoch: Epoch, { firstSeq, records }: Block): Promise<RangeSet> {
  if (!epoch.hasTwin) return [];
  await lockTwins(tx, epoch);
  const range: Range = [firstSeq, firstSeq + records.length - 1];
  const mayTakeOver = epoch.stored.length + epoch.lost.length < MAX_RANGES_FOR_TAKING_OVER;
  const twins = await tx.query<{ gatewayKey: number; key: number }>(
    `select twin_gateway_key as "gatewayKey", twin_key as key from holdfast.twin_epochs w
     where w.epoch_key = $1 and (w.twin_is_older or ${LAYOUTS_AGREE})`,
    [epoch.key],
  );
  let copies: KeptRecord[] = [];
  for (const twin of twins) copies = copies.concat(await keptRecords(tx, twin, range));
  // Retention leaves nothing to compare with.
  const kept = union(
    copies.map(({ seq }): Range => [seq, seq]),
    [],
  );
  const expired = intersection(await claimedByTwins(tx, epoch, 'older'), gaps(kept, range));
  const same = copies.flatMap(({ seq, digest, parkReason }): Range[] =>
    !(mayTakeOver && parkReason === 'device_of_other_gateway') && digestOf(records[seq - firstSeq] as StreamRecord) === digest
      ? [[seq, seq]]
      : [],
  );
  return union(same, expired).flatMap((seqs) => gaps(epoch.stored, seqs));
}

/** Removes the parked records that a twin has stored, and returns their seqs, which the ledger then no longer has as stored. */
export async function dropParkedDoubles(tx: Transaction, epoch: Epoch): Promise<RangeSet> {
  if (!epoch.hasTwin) return [];
  await lockTwins(tx, epoch);
  const [row] = await tx.query<{ seqs: string }>(
    `with gone as (
       delete from holdfast.parked_records p where gateway_key = $1 and epoch_key = $2 and exists (
         select from holdfast.twin_epochs w join holdfast.stored_digests r on (r.gateway_key, r.epoch_key) = (w.twin_gateway_key, w.twin_key)
         where w.epoch_key = $2 and r.seq = p.seq and r.digest = p.digest and ${LAYOUTS_AGREE})
       returning seq
     )
     update holdfast.epochs set stored = stored - seqs from (select range_agg(int8range(seq, seq + 1)) as seqs from gone) dropped
     where key = $2 and seqs is not null returning seqs::text`,
    [epoch.gatewayKey, epoch.key],
  );
  return parseMultirange(row?.seqs ?? '{}');
}
