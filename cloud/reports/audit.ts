// Accounts for every seq of every epoch, by comparing the ledger with the rows that are really there.
import * as z from 'zod';
import { codeOf } from '../../shared/errors.ts';
import { countOf, type Range, union } from '../../shared/ranges.ts';
import { checkStretch, LAST_ROW_SQL, OF_EPOCH } from '../history/queries/ledger-check.ts';
import type { Sql } from '../platform/db/database.ts';
import { parseMultirange } from '../platform/db/multirange.ts';
import { isOutOfTouch, linkStateOf, type Presence, presenceSql } from '../platform/link-state.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';

const countsSchema = z.object({
  accepted: z.number().describe('The sum of the next six'),
  stored: z.number(),
  expired: z.number().describe('Stored, and since removed by retention'),
  parked: z.number(),
  pending: z.number().describe('Known to be on the gateway. One that is out of touch may hold more'),
  lost: z.number().describe('Lost with a reason'),
  unexplained: z.number().describe('The ledger and the rows disagree'),
  refused: z
    .number()
    .describe('Polls and events that the gateway never accepted, as when its outbox was full. They are lost too'),
  conflicts: z.number(),
  doubled: z.number().describe('Stored under an earlier gateway id too'),
  uncertain_times: z.number().describe('Stored with a clock that was never synced or corrected'),
  not_compared: z.number().describe('Taken on the word of the ledger, without a look at the rows'),
});

const epochAuditSchema = countsSchema.extend({
  gateway_id: z.string(),
  epoch: z.string(),
  number: z.number(),
  lost_by_reason: z.record(z.string(), z.number()),
  refused_by_reason: z.record(z.string(), z.number()),
  open_ended_loss: z.boolean().describe('More may be lost than is counted: the end of the epoch is not known'),
  unexplained_ranges: z.array(z.array(z.number())).describe('The first of them, each as its first and last seq'),
});

export const lostSpanSchema = z.object({
  from_time: z.date().nullable(),
  to_time: z.date().nullable(),
  duration_ms: z.number().nullable().describe('From one to the other. Null when that is not known'),
});

/** SQL: the `duration_ms` of a row of `losses`. */
export const DURATION_SQL =
  'case when from_time <= to_time then holdfast.to_ms(to_time) - holdfast.to_ms(from_time) end as duration_ms';

export const auditSchema = z.object({
  ok: z.boolean().describe('Nothing is unexplained or doubled'),
  totals: countsSchema,
  epochs: z.array(epochAuditSchema),
  uncounted_losses: z
    .array(z.object({ gateway_id: z.string(), ...lostSpanSchema.shape }))
    .describe('Where a gateway lost its count too, so that the totals lack what it measured then'),
  out_of_touch: z
    .array(z.object({ gateway_id: z.string(), last_heard_at: z.date() }))
    .describe('What these have measured or lost since is not known'),
});

type Counts = z.infer<typeof countsSchema>;
export type EpochAudit = z.infer<typeof epochAuditSchema>;
export type Audit = z.infer<typeof auditSchema>;

interface EpochRow
  extends Pick<
    EpochAudit,
    'gateway_id' | 'epoch' | 'number' | 'conflicts' | 'doubled' | 'open_ended_loss' | 'refused_by_reason'
  > {
  gatewayKey: number;
  key: number;
  /** Unexplained at the last audit. */
  finding: number;
  /** The end of the ledger or of the rows, whichever is further. */
  lastSeq: number;
}

const SEQS_PER_QUERY = 250_000;
const MAX_RANGES_LISTED = 20;
/** A standby, or a role that may only read. */
const MAY_NOT_WRITE = ['25006', '42501'];
const COUNTS = countsSchema.keyof().options;

async function auditEpoch(
  sql: Sql,
  { key, lastSeq, gatewayKey: _, finding: __, ...named }: EpochRow,
  budget: { seqs: number },
): Promise<EpochAudit> {
  const audit: EpochAudit = {
    ...named,
    ...sumOf([]),
    refused: Object.values(named.refused_by_reason).reduce((sum, count) => sum + count, 0),
    conflicts: named.conflicts,
    doubled: named.doubled,
    lost_by_reason: {},
    unexplained_ranges: [],
  };
  let unexplained: readonly Range[] = [];
  for (let last = lastSeq, nextRowSeq = lastSeq; last >= 1; ) {
    const compare = budget.seqs > 0;
    // A stretch with no rows, such as one that has expired, goes in one step.
    const first = compare ? Math.max(1, Math.min(last, nextRowSeq) - SEQS_PER_QUERY + 1) : 1;
    const stretch = await checkStretch(sql, key, [first, last], compare);
    for (const name of ['stored', 'expired', 'parked', 'pending', 'unexplained'] as const) {
      audit[name] += countOf(parseMultirange(stretch[name]));
    }
    for (const [reason, seqs] of Object.entries(stretch.lost ?? {})) {
      const count = countOf(parseMultirange(seqs));
      if (count > 0) audit.lost_by_reason[reason] = (audit.lost_by_reason[reason] ?? 0) + count;
      audit.lost += count;
    }
    const stored = countOf(parseMultirange(stretch.stored));
    if (compare) budget.seqs -= stored;
    else audit.not_compared += stored;
    audit.uncertain_times += stretch.uncertain;
    unexplained = union(unexplained, parseMultirange(stretch.unexplained)).slice(0, MAX_RANGES_LISTED);
    last = first - 1;
    nextRowSeq = stretch.nextSeq;
  }
  audit.accepted = audit.stored + audit.expired + audit.parked + audit.pending + audit.lost + audit.unexplained;
  return { ...audit, unexplained_ranges: unexplained.map((range) => [...range]) };
}

function sumOf(audits: Counts[]): Counts {
  return Object.fromEntries(COUNTS.map((name) => [name, audits.reduce((sum, audit) => sum + audit[name], 0)])) as Counts;
}

/** Keeps the verdict for the fleet's list. A partial look cannot clear what a fuller one found. */
async function keepFinding(sql: Sql, { gatewayKey, key, finding }: EpochRow, audit: EpochAudit): Promise<void> {
  const unexplained = audit.not_compared > 0 ? Math.max(finding, audit.unexplained) : audit.unexplained;
  if (unexplained === finding) return;
  try {
    await sql.query(
      'insert into holdfast.audit_findings values ($1, $2, $3) on conflict (gateway_key, epoch_key) do update set unexplained = $3',
      [gatewayKey, key, unexplained],
    );
  } catch (error) {
    if (!MAY_NOT_WRITE.includes(codeOf(error))) throw error;
  }
}

async function outOfTouch(sql: Sql, gatewayKey: number | null): Promise<Audit['out_of_touch']> {
  const rows = await sql.query<Presence & { id: string }>(
    `select g.id, presence.*, (select holdfast.now()) as now from holdfast.gateways g cross join lateral ${presenceSql('g')} presence
     where $1::integer is null or g.key = $1 order by g.id`,
    [gatewayKey],
  );
  return rows
    .filter((row) => row.heard_at && isOutOfTouch(linkStateOf(row)))
    .map((row) => ({ gateway_id: row.id, last_heard_at: row.heard_at as Date }));
}

/** Epochs that were lost together lie between the same two records, and are one stretch. */
function uncountedLosses(sql: Sql, epochs: EpochAudit[]): Promise<Audit['uncounted_losses']> {
  const open = epochs.filter(({ open_ended_loss }) => open_ended_loss);
  return sql.query(
    `select distinct gateway_id, from_time, to_time, ${DURATION_SQL} from losses
     where gateway_id = any($1::text[]) and epoch = any($2::text[]) and first_seq is not null and last_seq is null order by 1, 2`,
    [open.map(({ gateway_id }) => gateway_id), open.map(({ epoch }) => epoch)],
  );
}

/**
 * Compares newest first. Beyond `maxCompared` records the ledger is believed, and `not_compared` says for how many.
 * Beyond `maxEpochs`, epochs are left out.
 */
export async function auditGateways(
  sql: Sql,
  gatewayId?: string,
  maxCompared = Number.POSITIVE_INFINITY,
  maxEpochs?: number,
): Promise<Audit> {
  const gatewayKey = gatewayId === undefined ? null : await gatewayKeyOf(sql, gatewayId);
  const rows = await sql.query<EpochRow>(
    `select g.id as gateway_id, e.id as epoch, e.number, g.key as "gatewayKey", e.key,
       greatest(e.accepted_seq, upper(e.stored) - 1, ${LAST_ROW_SQL}) as "lastSeq",
       (select count(*) from holdfast.conflicting_records where ${OF_EPOCH}) as conflicts,
       case when e.has_twin then (select count(*) from holdfast.doubled_records where ${OF_EPOCH}) else 0 end as doubled,
       not holdfast.is_running(e) and coalesce(e.end_seq < e.accepted_seq, true) as open_ended_loss,
       (select coalesce(jsonb_object_agg(reason, polls), '{}') from (
          select body ->> 'reason' as reason, sum((body ->> 'polls')::bigint) as polls from holdfast.events
          where ${OF_EPOCH} and kind = 'refused' group by 1) refusals) as refused_by_reason,
       coalesce((select unexplained from holdfast.audit_findings where ${OF_EPOCH}), 0) as finding
     from holdfast.gateways g join holdfast.epochs e on e.gateway_key = g.key
     where $1::integer is null or g.key = $1 order by g.id desc, e.key desc limit $2`,
    [gatewayKey, maxEpochs ?? null],
  );
  const budget = { seqs: maxCompared };
  const epochs: EpochAudit[] = [];
  for (const row of rows) {
    const audit = await auditEpoch(sql, row, budget);
    await keepFinding(sql, row, audit);
    epochs.push(audit);
  }
  const totals = sumOf(epochs);
  return {
    ok: totals.unexplained + totals.doubled === 0,
    totals,
    epochs: epochs.reverse(),
    uncounted_losses: await uncountedLosses(sql, epochs),
    out_of_touch: await outOfTouch(sql, gatewayKey),
  };
}
