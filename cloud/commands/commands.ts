// Asks for a device's declared writes, and says what is known of their outcome.

import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { commandBodySchema } from '../../shared/rules/events.ts';
import { durationBetween } from '../../shared/text/units.ts';
import { commandRequestSchema } from '../../shared/wire/settings.ts';
import type { Database, Sql } from '../platform/db/database.ts';
import { NotFound } from '../platform/errors.ts';
import { deviceKeyOf } from '../platform/lookup.ts';
import { announce } from '../platform/notices.ts';
import { type Page, type Paged, pageOf, whereOf } from '../platform/paging.ts';
import { isAhead } from '../platform/workers/future-times.ts';

const MAX_PENDING_PER_GATEWAY = 100;
const REQUEST_LOCK = 0x636d6473;

export const requestSchema = z.strictObject({
  name: commandBodySchema.shape.name,
  expires_in: durationBetween(1000, 86_400_000).prefault('60s'),
  id: commandRequestSchema.shape.id.optional().describe('Your own id, which makes it safe to repeat this request'),
});
export const declaredSchema = z.object({
  name: z.string(),
  idempotent: z.boolean().describe('False for a pulse, which is never retried'),
});
export const runSchema = z.object({
  id: z.string(),
  device_id: z.string(),
  name: z.string(),
  source: commandBodySchema.shape.source,
  outcome: z
    .enum(['pending', 'done', 'failed', 'expired', 'unknown'])
    .describe('`expired`: it did not run. `unknown`: it may have'),
  detail: z.string(),
  verified: z.boolean().describe('The register was read back'),
  attempts: z.number(),
  alarm_name: z.string().nullable().describe('The group whose action it was'),
  requested_by: z.string().nullable(),
  requested_at: z.date().nullable(),
  expires_at: z.date().nullable(),
  handed_at: z.date().nullable().describe('When it was first sent to the gateway'),
  finished_at: z.date().nullable().describe('Null until the gateway has reported a result'),
});

export type Declared = z.infer<typeof declaredSchema>;
export type Run = z.infer<typeof runSchema>;

export interface Request {
  device: string;
  name: string;
  by: string;
  expiresInMs: number;
  /** Asking again with the same id asks for nothing new. */
  id?: string;
}

/** SQL: the gateway has lost its store since it was given command `c`, and with it the memory of having run it. */
export const MAY_HAVE_FORGOTTEN_SQL = `exists (
  select from holdfast.lost_ranges l
  where l.gateway_key = c.gateway_key and l.epoch_key >= c.handed_epoch_key and l.reason in ('store_lost', 'store_damaged'))`;

/** SQL: whether command `c` may still run. One that a clock which was ahead gave its expiry may be of any age, so it may not. */
export function isUnexpiredSql(now: string): string {
  return `(c.expires_at > ${now} and not c.misdated and not ${isAhead('c.requested_at', now)})`;
}

const STATES = {
  waiting: ['pending', 'waiting for the gateway'],
  sent: ['pending', 'sent to the gateway, which has not reported a result yet'],
  missed: ['expired', 'it expired before the gateway could be reached, and did not run'],
  unanswered: ['unknown', 'sent to the gateway, which has not reported whether it ran'],
  forgotten: ['unknown', 'the gateway lost its store after it was sent this command, so it may have run'],
} as const;

type Row = Omit<Run, 'outcome'> & { key: number; state: keyof typeof STATES | null; outcome: Run['outcome'] | 'refused' };

function interpreted({ key: _key, state, outcome, detail, ...row }: Row): Run {
  if (state) return { ...row, outcome: STATES[state][0], detail: STATES[state][1] };
  return outcome === 'refused'
    ? { ...row, outcome: 'failed', detail: `nothing was written: ${detail}` }
    : { ...row, outcome, detail };
}

export async function listRuns(sql: Sql, device: string, page: Page & { id?: string }, now: Date): Promise<Paged<Run>> {
  const { where, values } = whereOf([
    ['c.device_key = ?', await deviceKeyOf(sql, device)],
    ['c.id = ?', page.id],
    ['c.key < ?', page.cursor],
  ]);
  const unexpired = isUnexpiredSql(`$${values.length + 2}`);
  const rows = await sql.query<Row>(
    `select c.key, c.id, d.id as device_id, c.name, c.source, c.outcome, c.detail, coalesce(c.verified, false) as verified,
       coalesce(c.attempts, 0) as attempts, c.alarm_name, c.requested_by, c.requested_at, c.expires_at, c.handed_at, c.finished_at,
       case
         when c.outcome <> 'expired' then null
         when c.handed_at is null and c.outcome is null then case when ${unexpired} then 'waiting' else 'missed' end
         when ${MAY_HAVE_FORGOTTEN_SQL} then 'forgotten'
         when c.outcome is null then case when ${unexpired} then 'sent' else 'unanswered' end
       end as state
     from holdfast.commands c join holdfast.devices d on d.key = c.device_key
     where ${where} order by c.key desc limit $${values.length + 1}`,
    [...values, page.limit + 1, now],
  );
  const { items, next } = pageOf(rows, page, ({ key }) => key);
  return { items: items.map(interpreted), next };
}

export async function findRun(sql: Sql, device: string, id: string, now: Date): Promise<Run> {
  const [run] = (await listRuns(sql, device, { id, limit: 1 }, now)).items;
  if (!run) throw new NotFound(`Device ${device} has had no command with the id ${id}.`);
  return run;
}

export async function declaredCommands(sql: Sql, device: string): Promise<Declared[]> {
  return sql.query(
    `select c.name, c.idempotent from holdfast.devices d
     join holdfast.declared_commands c on (c.gateway_key, c.device_id) = (d.gateway_key, d.id) where d.key = $1 order by c.name`,
    [await deviceKeyOf(sql, device)],
  );
}

async function addRequest(tx: Sql, { device, name, by, expiresInMs }: Request, id: string, now: Date): Promise<void> {
  const names = (await declaredCommands(tx, device)).map((command) => command.name);
  if (!names.includes(name)) {
    const advice = names.length > 0 ? `It has: ${names.join(', ')}` : "Commands are declared in its gateway's file";
    throw new UsageError(`Device ${device} has no command "${name}". ${advice}.`);
  }
  const [target] = await tx.query<{ gateway: string; pending: number }>(
    `select g.id as gateway,
       (select count(*) from holdfast.commands c where gateway_key = g.key and outcome is null and ${isUnexpiredSql('$2')}) as pending
     from holdfast.devices d join holdfast.gateways g on g.key = d.gateway_key
     where d.id = $1 and d.status = 'active' and d.removed_at is null and g.revoked_at is null`,
    [device, now],
  );
  if (!target)
    throw new UsageError(`Device ${device} is inactive or removed, or its gateway is revoked, so it takes no commands.`);
  if (target.pending >= MAX_PENDING_PER_GATEWAY) {
    throw new UsageError(
      `Gateway ${target.gateway} has ${MAX_PENDING_PER_GATEWAY} commands pending. Wait until they finish or expire.`,
    );
  }
  await tx.query(
    `insert into holdfast.commands (gateway_key, device_key, source, id, name, requested_by, requested_at, expires_at, timeout_ms, max_retry)
     select gateway_key, key, 'cloud', $2, $3, $4, $6, $6::timestamptz + $5::integer * interval '1 millisecond', default_timeout_ms, max_retry
     from holdfast.devices where id = $1`,
    [device, id, name, by, expiresInMs, now],
  );
  await announce(tx, 'commandQueued', [target.gateway]);
}

export function requestCommand(db: Database, request: Request, now: Date): Promise<Run> {
  const { device, name, id = randomUUID() } = request;
  return db.transaction(async (tx) => {
    await tx.query('select pg_advisory_xact_lock($1)', [REQUEST_LOCK]);
    // A gateway remembers an id whichever of its devices it was for.
    const [earlier] = await tx.query<{ same: boolean }>(
      `select c.device_key = d.key and c.name = $3 as same from holdfast.devices d
       join holdfast.devices sibling on sibling.gateway_key = d.gateway_key
       join holdfast.commands c on c.device_key = sibling.key and c.id = $2 where d.id = $1`,
      [device, id, name],
    );
    if (earlier?.same === false) throw new UsageError(`The id ${id} was used for another command. Choose a new one.`);
    if (!earlier) await addRequest(tx, request, id, now);
    return findRun(tx, device, id, now);
  });
}
