import type { DeviceSettings } from '../../shared/wire/settings.ts';
import type { Sql } from '../platform/db/database.ts';

/** The fleet rules of a gateway's devices, by device id, as its settings carry them. */
export async function assignedGroups(sql: Sql, gatewayKey: number): Promise<Map<string, DeviceSettings['groups']>> {
  const rows = await sql.query<{ device_id: string; groups: DeviceSettings['groups'] }>(
    `select device_id, jsonb_agg(jsonb_build_object('name', name, 'hash', hash, 'definition', definition) order by name) as groups
     from holdfast.device_groups where gateway_key = $1 and origin = 'cloud' group by device_id`,
    [gatewayKey],
  );
  return new Map(rows.map(({ device_id, groups }) => [device_id, groups]));
}
