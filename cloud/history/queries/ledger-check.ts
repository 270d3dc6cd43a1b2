// Compares a stretch of an epoch's ledger with the rows that are really there.
import type { Range } from '../../../shared/ranges.ts';
import type { Sql } from '../../platform/db/database.ts';

/** Its sets of seqs are the texts of multiranges. */
type Stretch = Record<'stored' | 'expired' | 'parked' | 'pending' | 'unexplained', string> & {
  uncertain: number;
  lost: Record<string, string> | null;
  /** Where the next thing to compare lies, going down. */
  nextSeq: number;
};

export const OF_EPOCH = 'gateway_key = e.gateway_key and epoch_key = e.key';
const SEQS = `coalesce(range_agg(int8range(seq, seq + 1)), '{}')`;
const IN_PIECE = `from holdfast.polls where ${OF_EPOCH} and seq >= lower(piece) and seq < upper(piece)`;

// One statement, so one snapshot: ingest and retention may run meanwhile. Polls are listed only where their count is wrong.
const STRETCH = `
  select (((polls + events) * live) - odd)::text as stored, ((parked * live) - odd)::text as parked,
    (s.expired - odd)::text as expired, (accepted - e.stored - known.lost - odd)::text as pending, odd::text as unexplained,
    (select jsonb_object_agg(reason, seqs::text) from (
       select reason, (range_agg(seqs) * accepted) - odd as seqs from holdfast.lost_ranges where epoch_key = e.key group by reason
     ) reasons) as lost,
    case when $4 and holdfast.may_have_unsynced(e) then (
      select count(*) from (select gateway_key, epoch_key, seq, corrected from holdfast.polls
        union all select gateway_key, epoch_key, seq, corrected from holdfast.events) r
      where ${OF_EPOCH} and seq between $2 and $3 and not corrected
    ) else 0 end as uncertain,
    coalesce(greatest(
      (select max(seq) from holdfast.polls where ${OF_EPOCH} and seq < $2),
      (select max(seq) from holdfast.events where ${OF_EPOCH} and seq < $2),
      (select max(seq) from holdfast.parked_records where ${OF_EPOCH} and seq < $2)), 0) as "nextSeq"
  from holdfast.epochs e,
    lateral (select int8multirange(int8range($2::bigint, $3::bigint + 1)) as span,
      holdfast.expired_within(e.gateway_key, e.key, $2, $3) as expired offset 0) s,
    lateral (select (e.stored - s.expired) * span as live, int8multirange(int8range(1, e.accepted_seq + 1)) * span as accepted,
      (select ${SEQS} from holdfast.events where ${OF_EPOCH} and seq between $2 and $3) as events,
      (select ${SEQS} from holdfast.parked_records where ${OF_EPOCH} and seq between $2 and $3) as parked,
      (select coalesce(range_agg(seqs), '{}') from holdfast.lost_ranges where epoch_key = e.key) as lost offset 0) known,
    lateral (select live - events - parked as expected offset 0) x,
    lateral (
      select case when $4 then (
        select coalesce(range_agg(case when (select count(*) ${IN_PIECE}) = upper(piece) - lower(piece) then int8multirange(piece)
          else (select ${SEQS} ${IN_PIECE}) end), '{}')
        from (select unnest(expected) union all select unnest(span - expected)) pieces (piece)
      ) else expected end as polls offset 0
    ) found,
    lateral (
      select (live - polls - events - parked) + (polls + events + parked - live) + polls * events + (polls + events) * parked
        + (e.lost * span - e.stored - known.lost) as odd offset 0
    ) verdict
  where e.key = $1`;

/** SQL: the highest seq that has a row in the epoch `e`. */
export const LAST_ROW_SQL = `greatest((select max(seq) from holdfast.polls where ${OF_EPOCH}),
  (select max(seq) from holdfast.events where ${OF_EPOCH}), (select max(seq) from holdfast.parked_records where ${OF_EPOCH}))`;

/** Without `readPolls`, the ledger is believed about the polls. */
export async function checkStretch(sql: Sql, epochKey: number, range: Range, readPolls: boolean): Promise<Stretch> {
  return (await sql.query<Stretch>(STRETCH, [epochKey, ...range, readPolls]))[0] as Stretch;
}
