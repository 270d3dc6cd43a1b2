import { sentSyntax } from '../../shared/rules/defaults.ts';
import { groupSchema } from '../../shared/rules/definition.ts';
import type { FlatDevice } from '../../shared/wire/flat-settings.ts';
import type { Sql } from '../platform/db/database.ts';

type Groups = FlatDevice['groups'];

/** The fleet rules of a gateway's devices, by device id, as its settings carry them. */
export async function assignedGroups(sql: Sql, gatewayKey: number): Promise<Map<string, Groups>> {
  const rules = await sql.query<Groups[number] & { devices: string[] }>(
    `select name, hash, definition, jsonb_agg(device_id) as devices from holdfast.device_groups
     where gateway_key = $1 and origin = 'cloud' group by name, hash, definition order by name`,
    [gatewayKey],
  );
  const byDevice = new Map<string, Groups>();
  for (const { name, hash, definition, devices } of rules) {
    // One that a newer replica stored goes as it is.
    const group = groupSchema.safeParse(definition).data;
    const sent = { name, hash, definition: group ? sentSyntax(group) : definition };
    for (const device of devices) byDevice.set(device, [...(byDevice.get(device) ?? []), sent]);
  }
  return byDevice;
}
