import { UsageError } from '../../shared/errors.ts';
import { plainText } from '../../shared/records/layout.ts';
import { hashToken, newToken } from '../../shared/secrets.ts';
import { recordChange } from '../platform/changes.ts';
import type { Database, Sql } from '../platform/db/database.ts';
import { NotFound, withCliHint } from '../platform/errors.ts';
import type { Caller, Role } from '../platform/http/roles.ts';

export const tokenNameSchema = plainText(64).min(1, 'must not be empty');

/** Returns the token, which is not kept and cannot be shown again. */
export function addApiToken(db: Database, name: string, role: Role, actor: string): Promise<string> {
  return db.transaction(async (tx) => {
    if (/^cli(:|$)/.test(name))
      throw new UsageError(`${name} would pass for a user of the command line in the record of changes. Choose another name.`);
    const token = newToken('hfa');
    const added = await tx.query(
      'insert into holdfast.api_tokens (name, role, token_hash) values ($1, $2, $3) on conflict (name) do nothing returning name',
      [name, role, hashToken(token)],
    );
    if (added.length === 0) throw new UsageError(`A token named ${name} exists. Remove it first, or choose another name.`);
    await recordChange(tx, actor, { kind: 'token', subject: name, action: 'added', detail: `role: ${role}` });
    return token;
  });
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

/** It stops working at once, on every replica. Only the command line can make the first admin token, so only it may remove the last. */
export function removeApiToken(db: Database, name: string, actor: string, { evenLastAdmin = false } = {}): Promise<void> {
  return db.transaction(async (tx) => {
    // Locked, or two admins could remove each other at the same moment.
    const admins = await tx.query("select from holdfast.api_tokens where role = 'admin' order by name for update");
    const [removed] = await tx.query<Caller>('delete from holdfast.api_tokens where name = $1 returning role', [name]);
    if (!removed)
      throw withCliHint(new NotFound(`There is no token named ${name}.`), 'To see them all: holdfast-cloud token list');
    if (removed.role === 'admin' && admins.length === 1 && !evenLastAdmin)
      throw new UsageError(
        `${name} is the last admin token, and without one nobody could make another here. Add another admin token first.`,
      );
    await recordChange(tx, actor, { kind: 'token', subject: name, action: 'removed', detail: `role: ${removed.role}` });
  });
}
