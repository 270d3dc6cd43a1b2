// The state of the fleet, as the database knows it, so that every replica gives the same answer.
import * as z from 'zod';
import { capabilitiesSchema } from '../../shared/wire/capabilities.ts';
import { HEARTBEAT_EVERY_MS, type Health, healthSchema } from '../../shared/wire/health.ts';
import type { SectionAnswers } from '../../shared/wire/settings.ts';
import { GATEWAY_LAST_TIME_SQL } from '../history/queries/latest.ts';
import type { Sql } from '../platform/db/database.ts';
import { LINK_STATES, type LinkState, linkStateOf, type Presence } from '../platform/link-state.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { sectionStatusSchema } from '../settings/sections.ts';
import { settingsStatus } from '../settings/settings.ts';

/** Worst first. */
const PROBLEMS = [
  'outbox_full',
  'out_of_touch',
  'cloned',
  'not_acknowledged',
  'never_drains',
  'low_space',
  'alarms',
  'devices_troubled',
  'settings_refused',
  'needs_upgrade',
  'clock_unsynced',
  'backlog',
  'never_connected',
] as const;
type Problem = (typeof PROBLEMS)[number];

const BEHIND_AFTER_MS = 2 * HEARTBEAT_EVERY_MS;
const CLONE_REMEMBERED_MS = 86_400_000;
const LOW_SPACE_HOURS = 24;
const MAX_EPOCHS_LISTED = 200;

const time = z.date().nullable();
const amount = z.number().nullable();

export const gatewaySchema = z.object({
  id: z.string(),
  link: z.enum(LINK_STATES).describe('silent: it has not said goodbye, but its heartbeats have stopped'),
  problems: z.array(z.enum(PROBLEMS)).describe('Worst first'),
  connected_at: time,
  disconnected_at: time,
  last_seen_at: time.describe('Its last heartbeat. The fields from pending on are as of then, and null before the first'),
  newest_data_at: time.describe('The event time of its last poll in stream order'),
  data_age_ms: amount,
  clone_seen_at: time,
  revoked_at: time,
  devices: z.number(),
  pending: amount.describe('Records in its backlog'),
  oldest_pending_age_ms: amount,
  drain_seconds: amount,
  hours_left: amount.describe('How long an outage its outbox can still hold'),
  clock: z.enum(['synced', 'corrected', 'unsynced']).nullable(),
  active_alarms: amount.describe("By its last heartbeat, or by the cloud's own count if that is higher"),
  troubled_devices: amount,
  version: z.string().nullable(),
});
type Gateway = z.infer<typeof gatewaySchema>;

export const gatewayDetailSchema = gatewaySchema.extend({
  health: healthSchema.nullable(),
  capabilities: capabilitiesSchema.describe('What it can do beyond 0.1.0, by its last hello'),
  settings: z.array(sectionStatusSchema).describe('What became of each section of its settings'),
  devices: z.array(
    z.object({
      id: z.string(),
      name: z.string().nullable(),
      profile: z.string().nullable(),
      every_ms: amount,
      status: z.string(),
      trouble: z.string().nullable().describe('Why it is not answering in full, by the last heartbeat'),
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
type GatewayDetail = z.infer<typeof gatewayDetailSchema>;

interface Row
  extends Presence,
    Pick<Gateway, 'id' | 'connected_at' | 'newest_data_at' | 'clone_seen_at' | 'devices' | 'active_alarms'> {
  health: Health | null;
  capabilities: string[];
  answers: SectionAnswers;
}

function problemsOf(row: Row, link: LinkState): Problem[] {
  const { health, answers, active_alarms, clone_seen_at, connected_at, last_seen_at, now } = row;
  if (link === 'revoked') return [];
  const isBehind = (health?.outbox.oldest_pending_age_ms ?? 0) > BEHIND_AFTER_MS;
  const connectedForMs = Math.abs(Number(last_seen_at) - Number(connected_at));
  const unacknowledgedMs = Math.min(connectedForMs, health?.link.last_ack_age_ms ?? connectedForMs);
  const found: Record<Problem, unknown> = {
    outbox_full: health?.outbox.full,
    out_of_touch: link === 'silent' || link === 'offline',
    cloned: clone_seen_at && Math.abs(now.getTime() - clone_seen_at.getTime()) < CLONE_REMEMBERED_MS,
    not_acknowledged: link === 'online' && isBehind && unacknowledgedMs > BEHIND_AFTER_MS,
    never_drains: health?.link.never_drains,
    low_space: (health?.outbox.hours_left ?? LOW_SPACE_HOURS) < LOW_SPACE_HOURS,
    alarms: active_alarms,
    devices_troubled: health?.troubled_devices.length,
    settings_refused: answers?.some(({ refusal, needsUpgrade }) => refusal !== undefined && !needsUpgrade),
    needs_upgrade: answers?.some(({ needsUpgrade }) => needsUpgrade),
    clock_unsynced: health?.clock.state === 'unsynced',
    backlog: isBehind,
    never_connected: link === 'never_connected',
  };
  return PROBLEMS.filter((problem) => found[problem]);
}

function gatewayOf(row: Row): Gateway {
  const { health, now, capabilities: _, answers: __, ...facts } = row;
  const link = linkStateOf(row);
  return {
    ...facts,
    link,
    problems: problemsOf(row, link),
    data_age_ms: row.newest_data_at && Math.max(0, now.getTime() - row.newest_data_at.getTime()),
    pending: health?.outbox.pending ?? null,
    oldest_pending_age_ms: health?.outbox.oldest_pending_age_ms ?? null,
    drain_seconds: health?.link.drain_seconds ?? null,
    hours_left: health?.outbox.hours_left ?? null,
    clock: health?.clock.state ?? null,
    troubled_devices: health?.troubled_devices.length ?? null,
    version: health?.version ?? null,
  };
}

// A heartbeat knows of alarms that are still in the backlog. The cloud knows of newer ones, and of the gateway's own silence.
const GATEWAYS = `
  select g.id, g.connected_at, g.disconnected_at, g.last_seen_at, g.clone_seen_at, g.revoked_at, g.health, $2::timestamptz as now,
    g.capabilities, g.section_answers as answers,
    ${GATEWAY_LAST_TIME_SQL} as newest_data_at,
    (select count(*) from holdfast.devices d where d.gateway_key = g.key and d.removed_at is null) as devices,
    greatest((g.health ->> 'active_alarms')::numeric, alarms.count) as active_alarms
  from holdfast.gateways g
  left join (select gateway_key, count(*) from holdfast.active_alarms group by gateway_key) alarms on alarms.gateway_key = g.key`;

function rankOf({ link, problems: [worst] }: Gateway): number {
  if (worst) return PROBLEMS.indexOf(worst);
  return PROBLEMS.length + (link === 'revoked' ? 1 : 0);
}

/** Those whose id contains `search`, worst first, and by id among equals so that the list holds still. */
export async function listGateways(sql: Sql, search: string, now: Date): Promise<Gateway[]> {
  const rows = await sql.query<Row>(`${GATEWAYS} where strpos(lower(g.id), lower($1)) > 0 order by g.id`, [search, now]);
  return rows.map(gatewayOf).sort((a, b) => rankOf(a) - rankOf(b));
}

export async function gatewayDetail(sql: Sql, id: string, now: Date): Promise<GatewayDetail> {
  const key = await gatewayKeyOf(sql, id);
  const [row] = (await sql.query<Row>(`${GATEWAYS} where g.key = $1`, [key, now])) as [Row];
  const devices = await sql.query<GatewayDetail['devices'][number]>(
    `select d.id, l.name, l.profile, l.every_ms, d.status from holdfast.devices d left join holdfast.layouts l on l.key = d.layout_key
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
    ...gatewayOf(row),
    health: row.health,
    capabilities: row.capabilities,
    settings: await settingsStatus(sql, key),
    devices: devices.map((device) => ({ ...device, trouble: troubles.get(device.id) ?? null })),
    epochs,
  };
}
