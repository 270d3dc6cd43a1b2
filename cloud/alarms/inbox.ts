// Reads the history of transitions, and the part of it that is the inbox.
import * as z from 'zod';
import { summarise } from '../../shared/rules/causes.ts';
import { alarmBodySchema, originSchema } from '../../shared/rules/events.ts';
import type { Sql } from '../platform/db/database.ts';
import { NotFound } from '../platform/errors.ts';
import { deviceKeyOf, gatewayKeyOf } from '../platform/lookup.ts';
import { type Page, type Paged, pageOf, whereOf } from '../platform/paging.ts';
import { REASONS } from './transitions.ts';

export const alarmSchema = z.object({
  id: z.number(),
  gateway_id: z.string(),
  device_id: z.string(),
  name: z.string(),
  origin: originSchema.describe("Whether the group is in the gateway's file or a fleet rule"),
  transition: alarmBodySchema.shape.transition,
  repeat: z.boolean().describe('A multi_trigger group fired again'),
  reason: z.enum(REASONS),
  summary: z.string().describe('Why, in a line'),
  causes: alarmBodySchema.shape.causes,
  event_time: z.date(),
  clock: z.enum(['synced', 'corrected', 'unsynced']),
  received_time: z.date(),
  historical: z.boolean().describe('It arrived late'),
  active: z.boolean().describe('A trigger that no reset has followed, of an active device whose gateway is not revoked'),
  inbox: z.boolean(),
  acknowledged_at: z.date().nullable(),
  acknowledged_by: z.string().nullable(),
  note: z.string().nullable(),
});

export type Alarm = z.infer<typeof alarmSchema>;

export interface AlarmFilter {
  ids?: number[];
  inbox?: true;
  gateway?: string;
  device?: string;
  name?: string;
  transition?: Alarm['transition'];
  active?: boolean;
  acknowledged?: boolean;
  historical?: boolean;
  from?: number;
  to?: number;
}

const REASON_WORDS: Record<Exclude<Alarm['reason'], 'rules'>, string> = {
  disabled: 'The group was disabled',
  outside_validity: 'The group is outside its validity',
  removed: 'The group or its device is no longer watched',
  gateway_silent: 'The gateway is silent',
  gateway_back: 'The gateway is back',
  state_lost: 'The record of its reset was lost, and the gateway says that it is not active',
};

const IS_ACTIVE = 't.key in (select key from holdfast.active_triggers)';

function summaryOf({ reason, causes }: Pick<Alarm, 'reason' | 'causes'>): string {
  return [reason === 'rules' ? '' : REASON_WORDS[reason], summarise(causes)].filter(Boolean).join('; ');
}

/** Newest first, by event time. */
export async function listAlarms(sql: Sql, filter: AlarmFilter & Page): Promise<Paged<Alarm>> {
  const dateOf = (ms: number | undefined): Date | undefined => (ms === undefined ? undefined : new Date(ms));
  const { where, values } = whereOf([
    ['t.key = any(?::bigint[])', filter.ids],
    ['t.inbox = ?', filter.inbox],
    ['t.gateway_key = ?', filter.gateway === undefined ? undefined : await gatewayKeyOf(sql, filter.gateway)],
    ['t.device_key = ?', filter.device === undefined ? undefined : await deviceKeyOf(sql, filter.device)],
    ['t.name = ?', filter.name],
    ['t.transition = ?', filter.transition],
    [filter.active ? `? and ${IS_ACTIVE}` : `(${IS_ACTIVE}) = ?`, filter.active],
    ['(a.transition_key is not null) = ?', filter.acknowledged],
    ['t.historical = ?', filter.historical],
    ['t.event_time >= ?', dateOf(filter.from)],
    ['t.event_time < ?', dateOf(filter.to)],
    ['(t.event_time, t.key) < ((select event_time from holdfast.transitions where key = ?), ?)', filter.cursor],
  ]);
  const rows = await sql.query<Omit<Alarm, 'summary'>>(
    `select t.key as id, g.id as gateway_id, d.id as device_id, t.name, t.origin, t.transition, t.repeat, t.reason, t.causes,
       t.event_time, t.clock, t.received_time, t.historical, ${IS_ACTIVE} as active, t.inbox, a.acknowledged_at, a.acknowledged_by, a.note
     from holdfast.transitions t
     join holdfast.gateways g on g.key = t.gateway_key
     join holdfast.devices d on d.key = t.device_key
     left join holdfast.acknowledgements a on a.transition_key = t.key
     where ${where} order by t.event_time desc, t.key desc limit $${values.length + 1}`,
    [...values, filter.limit + 1],
  );
  return pageOf(
    rows.map((row) => ({ ...row, summary: summaryOf(row) })),
    filter,
    ({ id }) => id,
  );
}

export async function findAlarm(sql: Sql, id: number): Promise<Alarm> {
  const [alarm] = (await listAlarms(sql, { ids: [id], limit: 1 })).items;
  if (!alarm) throw new NotFound(`There is no alarm ${id}.`);
  return alarm;
}

/** All of them or none. An entry keeps its first acknowledgement. */
export async function acknowledge(sql: Sql, ids: number[], by: string, note: string): Promise<Alarm[]> {
  const [missing] = await sql.query<{ id: number }>(
    'select id from unnest($1::bigint[]) as id where not exists (select from holdfast.transitions where key = id and inbox) limit 1',
    [ids],
  );
  if (missing) throw new NotFound(`The inbox has no entry ${missing.id}, so nothing was acknowledged.`);
  await sql.query(
    `insert into holdfast.acknowledgements (transition_key, acknowledged_by, note)
     select id, $2, $3 from unnest($1::bigint[]) as id order by id on conflict do nothing`,
    [ids, by, note],
  );
  return (await listAlarms(sql, { ids, limit: ids.length })).items;
}

export async function countAlarms(sql: Sql): Promise<{ active: number; unacknowledged: number }> {
  const [counts] = await sql.query<{ active: number; unacknowledged: number }>(
    `select (select count(*) from holdfast.active_alarms) as active,
       (select count(*) from holdfast.transitions where inbox) - (select count(*) from holdfast.acknowledgements) as unacknowledged`,
  );
  return counts as { active: number; unacknowledged: number };
}
