// Accounts for every seq of every epoch, by comparing the ledger with the rows that are really there.
import * as z from 'zod';
import { countOf, type Range, union } from '../../shared/ranges.ts';
import { checkStretch, LAST_ROW_SQL, OF_EPOCH } from '../history/queries/ledger-check.ts';
import type { Sql } from '../platform/db/database.ts';
import { parseMultirange } from '../platform/db/multirange.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';

const countsSchema = z.object({
  accepted: z.number().describe('The sum of the next six'),
  stored: z.number(),
  expired: z.number().describe('Stored, and since removed by retention'),
  parked: z.number(),
  pending: z.number().describe('Still on the gateway'),
  lost: z.number().describe('Lost with a reason'),
  unexplained: z.number().describe('The ledger and the rows disagree'),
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
  open_ended_loss: z.boolean().describe('More may be lost than is counted: the end of the epoch is not known'),
  unexplained_ranges: z.array(z.array(z.number())).describe('The first of them, each as its first and last seq'),
});

export const auditSchema = z.object({
  ok: z.boolean().describe('Nothing is unexplained or doubled'),
  totals: countsSchema,
  epochs: z.array(epochAuditSchema),
});

type Counts = z.infer<typeof countsSchema>;
export type EpochAudit = z.infer<typeof epochAuditSchema>;
export type Audit = z.infer<typeof auditSchema>;

interface EpochRow extends Pick<EpochAudit, 'gateway_id' | 'epoch' | 'number' | 'conflicts' | 'doubled' | 'open_ended_loss'> {
  key: number;
  /** The end of the ledger or of the rows, whichever is further. */
  lastSeq: number;
}

const SEQS_PER_QUERY = 250_000;
const MAX_RANGES_LISTED = 20;
const COUNTS = countsSchema.keyof().options;

async function auditEpoch(sql: Sql, { key, lastSeq, ...named }: EpochRow, budget: { seqs: number }): Promise<EpochAudit> {
  const audit: EpochAudit = {
    ...named,
    ...sumOf([]),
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

/** Compares newest first. Beyond `maxCompared` records the ledger is believed, and `not_compared` says for how many. */
export async function auditGateways(sql: Sql, gatewayId?: string, maxCompared = Number.POSITIVE_INFINITY): Promise<Audit> {
  const gatewayKey = gatewayId === undefined ? null : await gatewayKeyOf(sql, gatewayId);
  const rows = await sql.query<EpochRow>(
    `select g.id as gateway_id, e.id as epoch, e.number, e.key,
       greatest(e.accepted_seq, upper(e.stored) - 1, ${LAST_ROW_SQL}) as "lastSeq",
       (select count(*) from holdfast.conflicting_records where ${OF_EPOCH}) as conflicts,
       case when e.has_twin then (select count(*) from holdfast.doubled_records where ${OF_EPOCH}) else 0 end as doubled,
       e.held_through is not null and coalesce(e.end_seq < e.accepted_seq, true) as open_ended_loss
     from holdfast.gateways g join holdfast.epochs e on e.gateway_key = g.key
     where $1::integer is null or g.key = $1 order by g.id desc, e.key desc`,
    [gatewayKey],
  );
  const budget = { seqs: maxCompared };
  const epochs: EpochAudit[] = [];
  for (const row of rows) epochs.push(await auditEpoch(sql, row, budget));
  const totals = sumOf(epochs);
  return { ok: totals.unexplained + totals.doubled === 0, totals, epochs: epochs.reverse() };
}
