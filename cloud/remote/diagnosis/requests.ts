// Requests for a diagnosis: making one, cancelling it, and reading what came of it.
import * as z from 'zod';
import { type BusOptions, namesAddress } from '../../../shared/diagnosis/bus-options.ts';
import { OPERATIONS, parseRequest } from '../../../shared/diagnosis/operations.ts';
import { type Additions, additionsSchema } from '../../../shared/diagnosis/proposal.ts';
import { commandLine, isOpen, OPEN_STATES, STATES } from '../../../shared/diagnosis/states.ts';
import { plainText } from '../../../shared/records/layout.ts';
import {
  argumentsSchema,
  MAX_OPEN_REQUESTS,
  type Part,
  progressSchema,
  REPORT_AT_LEAST_EVERY_MS,
} from '../../../shared/wire/diagnosis.ts';
import { requestSchema as commandSchema } from '../../commands/commands.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Sql, Transaction } from '../../platform/db/database.ts';
import { Busy, Conflict, NotFound, withCliHint } from '../../platform/errors.ts';
import type { Role } from '../../platform/http/roles.ts';
import { gatewayKeyOf } from '../../platform/lookup.ts';
import { type Page, type Paged, pageOf } from '../../platform/paging.ts';
import { isAhead } from '../../platform/workers/future-times.ts';
import { wakeGateways } from '../calls.ts';
import { requirePermission } from '../state.ts';

export const USUAL_EXPIRY = '10m';

export const requestSchema = z.strictObject({
  operation: z.enum(OPERATIONS),
  arguments: argumentsSchema.default([]).describe('As on the command line: `["--bus", "rs485", "--units", "1-20"]`'),
  expires_in: commandSchema.shape.expires_in.unwrap().prefault(USUAL_EXPIRY).describe('It never starts later than this'),
  key: plainText(64).min(1).optional().describe('Your own, which makes it safe to repeat this request'),
});

export const diagnosisSchema = z.object({
  id: z.int(),
  operation: z.enum(OPERATIONS),
  arguments: z.array(z.string()),
  state: z.enum(STATES),
  detail: z.string().nullable().describe('Why it is in that state, where the state does not say'),
  exit_status: z.int().nullable().describe('That of the same command at the gateway. Null unless it ran to its end'),
  requested_by: z.string(),
  requested_at: z.date(),
  expires_at: z.date(),
  cancelled_by: z.string().nullable(),
  progress: progressSchema.nullable().describe('Of a scan that is running'),
});

export const outputSchema = diagnosisSchema.extend({
  output: z
    .array(z.object({ stream: z.enum(['stdout', 'stderr']), text: z.string() }))
    .describe('In order. A line may be split between two parts'),
  parts: z.int().describe('Give it as `after`, to get only what has come since'),
  has_bundle: z.boolean(),
  additions: additionsSchema.nullable().describe('What a scan proposes for the configuration'),
});

export type Request = z.infer<typeof requestSchema>;
export type Diagnosis = z.infer<typeof diagnosisSchema>;
export type DiagnosisWithOutput = z.infer<typeof outputSchema>;

const KEPT_PER_GATEWAY = 50;
const KEPT_FOR = '30 days';
/** By then the gateway has given it up too. */
const UNHEARD_MS = 5 * REPORT_AT_LEAST_EVERY_MS;
const RESTART_MS = 300_000;

const HAS_RESTARTED = 'g.remote_epoch_key > d.epoch_key';
const isUnheardFor = (ms: number): string =>
  `(d.heard_at < holdfast.now() - interval '${ms} milliseconds' or ${isAhead('d.heard_at', 'holdfast.now()')})`;

/** SQL: the state of the request `d` of gateway `g`. No worker has to run for it to be right. */
export const STATE = `case
  when d.state = 'waiting' and (d.expires_at < holdfast.now() or ${isAhead('d.requested_at', 'holdfast.now()')}) then 'expired'
  when d.state = 'running' and (${HAS_RESTARTED} or ${isUnheardFor(UNHEARD_MS)}) then 'interrupted'
  when d.state = 'restarting' and ${HAS_RESTARTED} then 'done'
  when d.state = 'restarting' and ${isUnheardFor(RESTART_MS)} then 'interrupted'
  else d.state end`;
export const REQUESTS = 'holdfast.diagnoses d join holdfast.gateways g on g.key = d.gateway_key';
const IS_OPEN = `${STATE} in ('${OPEN_STATES.join("', '")}')`;

const DETAIL = `case ${STATE}
  when 'waiting' then case when g.disconnected_at is not null or g.last_seen_at is null then 'The gateway is not connected.' end
  when 'running' then case when d.cancelled_by is not null then 'The gateway is being told to stop.' end
  when 'expired' then 'The gateway did not take it in time, so it never ran.'
  when 'cancelled' then case when d.epoch_key is null then 'It never ran.' end
  when 'interrupted' then case
    when d.state = 'restarting' then 'The gateway agreed to restart, and has not been heard to start again.'
    when ${HAS_RESTARTED} then 'The gateway started again before it had sent all of its output.'
    else 'The gateway stopped reporting on it, so its output may be incomplete.' end
  end`;
const COLUMNS = `d.id, d.operation, d.arguments, ${STATE} as state, ${DETAIL} as detail, d.exit_status, d.requested_by,
  d.requested_at, d.expires_at, d.cancelled_by, case when ${STATE} = 'running' then d.progress end as progress`;

type Stored = Diagnosis & { key: number; parts: number; additions: Additions | null };

/**
 * Looking beyond the site's buses, stopping its rules for a moment, and setting a mode that a port keeps, which can silence
 * its bus, are not for everyone who may look. Throws UsageError.
 */
export function roleFor({ operation, arguments: args }: Pick<Request, 'operation' | 'arguments'>): Role {
  const options: BusOptions = parseRequest(operation, args).options;
  return namesAddress(options) || options.direction || operation === 'restart' ? 'admin' : 'operator';
}

export async function findStored(sql: Sql, gateway: string, id: number, lock = ''): Promise<Stored> {
  const [row] = await sql.query<Stored>(
    `select ${COLUMNS}, g.key, d.parts, d.additions from ${REQUESTS} where d.gateway_key = $1 and d.id = $2::bigint ${lock}`,
    [await gatewayKeyOf(sql, gateway), id],
  );
  if (row) return row;
  const hint = `To see them all: holdfast-cloud remote ${gateway} list`;
  throw withCliHint(new NotFound(`Gateway ${gateway} has no request ${id}.`), hint);
}

async function findDiagnosis(sql: Sql, gateway: string, id: number): Promise<Diagnosis> {
  return diagnosisSchema.parse(await findStored(sql, gateway, id));
}

/** The support archive, once all of it has come. */
async function archiveOf(sql: Sql, stored: Stored): Promise<Buffer | null> {
  if (stored.operation !== 'bundle' || (stored.state !== 'done' && stored.state !== 'failed')) return null;
  const [row] = await sql.query<{ text: string | null }>(
    `select string_agg(text, '' order by number) as text from holdfast.diagnosis_parts
     where gateway_key = $1 and id = $2 and stream = 'file'`,
    [stored.key, stored.id],
  );
  return row?.text ? Buffer.from(row.text, 'base64') : null;
}

/** With the parts of its output that follow the first `after`. */
export async function readDiagnosis(sql: Sql, gateway: string, id: number, after = 0): Promise<DiagnosisWithOutput> {
  const stored = await findStored(sql, gateway, id);
  const output = await sql.query<Part>(
    `select stream, text from holdfast.diagnosis_parts
     where gateway_key = $1 and id = $2 and number >= $3 and number < $4 and stream <> 'file' order by number`,
    [stored.key, id, after, stored.parts],
  );
  return outputSchema.parse({ ...stored, output, has_bundle: (await archiveOf(sql, stored)) !== null });
}

export async function readBundle(sql: Sql, gateway: string, id: number): Promise<{ archive: Buffer; time: Date }> {
  const stored = await findStored(sql, gateway, id);
  const archive = await archiveOf(sql, stored);
  if (!archive) throw new NotFound(`Request ${id} has no support bundle${isOpen(stored) ? ' yet' : ''}.`);
  return { archive, time: stored.requested_at };
}

export async function listDiagnoses(sql: Sql, gateway: string, page: Page): Promise<Paged<Diagnosis>> {
  const rows = await sql.query<Diagnosis>(
    `select ${COLUMNS} from ${REQUESTS} where d.gateway_key = $1 and ($2::bigint is null or d.id < $2) order by d.id desc limit $3`,
    [await gatewayKeyOf(sql, gateway), page.cursor ?? null, page.limit + 1],
  );
  return pageOf(rows, page, ({ id }) => id);
}

/** The request that was made under this key before, if any. */
async function earlierOne(tx: Transaction, gatewayKey: number, request: Request): Promise<Diagnosis | undefined> {
  const [earlier] = await tx.query<Diagnosis>(
    `select ${COLUMNS} from ${REQUESTS} where d.gateway_key = $1 and d.request_key = $2`,
    [gatewayKey, request.key ?? null],
  );
  if (earlier && commandLine(earlier) !== commandLine(request))
    throw new Conflict(`That key was used for another request: ${commandLine(earlier)}`);
  return earlier;
}

export async function requestDiagnosis(tx: Transaction, gateway: string, request: Request, by: string): Promise<Diagnosis> {
  parseRequest(request.operation, request.arguments);
  const key = await requirePermission(tx, gateway, 'diagnose');
  // One at a time for each gateway, so that the limit holds across replicas.
  await tx.query('select from holdfast.gateways where key = $1 for no key update', [key]);
  const earlier = await earlierOne(tx, key, request);
  if (earlier) return earlier;
  const open = await tx.query<{ id: number }>(`select d.id from ${REQUESTS} where d.gateway_key = $1 and ${IS_OPEN} order by 1`, [
    key,
  ]);
  if (open.length >= MAX_OPEN_REQUESTS) {
    const message = `Requests ${open.map(({ id }) => id).join(', ')} are still open on ${gateway}. Wait for one, or cancel it.`;
    throw withCliHint(new Busy(message), `To cancel one: holdfast-cloud remote ${gateway} cancel ID`);
  }
  const [{ id }] = (await tx.query<{ id: number }>(
    `insert into holdfast.diagnoses (gateway_key, request_key, operation, arguments, requested_by, expires_at)
     values ($1, $2, $3, $4::text::jsonb, $5, holdfast.now() + $6::double precision * interval '1 millisecond') returning id`,
    [key, request.key ?? null, request.operation, JSON.stringify(request.arguments), by, request.expires_in],
  )) as [{ id: number }];
  await tx.query(
    `delete from holdfast.diagnoses where gateway_key = $1 and id <> all($2::integer[]) and id in (
       select id from holdfast.diagnoses where gateway_key = $1 order by id desc offset ${KEPT_PER_GATEWAY})`,
    [key, open.map((other) => other.id)],
  );
  const detail = `request ${id}: ${commandLine(request)}`;
  await recordChange(tx, by, { kind: 'diagnosis', subject: gateway, action: 'requested', detail });
  await wakeGateways(tx, [gateway]);
  return findDiagnosis(tx, gateway, id);
}

/** One that is running ends when the gateway has stopped it, and keeps what it had found. */
export async function cancelDiagnosis(tx: Transaction, gateway: string, id: number, by: string): Promise<Diagnosis> {
  const stored = await findStored(tx, gateway, id, 'for update of d');
  if (stored.cancelled_by !== null) return findDiagnosis(tx, gateway, id);
  if (stored.state !== 'waiting' && stored.state !== 'running')
    throw new Conflict(`It is too late to cancel request ${id}: it is ${stored.state === 'failed' ? 'over' : stored.state}.`);
  await tx.query(
    `update holdfast.diagnoses set cancelled_by = $3, state = case state when 'waiting' then 'cancelled' else state end
     where gateway_key = $1 and id = $2`,
    [stored.key, id, by],
  );
  const detail = `request ${id}: ${commandLine(stored)}`;
  await recordChange(tx, by, { kind: 'diagnosis', subject: gateway, action: 'cancelled', detail });
  await wakeGateways(tx, [gateway]);
  return findDiagnosis(tx, gateway, id);
}

export async function forgetOldDiagnoses(sql: Sql): Promise<void> {
  await sql.query(`delete from holdfast.diagnoses where expires_at < holdfast.now() - interval '${KEPT_FOR}'`);
}
