import { UsageError } from '../../shared/errors.ts';
import type { Sql } from '../db/database.ts';
import { hashToken, newToken } from '../secrets.ts';

/** Returns the gateway's token, which is not kept and cannot be shown again. */
export async function addGateway(sql: Sql, id: string): Promise<string> {
  const token = newToken('hfg');
  const added = await sql.query(
    'insert into holdfast.gateways (id, token_hash) values ($1, $2) on conflict (id) do nothing returning key',
    [id, hashToken(token)],
  );
  if (added.length === 0) throw new UsageError(`Gateway ${id} exists. For a new token: holdfast-cloud gateway rotate ${id}`);
  return token;
}

export async function isGatewayToken(sql: Sql, id: string, token: string): Promise<boolean> {
  const found = await sql.query('select from holdfast.gateways where id = $1 and token_hash = $2 and revoked_at is null', [
    id,
    hashToken(token),
  ]);
  return found.length > 0;
}
