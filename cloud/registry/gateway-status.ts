// The state of the fleet, as the database knows it, so that every replica gives the same answer.
import * as z from 'zod';
import { budgetWarningOf, isHeldBack } from '../../shared/budget/warning.ts';
import { permissionsSchema } from '../../shared/site/permissions.ts';
import { capabilitiesSchema } from '../../shared/wire/capabilities.ts';
import { currentUse, dataUseSchema } from '../../shared/wire/data-use.ts';
import { HEARTBEAT_EVERY_MS, type Health, healthSchema } from '../../shared/wire/health.ts';
import type { SectionAnswers } from '../../shared/wire/settings.ts';
import { DEVICE_NEWEST_DATA_SQL, GATEWAY_NEWEST_DATA_SQL } from '../history/queries/newest.ts';
import type { Sql } from '../platform/db/database.ts';
import {
  isOutOfTouch,
  LINK_STATES,
  type LinkState,
  lateAfterMs,
  linkStateOf,
  type Presence,
  presenceSql,
} from '../platform/link-state.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { isLongOver, lastOutage, type Outage, wasCutOffBy } from '../platform/outages.ts';
import { sectionStatusSchema } from '../settings/sections.ts';
import { settingsStatus } from '../settings/settings.ts';
import { deviceStateSchema, hasCloudCtSql, lacksCtSql, stateReasonSchema, withStates } from './device-state.ts';
import { type Labels, labelsSchema } from './gateway-labels.ts';
import { type UnseenLoss, unseenLosses, unseenLossSchema } from './losses.ts';
import { withAllParkedSeen } from './parked-seen.ts';

/** Worst first. */
export const PROBLEMS = [
  'outbox_full',
  'unexplained',
  'lost',
  'token_refused',
  'out_of_touch',
  'measures_nothing',
  'parked',
  'cloned',
  'not_acknowledged',
  'over_budget',
  'never_drains',
  'low_space',
  'alarms',
  'devices_troubled',
  'bus_overloaded',
  'needs_ct_ratio',
  'config_conflict',
  'config_failed',
  'settings_refused',
  'needs_upgrade',
  'clock_unsynced',
  'budget_tight',
  'cloud_outage',
  'backlog',
  'never_connected',
] as const;
export type Problem = (typeof PROBLEMS)[number];

const PERMISSIONS = permissionsSchema.keyof().options;
const UNACKNOWLEDGED_AFTER_MS = 2 * HEARTBEAT_EVERY_MS;
const CLONE_REMEMBERED_MS = 86_400_000;
const LOW_SPACE_HOURS = 24;
const MAX_EPOCHS_LISTED = 200;
const MAX_MATCHES_LISTED = 5;
/** An inactive device parks records without end, and the list is asked for every few seconds. */
const MAX_PARKED_COUNTED = 10_000;

const time = z.date().nullable();
const amount = z.number().nullable();

export const gatewaySchema = z.object({
  id: z.string(),
  ...labelsSchema.shape,
  link: z.enum(LINK_STATES).describe('silent: it has not said goodbye, but has not been heard for `silent_after_ms`'),
  problems: z.array(z.enum(PROBLEMS)).describe('Worst first'),
  connected_at: time,
  disconnected_at: time,
  last_seen_at: time.describe('Its last heartbeat, or sign of life that confirmed one'),
  health_at: time.describe('Its last heartbeat. Space, clock and version are as of then, and null before the first'),
  last_heard_at: time.describe('Its last heartbeat, sign of life or batch'),
  send_every_ms: amount.describe('The usual wait between its batches. Null while that is not known'),
  held_for_ms: z.number().describe('How long it holds readings by design, for `send_every` or its data budget. Otherwise 0'),
  silent_after_ms: z
    .number()
    .describe('Unheard for longer, it is silent. A record that has waited this and `held_for_ms` is late'),
  newest_data_at: time.describe('The event time of its last poll with a value, in stream order'),
  data_age_ms: amount,
  clone_seen_at: time.describe('When two daemons last ran under its id together'),
  cloud_outage: z
    .object({ from_time: z.date(), to_time: time.describe('Null while it lasts') })
    .nullable()
    .describe('The outage of the cloud itself that it has not been heard since'),
  revoked_at: time,
  devices: z.number(),
  matching_devices: z
    .array(z.string())
    .describe(`Those whose id contains the search and whose gateway's does not: up to ${MAX_MATCHES_LISTED}`),
  unseen_loss: unseenLossSchema.nullable().describe('What was lost since a loss was last marked as seen'),
  parked: z.number().describe(`Parked records. A list stops counting at ${MAX_PARKED_COUNTED}`),
  unexplained: z.number().describe('Records that the last audit could not account for'),
  pending: amount.describe('Records that it has accepted and the cloud lacks. Null while it is not online, like the next two'),
  oldest_pending_age_ms: amount,
  drain_seconds: amount,
  hours_left: amount.describe('How long an outage its outbox can still hold'),
  data_use: dataUseSchema
    .nullable()
    .describe('By its last heartbeat. Null for a 0.1.0 gateway, and when the plan has renewed since'),
  clock: z.enum(['synced', 'corrected', 'unsynced']).nullable(),
  active_alarms: amount.describe("The cloud's own count, or while it is online its heartbeat's if that is higher"),
  troubled_devices: amount.describe(
    'Not answering in full, or with no good value. Those that are inactive, removed or moved away are left out',
  ),
  version: z.string().nullable(),
  needs_upgrade_by_hand: z.boolean().describe('It runs Holdfast 0.1.0, which cannot be managed from here'),
  allows: z.array(permissionsSchema.keyof()).nullable().describe("What its file's `remote` allows. Null until it has said"),
});
export type Gateway = z.infer<typeof gatewaySchema>;

export const gatewayDetailSchema = gatewaySchema.extend({
  health: healthSchema.nullable(),
  capabilities: capabilitiesSchema.describe('What it can do beyond 0.1.0, by its last hello'),
  settings: z.array(sectionStatusSchema).describe('What became of each section of its settings'),
  devices: z.array(
    z.object({
      id: z.string(),
      name: z.string().nullable(),
      profile: z.string().nullable(),
      every_ms: amount.describe('How often it is recorded'),
      poll_every_ms: amount.describe('How often it is polled, if that is more often'),
      status: z.string(),
      state: deviceStateSchema,
      state_reason: stateReasonSchema,
      last_data_at: time.describe('When it last gave a value'),
      trouble: z.string().nullable().describe('Its state on the gateway unless that is ok, by the last heartbeat'),
    }),
  ),
  epochs: z
    .array(
      z.object({
        id: z.string(),
        number: z.number(),
        accepted_seq: z.number(),
        first_alive_at: time,
        last_alive_at: time,
        ended_at: time.describe('When the cloud learnt that it had ended'),
      }),
    )
    .describe(`One for each start of the daemon: the newest ${MAX_EPOCHS_LISTED}, newest first`),
});
export type GatewayDetail = z.infer<typeof gatewayDetailSchema>;

type Plain = 'id' | 'connected_at' | 'last_seen_at' | 'newest_data_at' | 'clone_seen_at' | 'devices' | 'matching_devices';

interface Row extends Presence, Pick<Gateway, Plain | 'parked' | 'unexplained' | 'pending' | 'troubled_devices'> {
  key: number;
  labels: Labels;
  allows: Record<string, unknown> | null;
  alarms: number;
  health: Health | null;
  health_at: Date | null;
  capabilities: string[];
  answers: SectionAnswers;
  settings_need_upgrade: boolean;
  config_conflict: boolean;
  config_failed: boolean | null;
}

/** What is read once for all the gateways that are wanted. The sets and the map go by their keys. */
interface Findings {
  losses: Map<number, UnseenLoss>;
  parkedSeen: Set<number>;
  lackingCt: Set<number>;
  outage: Outage | undefined;
}

// The inner conditions rule out nearly all devices in one pass, so that only the rest have their layouts looked up.
const LACKING_CT = `
  select distinct d.gateway_key from (
    select key, gateway_key, layout_key from holdfast.devices d
    where ($1::integer is null or gateway_key = $1) and status = 'active' and removed_at is null and not ${hasCloudCtSql('$2')}
      and id in (select device_id from holdfast.layouts where ct_ratio is null and key in (select layout_key from holdfast.layout_points where ct))
    offset 0
  ) d join holdfast.layouts l on l.key = d.layout_key where ${lacksCtSql('$2')} is true`;

/** Without `key`, of the whole fleet. */
async function findingsOf(sql: Sql, key: number | null, now: Date): Promise<Findings> {
  const lacking = await sql.query<{ gateway_key: number }>(LACKING_CT, [key, now]);
  return {
    losses: await unseenLosses(sql, key === null ? undefined : [key]),
    parkedSeen: await withAllParkedSeen(sql, key),
    lackingCt: new Set(lacking.map(({ gateway_key }) => gateway_key)),
    outage: await lastOutage(sql, now),
  };
}

/** `current` is the last heartbeat's health while the gateway is online. What it says of the present goes stale with the link. */
function problemsOf(row: Row, current: Health | null, gateway: Omit<Gateway, 'problems'>, findings: Findings): Problem[] {
  const { health, answers, clone_seen_at, connected_at, last_seen_at, now } = row;
  const { link } = gateway;
  if (link === 'revoked') return [];
  const waitedMs = gateway.oldest_pending_age_ms ?? 0;
  const connectedForMs = Math.abs(Number(last_seen_at) - Number(connected_at));
  const unacknowledgedMs = Math.min(waitedMs, connectedForMs, health?.link.last_ack_age_ms ?? connectedForMs);
  const isExcused = gateway.cloud_outage !== null && !isLongOver(gateway.cloud_outage, now, row);
  const isOverBudget = gateway.data_use !== null && isHeldBack(gateway.data_use);
  const found: Record<Problem, unknown> = {
    outbox_full: health?.outbox.full,
    unexplained: row.unexplained,
    lost: gateway.unseen_loss,
    token_refused: link === 'token_refused',
    out_of_touch: isOutOfTouch(link) && row.heard_at && !isExcused,
    measures_nothing: current?.has_no_devices,
    parked: row.parked && !findings.parkedSeen.has(row.key),
    cloned: clone_seen_at && Math.abs(now.getTime() - clone_seen_at.getTime()) < CLONE_REMEMBERED_MS,
    // One that saves data asks for an ack only now and then.
    not_acknowledged: !isOverBudget && unacknowledgedMs > (row.held_for_ms ? 3 * lateAfterMs(row) : UNACKNOWLEDGED_AFTER_MS),
    over_budget: isOverBudget,
    never_drains: current?.link.never_drains,
    low_space: (health?.outbox.hours_left ?? LOW_SPACE_HOURS) < LOW_SPACE_HOURS,
    alarms: gateway.active_alarms,
    devices_troubled: gateway.troubled_devices,
    bus_overloaded: current?.overloaded_buses?.length,
    needs_ct_ratio: findings.lackingCt.has(row.key),
    config_conflict: row.config_conflict,
    config_failed: row.config_failed,
    settings_refused: answers?.some(({ refusal, needsUpgrade }) => refusal !== undefined && !needsUpgrade),
    needs_upgrade:
      answers?.some(({ needsUpgrade }) => needsUpgrade) ?? (row.settings_need_upgrade && !row.capabilities.includes('sections')),
    clock_unsynced: health?.clock.state === 'unsynced',
    budget_tight: !isOverBudget && gateway.data_use && budgetWarningOf(gateway.data_use),
    cloud_outage: isExcused,
    backlog: waitedMs > lateAfterMs(row),
    never_connected: link === 'never_connected',
  };
  return PROBLEMS.filter((problem) => found[problem]);
}

function gatewayOf(row: Row, findings: Findings): Gateway {
  const { losses, outage } = findings;
  const { health, now, heard_at, alarms } = row;
  const link = linkStateOf(row);
  const current = link === 'online' ? health : null;
  const takesCalls = row.capabilities.includes('calls');
  // Field by field, since spreading rows this wide is most of the time that a large fleet takes.
  const gateway: Gateway = {
    id: row.id,
    name: row.labels.name,
    tags: row.labels.tags,
    timezone: row.labels.timezone,
    link,
    problems: [],
    connected_at: row.connected_at,
    disconnected_at: row.disconnected_at,
    last_seen_at: row.last_seen_at,
    health_at: row.health_at,
    send_every_ms: row.send_every_ms,
    held_for_ms: row.held_for_ms,
    silent_after_ms: row.silent_after_ms,
    newest_data_at: row.newest_data_at,
    clone_seen_at: row.clone_seen_at,
    cloud_outage: outage && isOutOfTouch(link) && link !== 'token_refused' && wasCutOffBy(outage, row) ? outage : null,
    revoked_at: row.revoked_at,
    devices: row.devices,
    matching_devices: row.matching_devices,
    parked: row.parked,
    unexplained: row.unexplained,
    last_heard_at: heard_at,
    data_age_ms: row.newest_data_at && Math.max(0, now.getTime() - row.newest_data_at.getTime()),
    unseen_loss: losses.get(row.key) ?? null,
    pending: current && row.pending,
    oldest_pending_age_ms: current && row.pending ? current.outbox.oldest_pending_age_ms : null,
    drain_seconds: current && (row.pending ? current.link.drain_seconds : 0),
    hours_left: health?.outbox.hours_left ?? null,
    data_use: currentUse(health?.data, now),
    clock: health?.clock.state ?? null,
    // A heartbeat knows of alarms that are still in the backlog. The cloud knows of newer ones, and of the gateway's own silence.
    active_alarms: health || alarms ? Math.max(alarms, current?.active_alarms ?? 0) : null,
    troubled_devices: current && row.troubled_devices,
    version: health?.version ?? null,
    needs_upgrade_by_hand: row.last_seen_at !== null && !takesCalls && link !== 'revoked',
    allows: takesCalls && row.allows ? PERMISSIONS.filter((permission) => row.allows?.[permission] === true) : null,
  };
  gateway.problems = problemsOf(row, current, gateway, findings);
  return gateway;
}

// $1 is the search, $2 the time, and $3 where the count of parked records stops. Its order keeps it on the index when one gateway has them all.
const GATEWAYS = `
  select g.key, g.id, g.connected_at, g.last_seen_at, g.health_at, g.clone_seen_at, g.health, presence.*, $2::timestamptz as now,
    g.capabilities, g.section_answers as answers, g.settings_need_upgrade, ${GATEWAY_NEWEST_DATA_SQL} as newest_data_at,
    json_build_object('name', g.name, 'tags', g.tags, 'timezone', g.timezone) as labels, g.remote_state -> 'allows' as allows,
    exists (select from holdfast.config_sites where gateway_key = g.key and edit_version is not null) as config_conflict,
    (select state in ('refused', 'went_back', 'conflict') and changed_at > now() - interval '1 day' from holdfast.config_versions
     where gateway_key = g.key and origin = 'cloud' order by version desc limit 1) as config_failed,
    coalesce(devices.count, 0) as devices, coalesce(alarms.count, 0) as alarms,
    to_jsonb(case when strpos(lower(g.id), lower($1)) > 0 or devices.matches is null then '{}'
      else devices.matches[:${MAX_MATCHES_LISTED}] end) as matching_devices,
    (select count(*) from jsonb_array_elements(g.health -> 'troubled_devices') t where (
       select d.gateway_key = g.key and d.status = 'active' and d.removed_at is null from holdfast.devices d where d.id = t ->> 'id'
     ) is not false) as troubled_devices,
    (select pending from holdfast.backlogs where gateway_key = g.key) as pending,
    (select count(*) from (select from holdfast.parked_records where gateway_key = g.key order by epoch_key, seq limit $3) p) as parked,
    (select coalesce(sum(unexplained), 0) from holdfast.audit_findings where gateway_key = g.key) as unexplained
  from holdfast.gateways g cross join lateral ${presenceSql('g')} presence
  cross join lateral (
    select count(*), array_agg(id order by id) filter (where $1 <> '' and strpos(lower(id), lower($1)) > 0) as matches
    from holdfast.devices where gateway_key = g.key and removed_at is null
  ) devices
  left join (select gateway_key, count(*) from holdfast.active_alarms group by gateway_key) alarms on alarms.gateway_key = g.key`;

function rankOf({ link, problems: [worst] }: Gateway): number {
  if (worst) return PROBLEMS.indexOf(worst);
  return PROBLEMS.length + (link === 'revoked' ? 1 : 0);
}

export interface GatewayFilter {
  /** Part of its id, its name, a tag, or the id of one of its devices. */
  search?: string;
  /** Any of these. */
  tag?: string[];
  link?: LinkState;
  problem?: Problem;
}

/** Worst first, and by id among equals so that the list holds still. */
export async function listGateways(sql: Sql, filter: GatewayFilter, now: Date): Promise<Gateway[]> {
  const { search = '', tag = null, link, problem } = filter;
  const found = `($4::text[] is null or g.tags && $4) and (devices.matches is not null
    or exists (select from unnest(array[g.id, g.name] || g.tags) as label where strpos(lower(label), lower($1)) > 0))`;
  const rows = await sql.query<Row>(`${GATEWAYS} where ${found} order by g.id`, [search, now, MAX_PARKED_COUNTED, tag]);
  const findings = await findingsOf(sql, null, now);
  return rows
    .map((row) => gatewayOf(row, findings))
    .filter((gateway) => (!link || gateway.link === link) && (!problem || gateway.problems.includes(problem)))
    .sort((a, b) => rankOf(a) - rankOf(b));
}

export async function gatewayDetail(sql: Sql, id: string, now: Date): Promise<GatewayDetail> {
  const key = await gatewayKeyOf(sql, id);
  const [row] = (await sql.query<Row>(`${GATEWAYS} where g.key = $4`, ['', now, null, key])) as [Row];
  const devices = await sql.query<Omit<GatewayDetail['devices'][number], 'state' | 'state_reason'>>(
    `select d.id, l.name, l.profile, l.every_ms, l.poll_every_ms, d.status, ${DEVICE_NEWEST_DATA_SQL} as last_data_at
     from holdfast.devices d left join holdfast.layouts l on l.key = d.layout_key
     where d.gateway_key = $1 and d.removed_at is null order by d.id`,
    [key],
  );
  const epochs = await sql.query<GatewayDetail['epochs'][number]>(
    `select id, number, accepted_seq, first_alive_at, last_alive_at, ended_at from holdfast.epochs
     where gateway_key = $1 order by key desc limit ${MAX_EPOCHS_LISTED}`,
    [key],
  );
  const troubles = new Map(row.health?.troubled_devices.map((device) => [device.id, device.state]));
  return {
    ...gatewayOf(row, await findingsOf(sql, key, now)),
    health: row.health,
    capabilities: row.capabilities,
    settings: await settingsStatus(sql, key),
    devices: await withStates(
      sql,
      devices.map((device) => ({ ...device, trouble: (device.status === 'active' && troubles.get(device.id)) || null })),
      (device) => device.id,
      now,
    ),
    epochs,
  };
}
