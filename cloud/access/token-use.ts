// What the cloud notes when a gateway's token is used, or refused.
import type { Sql } from '../platform/db/database.ts';
import { linkStateOf, type Presence, presenceSql } from '../platform/link-state.ts';

/** The first use of a token, by which a renewed one replaces the present one. False if it no longer holds. */
export async function noteFirstUse(sql: Sql, gateway: string, hash: Buffer, isSigned: boolean): Promise<boolean> {
  const used = await sql.query(
    `update holdfast.gateways set token_hash = $2, token_used_at = holdfast.now(), proves_token = proves_token or $3
     where id = $1 and revoked_at is null and $2 in (token_hash, next_token_hash) returning true`,
    [gateway, hash, isSigned],
  );
  return used.length > 0;
}

const NOTED_EVERY_MS = 60_000;

/**
 * Anybody can offer a wrong token under a gateway's id. So one that the gateway never had is noted only while the gateway is
 * out of touch, and never in place of one that it did have. `hash` is null for a frame with no signature.
 */
export async function noteRefusal(sql: Sql, gateway: string, hash: Buffer | null): Promise<void> {
  const [row] = await sql.query<Presence & { key: number; retired: string | null; noted: string | null }>(
    `select g.key, presence.*, holdfast.now() as now, r.reason as retired, g.token_refusal as noted
     from holdfast.gateways g cross join lateral ${presenceSql('g')} presence
     left join holdfast.retired_tokens r on r.gateway_key = g.key and r.hash = $2
     where g.id = $1 and g.revoked_at is null`,
    [gateway, hash],
  );
  if (!row) return;
  const link = linkStateOf(row);
  const isOld = !row.token_refused_at || Math.abs(row.now.getTime() - row.token_refused_at.getTime()) > NOTED_EVERY_MS;
  const isVague = row.noted === 'unknown' || row.noted === 'unproved';
  // One that was noted before the gateway was last heard does not show.
  const isDue = isOld || (link !== 'online' && link !== 'token_refused');
  const isWorthNoting = row.retired ? isDue || isVague : isDue && link !== 'online' && (link !== 'token_refused' || isVague);
  if (!isWorthNoting) return;
  await sql.query(
    `with retired as (update holdfast.retired_tokens set refused_at = holdfast.now() where gateway_key = $1 and hash = $2)
     update holdfast.gateways set token_refused_at = holdfast.now(), token_refusal = $3 where key = $1`,
    [row.key, hash, row.retired ?? (hash ? 'unknown' : 'unproved')],
  );
}
