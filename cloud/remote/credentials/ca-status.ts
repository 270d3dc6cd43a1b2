// How far the replacement of the CA has come, and which gateways are behind.
import { X509Certificate } from 'node:crypto';
import * as z from 'zod';
import { CA_TOPIC, certificateIds, certificatesIn } from '../../../shared/wire/credentials.ts';
import type { Sql } from '../../platform/db/database.ts';
import { LINK_STATES, linkStateOf, type Presence, presenceSql } from '../../platform/link-state.ts';
import { obstacleSql } from '../state.ts';

const MAX_LISTED = 500;
const MAX_NAMED = 10;

const certificatesSchema = z.array(z.object({ subject: z.string(), sha256: z.string(), valid_to: z.date() }));

export const caStatusSchema = z.object({
  step: z.enum(['prepared', 'switched', 'finished', 'cancelled']).nullable().describe('Null if it has never been replaced'),
  is_own: z
    .boolean()
    .describe('The cloud made the new CA, and switches to it by itself. Between changes: it made the present one'),
  prepared_at: z.date().nullable(),
  in_use: certificatesSchema.describe('As `serve` last announced. Empty without TLS, or with a public CA'),
  old: certificatesSchema,
  new: certificatesSchema,
  trust: z.string().nullable().describe('What gateways, browsers and scripts should trust now, in PEM'),
  ready: z.number().describe('Gateways that trust what this step asks for, or have no TLS'),
  not_ready: z.number(),
  gateways: z
    .array(z.object({ id: z.string(), link: z.enum(LINK_STATES), reason: z.string() }))
    .describe(`The first ${MAX_LISTED} that are not ready`),
});
export type CaStatus = z.infer<typeof caStatusSchema>;

export interface CaChange {
  step: NonNullable<CaStatus['step']>;
  old_ca: string;
  new_ca: string;
  spare_key: string | null;
  is_own: boolean;
  prepared_at: Date;
  wanted_ca: string;
}

const TRUSTS = `(g.remote_state #> '{${CA_TOPIC},trusts}')`;
const IS_OPEN = `c.step in ('prepared', 'switched')`;

/**
 * SQL: gateway `g` should fetch `c.wanted_ca`. Once the change has ended that is only to drop a CA, so a gateway that is
 * later given another by hand is left alone.
 */
export const IS_BEHIND_SQL = `${TRUSTS} <> c.wanted_ids and (${IS_OPEN} or ${TRUSTS} @> c.wanted_ids)`;

/** What it has said then dates from an earlier enrolment, and perhaps from another box. */
const AWAITS_ENROLMENT = 'g.token_issued_at is not null and g.token_used_at is null';

// An empty list stands for the public CAs, which a change that has ended leaves alone. One that has not said what it trusts is
// ready if its enrolment string had both, or if it says other things and so has no TLS.
const IS_READY = `case when g.capabilities ? 'calls' and ${TRUSTS} is not null and not (${AWAITS_ENROLMENT})
  then case when ${IS_OPEN} then ${TRUSTS} @> c.wanted_ids else ${TRUSTS} in (c.wanted_ids, '[]') end
  else c.step = 'cancelled' or coalesce(g.token_issued_at >= c.prepared_at, false)
    or g.capabilities ? 'calls' and g.remote_state <> '{}' and ${TRUSTS} is null end`;

export function describeCertificates(pem: string | null): CaStatus['new'] {
  return certificatesIn(pem ?? '').map((text) => {
    const { subject, fingerprint256, validTo } = new X509Certificate(text);
    return { subject: (subject ?? '').replace(/\p{Cc}+/gu, ', '), sha256: fingerprint256, valid_to: new Date(validTo) };
  });
}

export async function lastChange(sql: Sql): Promise<CaChange | undefined> {
  return (await sql.query<CaChange>('select * from holdfast.ca_change'))[0];
}

export function isOpen(change: Pick<CaStatus, 'step'> | undefined): boolean {
  return change?.step === 'prepared' || change?.step === 'switched';
}

export async function servedCa(sql: Sql): Promise<{ ca: string | null; isOwn: boolean }> {
  const [served] = await sql.query<{ ca: string | null; isOwn: boolean }>(
    'select trusted_ca as ca, coalesce(trusted_ca = own_ca_cert, false) as "isOwn" from holdfast.installation',
  );
  return served ?? { ca: null, isOwn: false };
}

interface Row extends Presence {
  id: string;
  obstacle: string | null;
  failure: string | null;
  awaitsEnrolment: boolean;
}

function reasonOf({ obstacle, failure, heard_at, awaitsEnrolment }: Row): string {
  if (!heard_at) return 'it has never connected, and its enrolment string has only the old CA';
  if (obstacle) return obstacle;
  if (awaitsEnrolment) return 'it has yet to use its token, whose enrolment string has only the old CA';
  return failure
    ? `it kept what it had, because ${failure.replace(/\p{Cc}/gu, ' ').slice(0, 300)}`
    : 'it has yet to take the change';
}

export async function caStatus(sql: Sql): Promise<CaStatus> {
  const [change, served] = [await lastChange(sql), await servedCa(sql)];
  const from = 'from holdfast.ca_change c join holdfast.gateways g on g.revoked_at is null';
  const [counts] = await sql.query<{ ready: number; not_ready: number }>(
    `select count(*) filter (where is_ready) as ready, count(*) filter (where not is_ready) as not_ready
     from (select ${IS_READY} as is_ready ${from}) judged`,
  );
  const rows = await sql.query<Row>(
    `select g.id, ${obstacleSql('configure')} as obstacle, g.remote_state #>> '{${CA_TOPIC},failure}' as failure,
       ${AWAITS_ENROLMENT} as "awaitsEnrolment", presence.*, (select holdfast.now()) as now
     ${from} cross join lateral ${presenceSql('g')} presence where not (${IS_READY}) order by g.id limit ${MAX_LISTED}`,
  );
  return {
    step: change?.step ?? null,
    is_own: change && isOpen(change) ? change.is_own : served.isOwn,
    prepared_at: change?.prepared_at ?? null,
    in_use: describeCertificates(served.ca),
    old: describeCertificates(change?.old_ca ?? null),
    new: describeCertificates(change?.new_ca ?? null),
    trust: change && isOpen(change) ? change.wanted_ca : served.ca,
    ready: counts?.ready ?? 0,
    not_ready: counts?.not_ready ?? 0,
    gateways: rows.map((row) => ({ id: row.id, link: linkStateOf(row), reason: reasonOf(row) })),
  };
}

export function nameSome(ids: string[], count = ids.length): string {
  return `${ids.slice(0, MAX_NAMED).join(', ')}${count > MAX_NAMED ? ` and ${count - MAX_NAMED} more` : ''}`;
}

/** A warning for a `serve` that starts under a CA which gateways have said that they lack. */
export async function lockedOutBy(sql: Sql, ca: string): Promise<string | null> {
  const lacking = await sql.query<{ id: string }>(
    `select id from holdfast.gateways g where revoked_at is null and ${TRUSTS} <> '[]'
       and not exists (select from unnest($1::bigint[]) as served where ${TRUSTS} @> to_jsonb(served)) order by id`,
    [certificateIds(ca)],
  );
  if (lacking.length === 0) return null;
  const ids = nameSome(lacking.map(({ id }) => id));
  return `These gateways were not given this CA, and may be locked out: ${ids}. To change CAs, see \`holdfast-cloud ca --help\`.`;
}
