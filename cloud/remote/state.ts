// What each gateway says of itself, and what its file lets the cloud do.
import { UsageError } from '../../shared/errors.ts';
import type { Permission } from '../../shared/site/permissions.ts';
import { STATE_TOPIC, stateSchema } from '../../shared/wire/calls.ts';
import type { Database, Sql } from '../platform/db/database.ts';
import { Conflict } from '../platform/errors.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { type Calls, wakeGateways } from './calls.ts';

export function keepStates(db: Database, calls: Calls): void {
  calls.answer(STATE_TOPIC, stateSchema, async ({ id, key, epochKey }, { revision, parts }) => {
    const json = JSON.stringify(parts);
    if (/\\u(0000|d[89a-f])/.test(json.replaceAll('\\\\', '')))
      throw new UsageError('its state holds a character that cannot be stored');
    await db.query(
      `update holdfast.gateways set remote_state = $2::text::jsonb, remote_epoch_key = $3, remote_revision = $4
       where key = $1 and (remote_epoch_key, remote_revision) < ($3::integer, $4::integer)`,
      [key, json, epochKey, revision],
    );
    await wakeGateways(db, [id]);
    return undefined;
  });
}

/** SQL: why gateway `g` cannot be managed in this way, or null. One that has never connected is given the benefit of the doubt. */
export function obstacleSql(permission: Permission): string {
  return `case when g.revoked_at is not null then 'it is revoked'
    when g.last_seen_at is not null and not g.capabilities ? 'calls' then 'it runs Holdfast 0.1.0, and needs an upgrade by hand'
    when g.remote_state #> '{allows,${permission}}' = 'false' then 'its file does not have remote.${permission}: true' end`;
}

/** Returns the gateway's key. The gateway checks for itself too, since its file may have changed. */
export async function requirePermission(sql: Sql, id: string, permission: Permission): Promise<number> {
  const key = await gatewayKeyOf(sql, id);
  const [row] = await sql.query<{ obstacle: string | null }>(
    `select ${obstacleSql(permission)} as obstacle from holdfast.gateways g where key = $1`,
    [key],
  );
  if (row?.obstacle) throw new Conflict(`Gateway ${id} cannot do this: ${row.obstacle}.`);
  return key;
}
