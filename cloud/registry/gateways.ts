import { UsageError } from '../../shared/errors.ts';
import { hashToken, newToken } from '../../shared/secrets.ts';
import { recordChange } from '../platform/changes.ts';
import type { Database, Sql } from '../platform/db/database.ts';
import { withCliHint } from '../platform/errors.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';

/** Returns the gateway's token, which is not kept and cannot be shown again. */
export async function addGateway(sql: Sql, id: string): Promise<string> {
  const token = newToken('hfg');
  const added = await sql.query(
    'insert into holdfast.gateways (id, token_hash) values ($1, $2) on conflict (id) do nothing returning key',
    [id, hashToken(token)],
  );
  if (added.length === 0)
    throw withCliHint(new UsageError(`Gateway ${id} exists.`), `For a new token: holdfast-cloud gateway rotate ${id}`);
  return token;
}

/** Returns the new token. The old one stops working at once, and a revoked gateway is admitted again. */
export async function rotateGateway(sql: Sql, id: string): Promise<string> {
  const [key, token] = [await gatewayKeyOf(sql, id), newToken('hfg')];
  await sql.query('update holdfast.gateways set token_hash = $2, revoked_at = null where key = $1', [key, hashToken(token)]);
  return token;
}

/** Its devices and their history stay. */
export async function revokeGateway(sql: Sql, id: string): Promise<void> {
  const key = await gatewayKeyOf(sql, id);
  await sql.query('update holdfast.gateways set revoked_at = coalesce(revoked_at, holdfast.now()) where key = $1', [key]);
}

/** Makes one of the changes above, and records that `actor` did. */
export function changeGateway<Result>(
  db: Database,
  { id, actor, action }: { id: string; actor: string; action: 'added' | 'rotated' | 'revoked' },
  change: (sql: Sql, id: string) => Promise<Result>,
): Promise<Result> {
  return db.transaction(async (tx) => {
    const result = await change(tx, id);
    await recordChange(tx, actor, { kind: 'gateway', subject: id, action });
    return result;
  });
}
