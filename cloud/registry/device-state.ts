// Whether each meter is delivering, by its own last poll. Nothing is claimed of one whose gateway cannot tell us.
import * as z from 'zod';
import { ANSWERS_WITHOUT_VALUE, hasValue, isGood, qualityName } from '../../shared/records/quality.ts';
import type { Health } from '../../shared/wire/health.ts';
import { DEVICE_LAST_POLL_SQL } from '../history/queries/newest.ts';
import type { Sql } from '../platform/db/database.ts';
import { linkStateOf, type Presence, presenceSql } from '../platform/link-state.ts';

export const deviceStateSchema = z
  .enum([
    'answering',
    'partial',
    'needs_ct_ratio',
    'no_value',
    'not_answering',
    'not_polled',
    'parked',
    'out_of_touch',
    'unknown',
    'inactive',
    'removed',
  ])
  .describe('Whether it is delivering readings now');
export type DeviceState = z.infer<typeof deviceStateSchema>;

export const stateReasonSchema = z
  .string()
  .nullable()
  .describe('With `no_value` or `partial`: the qualities in its last poll that are not good, such as `sensor_fault`');

interface Stated {
  state: DeviceState;
  state_reason: string | null;
}

interface Row extends Presence {
  id: string;
  status: string;
  isRemoved: boolean;
  everyMs: number | null;
  connectedAt: Date | null;
  outbox: Health['outbox'] | null;
  pending: number | null;
  trouble: string | null;
  healthAt: Date | null;
  polledAt: Date | null;
  /** Of its last poll. Null where all are good. */
  qualities: Uint8Array | null;
  isParked: boolean;
  lacksCt: boolean;
  hasNoDevices: boolean | null;
}

/** SQL: whether a CT ratio set in the cloud applies to device `d` at the time `now`. */
export const hasCloudCtSql = (now: string): string =>
  `exists (select from holdfast.ratios r where r.device_key = d.key and r.kind = 'ct' and r.valid_from <= ${now})`;

/** SQL: whether device `d` with layout `l` has a point that needs a CT ratio, and no ratio at the time `now`. */
export const lacksCtSql = (now: string): string => `(l.ct_ratio is null and not ${hasCloudCtSql(now)}
  and exists (select from holdfast.current_layouts c join holdfast.layout_points p using (layout_key) where c.device_key = d.key and p.ct))`;

const NOW = '(select coalesce($2::timestamptz, holdfast.now()))';
const STATES = `
  select d.id, d.status, d.removed_at is not null as "isRemoved", l.every_ms as "everyMs", presence.*,
    ${NOW} as now, ${lacksCtSql(NOW)} as "lacksCt", g.health -> 'has_no_devices' as "hasNoDevices",
    g.connected_at as "connectedAt", g.health -> 'outbox' as outbox, (select pending from holdfast.backlogs where gateway_key = g.key) as pending,
    (select t ->> 'state' from jsonb_array_elements(g.health -> 'troubled_devices') t where t ->> 'id' = d.id limit 1) as trouble,
    g.health_at as "healthAt", poll.received_time as "polledAt", poll.qualities,
    exists (
      select from (select * from holdfast.parked_records where gateway_key = g.key order by epoch_key desc, seq desc limit 1000) p
      where p.device_id = d.id and p.kind = 'reading' and p.received_time > coalesce(poll.received_time, '-infinity')
    ) as "isParked"
  from holdfast.devices d join holdfast.gateways g on g.key = d.gateway_key left join holdfast.layouts l on l.key = d.layout_key
  cross join lateral ${presenceSql('g')} presence left join lateral ${DEVICE_LAST_POLL_SQL} poll on true
  where d.id = any($1::text[])`;

function stateOf(row: Row): DeviceState {
  const { outbox, polledAt, qualities, trouble, now } = row;
  if (row.isRemoved) return 'removed';
  if (row.status !== 'active') return 'inactive';
  const link = linkStateOf(row);
  if (link !== 'online') return link === 'never_connected' ? 'unknown' : 'out_of_touch';
  if (row.hasNoDevices) return 'not_polled';
  if (row.isParked) return 'parked';
  // A data budget may hold back the polls that would show it.
  if (trouble === 'silent' && Number(row.healthAt) > Number(polledAt)) return 'not_answering';
  const usualMs = (row.everyMs ?? 0) * Math.max(1, outbox?.keep_one_in ?? 1) + (row.send_every_ms ?? 0);
  const isOverdue = (since: Date | null): boolean => now.getTime() - Number(since) > 2 * usualMs + row.silent_after_ms;
  if (!isOverdue(polledAt)) {
    if (qualities && !qualities.some(isGood))
      return qualities.some((code) => hasValue(code) || ANSWERS_WITHOUT_VALUE.includes(code)) ? 'no_value' : 'not_answering';
    return trouble === 'partial' ? 'partial' : row.lacksCt ? 'needs_ct_ratio' : 'answering';
  }
  // Its polls may be refused, waiting in the backlog, or not due since the gateway came back.
  return outbox?.full || row.pending || !isOverdue(row.connectedAt) ? 'unknown' : 'not_polled';
}

function stated(row: Row): Stated {
  const state = stateOf(row);
  const codes = state === 'no_value' || state === 'partial' ? [...new Set(row.qualities)].filter((code) => !isGood(code)) : [];
  return { state, state_reason: codes.map(qualityName).join(', ') || null };
}

/** Gives each of `devices` its state. Without `now`, the time is the database's as the cloud last found it. */
export async function withStates<Device>(
  sql: Sql,
  devices: Device[],
  idOf: (device: Device) => string,
  now?: Date,
): Promise<(Device & Stated)[]> {
  const rows = await sql.query<Row>(STATES, [devices.map(idOf), now ?? null]);
  const states = new Map(rows.map((row) => [row.id, stated(row)]));
  return devices.map((device) => ({ ...device, ...(states.get(idOf(device)) ?? { state: 'unknown', state_reason: null }) }));
}
