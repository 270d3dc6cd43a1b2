// The per-epoch account of what is stored or lost. It is locked and changed in the transaction that stores the records.
import { type Confirmations, confirmationsOf, type Timeline } from '../../shared/clock/timeline.ts';
import { gaps, intersection, type Range, type RangeSet, through, union } from '../../shared/ranges.ts';
import type { LossReason } from '../../shared/records/events.ts';
import type { Ledger } from '../../shared/wire/messages.ts';
import type { Database, Transaction } from '../platform/db/database.ts';
import { formatMultirange, parseMultirange } from '../platform/db/multirange.ts';
import type { EpochIdentity } from '../platform/hooks.ts';
import { outlivesEndSql, reopenEpoch } from './clones.ts';
import { OutOfStep, Overtaken, TooFragmented } from './faults.ts';
import { NO_PROGRESS, type Progress, progressSql } from './progress.ts';
import { claimedByTwins } from './twins.ts';

export interface Epoch extends EpochIdentity {
  /** What dates its records. */
  confirmations: Confirmations;
  /** Rises when they change. */
  timeVersion: number;
  /** Whether it has been announced under another gateway id too. */
  hasTwin: boolean;
  stored: RangeSet;
  lost: RangeSet;
}

interface EpochRow extends Omit<Epoch, 'stored' | 'lost' | 'confirmations'> {
  stored: string;
  lost: string;
  timeline: Timeline | null;
  offsetMs: number | null;
}

const LOCK_CLASS = 0x65706f63;
/** Ten times what a gateway lets itself make. */
const MAX_RANGES = 20_000;
const MAX_RANGES_REPORTED = 4000;
const PROGRESS = progressSql({
  lastSeq: '$3',
  receivedAt: '$4::timestamptz',
  firstSeq: '$7',
  monoMs: '$8',
  cadence: '$9',
  newestValueSeq: '$10',
  recordEveryMs: '$11',
});
/** SQL: the batch is beyond what the card that ended this epoch holds, and was measured after that end. */
const OUTLIVES_END = `$3 > held_through and ${outlivesEndSql('least(holdfast.alive_until(epochs), $4)')}`;

export function lockEpoch(tx: Transaction, gateway: string, id: string): Promise<Epoch> {
  return openEpoch(tx, gateway, id, true);
}

export function withLockedEpoch<T>(
  db: Database,
  gateway: string,
  id: string,
  work: (tx: Transaction, epoch: Epoch) => Promise<T>,
): Promise<T> {
  return db.transaction(async (tx) => work(tx, await lockEpoch(tx, gateway, id)));
}

/** Others who share it may change the ledger before `markStored`, which then notices. */
export function shareEpoch(tx: Transaction, gateway: string, id: string): Promise<Epoch> {
  return openEpoch(tx, gateway, id, false);
}

/** The advisory lock makes a locker wait for all sharers. Otherwise it could hold the ledger and wait for their rows. */
async function openEpoch(tx: Transaction, gateway: string, id: string, isAlone: boolean): Promise<Epoch> {
  const [row] = await tx.query<EpochRow>(
    `select e.key, e.id, g.key as "gatewayKey", g.id as gateway, e.boot_id as "bootId", e.timeline, e.true_offset_ms as "offsetMs",
       e.time_version as "timeVersion", e.has_twin as "hasTwin", e.stored::text, e.lost::text,
       pg_advisory_xact_lock${isAlone ? '' : '_shared'}(${LOCK_CLASS}, e.key)::text as lock
     from holdfast.gateways g join holdfast.epochs e on e.gateway_key = g.key
     where g.id = $1 and g.revoked_at is null and e.id = $2
     ${isAlone ? 'for no key update of e' : ''}`,
    [gateway, id],
  );
  // It was never announced, or its gateway is revoked.
  if (!row) throw new OutOfStep('the epoch is not known');
  const confirmations = confirmationsOf(row.timeline, row.offsetMs);
  return { ...row, confirmations, stored: parseMultirange(row.stored), lost: parseMultirange(row.lost) };
}

function refuseIfTooFragmented(ranges: RangeSet, added: Range): void {
  if (ranges.length >= MAX_RANGES && union(ranges, [added]).length > ranges.length) {
    throw new TooFragmented(`the epoch would have more than ${MAX_RANGES} holes`);
  }
}

/** Locks the ledger if it is not locked yet. `fresh` is what `range` adds to it. Returns the new `through`. */
export async function markStored(
  tx: Transaction,
  epoch: Epoch,
  range: Range,
  fresh: Range[],
  nowMs: number,
  { monoMs, cadence, newestValueSeq, recordEveryMs }: Progress = NO_PROGRESS,
): Promise<number> {
  refuseIfTooFragmented(epoch.stored, range);
  const [row] = await tx.query<{ through: number; outlivesEnd: boolean }>(
    `update holdfast.epochs set stored = stored + $2::text::int8multirange, accepted_seq = greatest(accepted_seq, $3), received_at = $4,
       ${PROGRESS}
     where key = $1 and time_version = $5 and has_twin = $6 and not stored && $2::text::int8multirange
     returning lower('{[1,)}'::int8multirange - stored - lost) - 1 as through, ${OUTLIVES_END} as "outlivesEnd"`,
    [
      epoch.key,
      formatMultirange(fresh),
      range[1],
      new Date(nowMs),
      epoch.timeVersion,
      epoch.hasTwin,
      range[0],
      monoMs,
      cadence,
      newestValueSeq,
      recordEveryMs,
    ],
  );
  if (!row) throw new Overtaken();
  if (row.outlivesEnd) await reopenEpoch(tx, epoch.key);
  return row.through;
}

/** Needs the ledger's lock. The first reason given for a seq stands. Returns the epoch as it now is. */
export async function declareLost(
  tx: Transaction,
  epoch: Epoch,
  seqs: RangeSet,
  reason: LossReason | 'sent_under_later_id',
): Promise<Epoch> {
  const last = seqs.at(-1);
  if (!last) return epoch;
  refuseIfTooFragmented(epoch.lost, last);
  const lost = union(epoch.lost, seqs);
  await tx.query(
    `with ledger as (
       update holdfast.epochs set lost = $2::text::int8multirange, accepted_seq = greatest(accepted_seq, $3) where key = $1
     )
     insert into holdfast.declared_losses as d (epoch_key, reason, seqs) values ($1, $4, $5::text::int8multirange)
     on conflict (epoch_key, reason) do update set seqs = d.seqs + excluded.seqs`,
    [epoch.key, formatMultirange(lost), last[1], reason, formatMultirange(seqs.flatMap((range) => gaps(epoch.lost, range)))],
  );
  return { ...epoch, lost };
}

/** What a gateway cannot supply. The part that it delivered under another id is listed as that. Returns the new `through`. */
export async function markLost(tx: Transaction, epoch: Epoch, range: Range, reason: LossReason): Promise<number> {
  const elsewhere = intersection(await claimedByTwins(tx, epoch, 'all'), [range]);
  const { lost } = await declareLost(tx, await declareLost(tx, epoch, elsewhere, 'sent_under_earlier_id'), [range], reason);
  return through(union(epoch.stored, lost));
}

export function ledgerOf(epoch: string, settled: RangeSet): Ledger {
  const contiguous = through(settled);
  return { epoch, through: contiguous, ranges: settled.filter(([first]) => first > contiguous).slice(-MAX_RANGES_REPORTED) };
}
