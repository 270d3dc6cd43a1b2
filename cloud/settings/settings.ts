// What the cloud decides for each gateway: its version, and its content.

import { type FlatDevice, fromFlat } from '../../shared/wire/flat-settings.ts';
import { DEFAULT_SETTINGS, type Settings } from '../../shared/wire/settings.ts';
import type { Sql } from '../platform/db/database.ts';
import { noticeSql } from '../platform/notices.ts';
import { assignedGroups } from './assigned.ts';
import { RECIPIENT_COLUMNS, type Recipient, type SectionStatus, sectionStatuses } from './sections.ts';

/** SQL: the smallest batch limit among the devices of gateway `g`. */
export const SMALLEST_PAYLOAD_SQL = `coalesce(
  (select min(d.max_payload_bytes) from holdfast.devices d where d.gateway_key = g.key and d.removed_at is null),
  ${DEFAULT_SETTINGS.uplink.maxPayloadBytes})`;

/**
 * Call it after changing anything that these gateways are told, in the same transaction. Versions follow the clock,
 * so that a change made after a restore is newer than whatever the backup lacks.
 */
export async function touchSettings(sql: Sql, gatewayKeys: number[]): Promise<void> {
  await sql.query(
    `with touched as (
       update holdfast.gateways g set max_payload_bytes = ${SMALLEST_PAYLOAD_SQL}, settings_version = greatest(
         settings_version + 1, applied_settings_version + 1, holdfast.to_ms(holdfast.now()))
       where key in (select key from holdfast.gateways where key = any($1::integer[]) order by key for no key update)
       returning id
     )
     select ${noticeSql('settingsChanged', 'id')} from touched`,
    [gatewayKeys],
  );
}

const ratiosSql = (kind: string, until = "'infinity'"): string => `(
  select coalesce(jsonb_agg(jsonb_build_object(
    'fromMs', round(greatest(extract(epoch from r.valid_from), 0) * 1000), 'ratio', r.ratio) order by r.valid_from), '[]')
  from holdfast.ratios r where r.device_key = d.key and r.kind = '${kind}' and r.valid_from <= ${until})`;

/** What a gateway would be told now. */
export async function settingsContent(sql: Sql, gatewayKey: number): Promise<Settings> {
  const rows = await sql.query<Omit<FlatDevice, 'groups'> & { limit: number }>(
    `select id, ${ratiosSql('ct')} as ct, ${ratiosSql('vt')} as vt,
       default_timeout_ms as "commandTimeoutMs", max_retry as "commandMaxRetry", min(max_payload_bytes) over () as "limit"
     from holdfast.devices d where gateway_key = $1 and removed_at is null order by id`,
    [gatewayKey],
  );
  // It may still be polling a device that was moved away, and the rules in its file must not see the values change.
  const moved = await sql.query<Settings['ratios'][number]>(
    `select id as device, ${ratiosSql('ct', 'moved_at')} as ct, ${ratiosSql('vt', 'moved_at')} as vt
     from holdfast.device_moves m join holdfast.devices d on d.key = m.device_key
     where m.gateway_key = $1 and d.gateway_key <> $1 and removed_at is null order by id`,
    [gatewayKey],
  );
  const groups = await assignedGroups(sql, gatewayKey);
  const settings = fromFlat({
    maxPayloadBytes: rows[0]?.limit ?? DEFAULT_SETTINGS.uplink.maxPayloadBytes,
    devices: rows.map((row) => ({ ...row, groups: groups.get(row.id) ?? [] })),
  });
  return { ...settings, ratios: [...settings.ratios, ...moved.filter(({ ct, vt }) => ct.length + vt.length > 0)] };
}

export async function settingsStatus(sql: Sql, gatewayKey: number): Promise<SectionStatus[]> {
  const [gateway] = await sql.query<Recipient>(`select ${RECIPIENT_COLUMNS} from holdfast.gateways where key = $1`, [gatewayKey]);
  return gateway ? sectionStatuses(await settingsContent(sql, gatewayKey), gateway) : [];
}
