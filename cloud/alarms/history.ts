// Reads the history of transitions.
import * as z from 'zod';
import { summarise } from '../../shared/rules/causes.ts';
import { alarmBodySchema, originSchema } from '../../shared/rules/events.ts';
import type { Sql } from '../platform/db/database.ts';
import { NotFound } from '../platform/errors.ts';
import { deviceKeyOf, gatewayKeyOf } from '../platform/lookup.ts';
import { type Page, type Paged, pageOf, whereOf } from '../platform/paging.ts';
import { alarmCommandSchema, commandSql } from './outcomes.ts';
import { REASONS } from './transitions.ts';

export const noteSchema = z.object({ time: z.date(), by: z.string(), text: z.string() });

export const transitionSchema = z.object({
  id: z.number(),
  gateway_id: z.string(),
  device_id: z.string().nullable().describe('Null for an alarm of the gateway itself'),
  name: z.string(),
  origin: originSchema.describe("Whether the group is in the gateway's file or a fleet rule"),
  transition: alarmBodySchema.shape.transition,
  repeat: z.boolean().describe('A multi_trigger group fired again'),
  reason: z.enum(REASONS),
  summary: z.string().describe('Why, in a line'),
  causes: alarmBodySchema.shape.causes,
  command: alarmCommandSchema.nullable().describe('What its action ran'),
  event_time: z.date(),
  clock: z.enum(['synced', 'corrected', 'unsynced']),
  received_time: z.date(),
  historical: z.boolean().describe('It arrived late'),
  active: z.boolean().describe('A trigger that no reset has followed, of an active device whose gateway is not revoked'),
  inbox: z.boolean(),
  acknowledged_at: z.date().nullable(),
  acknowledged_by: z.string().nullable(),
  note: z.string().nullable().describe('That of the first acknowledgement'),
  notes: z.array(noteSchema).describe("Every operator's, oldest first"),
});

export type Transition = z.infer<typeof transitionSchema>;
type Note = z.infer<typeof noteSchema>;

export interface TransitionFilter {
  ids?: number[];
  /** The id of an alarm in the inbox. */
  alarm?: number;
  inbox?: true;
  gateway?: string;
  device?: string;
  name?: string;
  transition?: Transition['transition'];
  active?: boolean;
  acknowledged?: boolean;
  historical?: boolean;
  from?: number;
  to?: number;
}

export interface Explained extends Pick<Transition, 'reason' | 'causes'> {
  detail: string | null;
}

const REASON_WORDS: Record<Exclude<Transition['reason'], 'rules'>, string> = {
  disabled: 'Its rule was disabled',
  outside_validity: 'Its rule is outside its validity',
  removed: 'Its rule was removed or renamed, or no longer applies to the device',
  gateway_silent: 'The gateway is silent',
  gateway_back: 'The gateway is back',
  state_lost: 'The gateway lost its state or its reset, and no longer has it as active',
  records_lost: 'Records were lost',
  records_found: 'The records arrived after all',
  loss_seen: 'The loss was marked as seen',
  rollout_halted: 'A rollout halted',
  halt_settled: 'The halt was dealt with',
};

function isActiveSql(triggers = 'true'): string {
  return `t.key in (
    select key from holdfast.active_triggers a where ${triggers}
    union all select transition_key from holdfast.gateway_alarms where transition_key is not null)`;
}

const IS_ACTIVE = isActiveSql();
/** For a single row, which then need not wait for the list of the whole fleet's. */
const IS_THIS_ONE_ACTIVE = isActiveSql('a.device_key = t.device_key');

export function summaryOf({ reason, causes, detail }: Explained): string {
  return detail ?? [reason === 'rules' ? '' : REASON_WORDS[reason], summarise(causes)].filter(Boolean).join('; ');
}

export function dateOf(ms: number | undefined): Date | undefined {
  return ms === undefined ? undefined : new Date(ms);
}

/** SQL: as JSON, the notes on the transitions `noted` that meet the condition. A note on several of them is given once. */
export function notesSql(condition: string): string {
  return `(select coalesce(jsonb_agg(one order by time), '[]') from (
    select min(n.written_at) as time, n.written_by as by, n.note as text
    from holdfast.alarm_notes n join holdfast.transitions noted on noted.key = n.transition_key where ${condition} group by 2, 3) one)`;
}

export function withDates(notes: Note[]): Note[] {
  return notes.map((note) => ({ ...note, time: new Date(note.time) }));
}

/** For `whereOf`. An id that does not exist is an error, so that a typing mistake never reads as "no alarms". */
export async function placeConditions(
  sql: Sql,
  table: string,
  { gateway, device }: Pick<TransitionFilter, 'gateway' | 'device'>,
): Promise<[string, unknown][]> {
  return [
    [`${table}.gateway_key = ?`, gateway === undefined ? undefined : await gatewayKeyOf(sql, gateway)],
    [`${table}.device_key = ?`, device === undefined ? undefined : await deviceKeyOf(sql, device)],
  ];
}

/** Newest first, by event time. */
export async function listTransitions(sql: Sql, filter: TransitionFilter & Page): Promise<Paged<Transition>> {
  const { where, values } = whereOf([
    ['t.key = any(?::bigint[])', filter.ids],
    ['t.occurrence_key = (select occurrence_key from holdfast.transitions where key = ?)', filter.alarm],
    ['t.inbox = ?', filter.inbox],
    ...(await placeConditions(sql, 't', filter)),
    ['t.name = ?', filter.name],
    ['t.transition = ?', filter.transition],
    [filter.active ? `? and ${IS_ACTIVE}` : `(${IS_ACTIVE}) = ?`, filter.active],
    ['(a.transition_key is not null) = ?', filter.acknowledged],
    ['t.historical = ?', filter.historical],
    ['t.event_time >= ?', dateOf(filter.from)],
    ['t.event_time < ?', dateOf(filter.to)],
    ['(t.event_time, t.key) < ((select event_time from holdfast.transitions where key = ?), ?)', filter.cursor],
  ]);
  const rows = await sql.query<Omit<Transition, 'summary'> & Explained>(
    `select t.key as id, g.id as gateway_id, d.id as device_id, t.name, t.origin, t.transition, t.repeat, t.reason, t.causes, t.detail,
       ${commandSql('t')} as command, t.event_time, t.clock, t.received_time, t.historical, ${filter.limit === 1 ? IS_THIS_ONE_ACTIVE : IS_ACTIVE} as active,
       t.inbox, a.acknowledged_at, a.acknowledged_by, a.note, ${notesSql('noted.key = t.key')} as notes
     from holdfast.transitions t
     join holdfast.gateways g on g.key = t.gateway_key
     left join holdfast.devices d on d.key = t.device_key
     left join holdfast.acknowledgements a on a.transition_key = t.key
     where ${where} order by t.event_time desc, t.key desc limit $${values.length + 1}`,
    [...values, filter.limit + 1],
  );
  return pageOf(
    rows.map(({ detail, ...row }) => ({ ...row, summary: summaryOf({ ...row, detail }), notes: withDates(row.notes) })),
    filter,
    ({ id }) => id,
  );
}

export async function findTransition(sql: Sql, id: number): Promise<Transition> {
  const [transition] = (await listTransitions(sql, { ids: [id], limit: 1 })).items;
  if (!transition) throw new NotFound(`There is no alarm ${id}.`);
  return transition;
}

export async function countTransitions(sql: Sql): Promise<{ active: number; unacknowledged: number }> {
  const [counts] = await sql.query<{ active: number; unacknowledged: number }>(
    `select (select count(*) from holdfast.active_alarms) as active,
       (select count(*) from holdfast.transitions where inbox) - (select count(*) from holdfast.acknowledgements) as unacknowledged`,
  );
  return counts as { active: number; unacknowledged: number };
}
