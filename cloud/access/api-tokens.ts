import { UsageError } from '../../shared/errors.ts';
import { plainText } from '../../shared/records/layout.ts';
import type { Sql } from '../platform/db/database.ts';
import { NotFound } from '../platform/errors.ts';
import type { Caller, Role } from '../platform/http/roles.ts';
import { hashToken, newToken } from '../platform/secrets.ts';

export const tokenNameSchema = plainText(64).min(1, 'must not be empty');

/** Returns the token, which is not kept and cannot be shown again. */
export async function addApiToken(sql: Sql, name: string, role: Role): Promise<string> {
  const token = newToken('hfa');
  const added = await sql.query(
    'insert into holdfast.api_tokens (name, role, token_hash) values ($1, $2, $3) on conflict (name) do nothing returning name',
    [name, role, hashToken(token)],
  );
  if (added.length === 0) throw new UsageError(`A token named ${name} exists. Remove it first, or choose another name.`);
  return token;
}

export async function callerOf(sql: Sql, token: string): Promise<Caller | null> {
  const [caller] = await sql.query<Caller>('select name, role from holdfast.api_tokens where token_hash = $1', [
    hashToken(token),
  ]);
  return caller ?? null;
}

export function listApiTokens(sql: Sql): Promise<(Caller & { created_at: Date })[]> {
  return sql.query('select name, role, created_at from holdfast.api_tokens order by name');
}

/** It stops working at once, on every replica. */
export async function removeApiToken(sql: Sql, name: string): Promise<void> {
  const removed = await sql.query('delete from holdfast.api_tokens where name = $1 returning name', [name]);
  if (removed.length === 0) throw new NotFound(`There is no token named ${name}. To see them all: holdfast-cloud token list`);
}
