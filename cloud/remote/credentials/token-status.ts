// The age of each gateway's token, its renewal, and why one was refused.
import * as z from 'zod';
import type { Sql } from '../../platform/db/database.ts';
import { LINK_STATES, linkStateOf, type Presence, presenceSql } from '../../platform/link-state.ts';
import { gatewayKeyOf } from '../../platform/lookup.ts';
import { obstacleSql } from '../state.ts';

const time = z.date().nullable();

export const tokenStatusSchema = z.object({
  gateway: z.string(),
  link: z.enum(LINK_STATES),
  issued_at: time.describe('Null for a token that 0.1.0 issued'),
  first_used_at: time,
  signs_frames: z.boolean().describe('It has proved its token behind an existing broker, so nothing unsigned is taken from it'),
  renewal: z.enum(['waiting', 'changing', 'failed']).nullable().describe('Null when none was asked for, or it is done'),
  renewal_asked_at: time,
  renewal_failure: z.string().nullable(),
  cannot_renew: z.string().nullable().describe('Why it cannot be renewed over the link'),
  refusal: z
    .object({ at: z.date(), reason: z.enum(['renewed', 'rotated', 'unknown', 'unproved']) })
    .nullable()
    .describe('The last token that was refused in its name since it last connected. It may have come from someone else'),
});
export type TokenStatus = z.infer<typeof tokenStatusSchema>;

interface Row extends Presence, Omit<TokenStatus, 'link' | 'refusal'> {
  reason: NonNullable<TokenStatus['refusal']>['reason'] | null;
}

interface Filter {
  ids?: string[];
  /** Any of these. */
  tags?: string[];
  after?: string;
  limit?: number;
}

/** By id. */
export async function listTokens(sql: Sql, { ids, tags, after = '', limit }: Filter): Promise<TokenStatus[]> {
  const rows = await sql.query<Row>(
    `select g.id as gateway, g.token_issued_at as issued_at, g.token_used_at as first_used_at, g.proves_token as signs_frames,
       case when g.renewal_failure is not null then 'failed' when g.next_token_hash is not null then 'changing'
         when g.renewal_asked_at is not null then 'waiting' end as renewal,
       g.renewal_asked_at, g.renewal_failure, ${obstacleSql('configure')} as cannot_renew, g.token_refusal as reason,
       presence.*, (select holdfast.now()) as now
     from holdfast.gateways g cross join lateral ${presenceSql('g')} presence
     where ($1::text[] is null or g.id = any($1)) and ($2::text[] is null or g.tags && $2) and g.id > $3 order by g.id limit $4`,
    [ids ?? null, tags ?? null, after, limit ?? null],
  );
  return rows.map((row) => {
    const { token_refused_at: at, reason } = row;
    return tokenStatusSchema.parse({ ...row, link: linkStateOf(row), refusal: at && reason && { at, reason } });
  });
}

export async function tokenStatus(sql: Sql, id: string): Promise<TokenStatus> {
  await gatewayKeyOf(sql, id);
  return (await listTokens(sql, { ids: [id] }))[0] as TokenStatus;
}
