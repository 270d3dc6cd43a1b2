// The epochs that a hello lists, and the ledgers that answer it. A gateway's epochs get their keys in stream order.
import { countOf, intersection, type RangeSet } from '../../shared/ranges.ts';
import { type Card, type EpochFacts, MAX_EPOCHS_PER_MESSAGE, type MessageOf } from '../../shared/wire/messages.ts';
import type { Transaction } from '../platform/db/database.ts';
import { formatMultirange, parseMultirange } from '../platform/db/multirange.ts';
import { OutOfStep } from './faults.ts';
import { ledgerOf } from './ledger.ts';
import { bootTimesOf, learnTrueTime } from './true-time.ts';
import { deliveredElsewhere, inheritLedgers, lockNewEpochs } from './twins.ts';

type Hello = MessageOf<'hello'>;
export type Comparison = Pick<MessageOf<'welcome'>, 'knowsAfter' | 'ledgers' | 'wanted'>;

/** Past this many unannounced starts, a gateway has to list its epochs in order. */
const MAX_RESERVED_KEYS = 100_000;
const NEXT_KEY = `nextval(pg_get_serial_sequence('holdfast.epochs', 'key'))`;
const LISTED = `rows from (jsonb_to_recordset($2::text::jsonb) as (id text, number integer, "bootId" text, "lastSeq" bigint, "endKnown" boolean))
  with ordinality as listed (id, number, boot_id, last_seq, end_known, position)`;
const MAY_GET_MORE = '(held_through is null or not isempty(holdfast.awaited_seqs(epochs)))';

/** The start numbers of those of these epochs that are known, by id. */
async function knownAmong(tx: Transaction, gatewayKey: number, ids: (string | null | undefined)[]): Promise<Map<string, number>> {
  const rows = await tx.query<{ id: string; number: number }>(
    'select id, number from holdfast.epochs where gateway_key = $1 and id = any($2::text[])',
    [gatewayKey, ids.filter(Boolean)],
  );
  return new Map(rows.map(({ id, number }) => [id, number]));
}

/**
 * Draws keys for the epochs that lie between the newest known one and those listed. So every epoch before a known one is
 * known or has its key, in any backup too. False when they are too many.
 */
async function reserveKeys(tx: Transaction, gatewayKey: number, hello: Hello, card: Card, newestKnown: number): Promise<boolean> {
  const [oldestListed, running] = [hello.epochs[0], hello.epochs.at(-1)] as [EpochFacts, EpochFacts];
  if (running.id !== hello.epoch) throw new OutOfStep('the running epoch is not known');
  const missing = intersection(card.holds, [[newestKnown + 1, oldestListed.number - 1]]);
  if (countOf(missing) > MAX_RESERVED_KEYS) return false;
  // What another card left reserved would put this one's epochs before that card's.
  const ours = intersection(card.holds, [[1, Math.max(newestKnown, oldestListed.number - 1)]]);
  await tx.query(
    'delete from holdfast.reserved_epoch_keys where gateway_key = $1 and not $2::text::int8multirange @> number::bigint',
    [gatewayKey, formatMultirange(ours)],
  );
  if (missing.length === 0) return true;
  await tx.query(
    `insert into holdfast.reserved_epoch_keys select $1, number, ${NEXT_KEY} from (
       select number from unnest($2::text::int8multirange) as span, generate_series(lower(span), upper(span) - 1) as numbers (number)
       where not exists (select from holdfast.reserved_epoch_keys r where (r.gateway_key, r.number) = ($1, numbers.number)) order by number
     ) missing`,
    [gatewayKey, formatMultirange(missing)],
  );
  return true;
}

async function insertEpochs(tx: Transaction, gatewayKey: number, hello: Hello, epochs: EpochFacts[]): Promise<void> {
  await tx.query(
    `with reserved as (
       delete from holdfast.reserved_epoch_keys where gateway_key = $1 and number = any($3::integer[]) returning number, key
     )
     insert into holdfast.epochs (key, gateway_key, id, number, boot_id) overriding system value
     select coalesce(key, ${NEXT_KEY}), $1, id, number, boot_id from (
       select listed.*, reserved.key from ${LISTED} left join reserved on reserved.number = listed.number and listed.id <> $4
       where not exists (select from holdfast.epochs e where e.gateway_key = $1 and e.id = listed.id) order by position
     ) fresh on conflict do nothing`,
    [gatewayKey, JSON.stringify(epochs), hello.card ? hello.epochs.map(({ number }) => number) : [], hello.epoch],
  );
}

async function noteEnds(tx: Transaction, gatewayKey: number, hello: Hello, now: Date): Promise<void> {
  // A card restored from an image believes that an epoch ended where the image was taken. The cloud may know better.
  await tx.query(
    `update holdfast.epochs e set
       accepted_seq = greatest(accepted_seq, last_seq),
       end_seq = case when end_known and last_seq >= accepted_seq then last_seq when end_seq >= last_seq then end_seq end,
       held_through = case when e.id = $3 then held_through else last_seq end,
       ended_at = case when e.id = $3 then ended_at else coalesce(ended_at, $4) end
     from ${LISTED} where e.gateway_key = $1 and e.id = listed.id`,
    [gatewayKey, JSON.stringify(hello.epochs), hello.epoch, now],
  );
}

/** Beside the listed epochs, those still awaited that the gateway may have to disown. */
async function ledgersFor(tx: Transaction, gatewayKey: number, { epochs, card }: Hello): Promise<Comparison['ledgers']> {
  const rows = await tx.query<{ id: string; settled: string }>(
    `select id, (stored + lost)::text as settled from holdfast.epochs
     where gateway_key = $1 and (id = any($2::text[]) or
       ${MAY_GET_MORE} and (number = any($4::integer[]) or not $5::text::int8multirange @> number::bigint))
     order by id = any($2::text[]) desc, key limit $3`,
    [
      gatewayKey,
      epochs.map(({ id }) => id),
      epochs.length + MAX_EPOCHS_PER_MESSAGE,
      epochs.map(({ number }) => number),
      formatMultirange(card?.holds ?? []),
    ],
  );
  return rows.map(({ id, settled }) => ledgerOf(id, parseMultirange(settled)));
}

async function wantedFrom(tx: Transaction, gatewayKey: number, { holds }: Card): Promise<Comparison['wanted']> {
  const numbers = (source: string): string => `(select range_agg(int8range(number, number, '[]')) from ${source})::text`;
  const [row] = await tx.query<Record<'reserved' | 'unended' | 'incomplete', string | null>>(
    `select ${numbers('holdfast.reserved_epoch_keys where gateway_key = $1')} as reserved,
       ${numbers('holdfast.epochs where gateway_key = $1 and held_through is null')} as unended,
       ${numbers(`holdfast.epochs where gateway_key = $1 and ${MAY_GET_MORE}`)} as incomplete`,
    [gatewayKey],
  );
  const held = (...texts: (string | null | undefined)[]): RangeSet =>
    intersection(
      texts.flatMap((text) => parseMultirange(text ?? '{}')),
      holds,
    ).slice(0, MAX_EPOCHS_PER_MESSAGE);
  return { facts: held(row?.reserved, row?.unended), records: held(row?.incomplete) };
}

/** The caller has locked the gateway's row. */
export async function compareEpochs(tx: Transaction, gatewayKey: number, hello: Hello, now: Date): Promise<Comparison> {
  const { card, after, epochs } = hello;
  const known = await knownAmong(tx, gatewayKey, [hello.epoch, after, card?.newestAcked, ...epochs.map(({ id }) => id)]);
  const mayList = card
    ? known.has(hello.epoch) || (await reserveKeys(tx, gatewayKey, hello, card, Math.max(0, ...known.values())))
    : after === null || known.has(after);
  if (!mayList) return { knowsAfter: false, ledgers: [] };
  const unknown = epochs.filter(({ id }) => !known.has(id));
  if (unknown.length > 0) await lockNewEpochs(tx, gatewayKey, unknown);
  // Such an epoch is none of this id's business. A gateway that lists in order needs its row all the same, for `after`.
  const elsewhere = card && unknown.length > 0 ? await deliveredElsewhere(tx, gatewayKey, unknown) : new Set();
  await insertEpochs(
    tx,
    gatewayKey,
    hello,
    unknown.filter(({ id }) => !elsewhere.has(id)),
  );
  await noteEnds(tx, gatewayKey, hello, now);
  await inheritLedgers(tx, gatewayKey, epochs);
  await learnTrueTime(tx, gatewayKey, bootTimesOf(epochs, hello.timelines));
  const settled = epochs
    .filter(({ id }) => elsewhere.has(id))
    .map(({ id, lastSeq }) => ({ epoch: id, through: lastSeq, ranges: [] }));
  const ledgers = [...(await ledgersFor(tx, gatewayKey, hello)), ...settled];
  return { knowsAfter: true, ledgers, wanted: card && (await wantedFrom(tx, gatewayKey, card)) };
}
