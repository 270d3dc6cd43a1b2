// Words a delivery. It is done at each attempt, so a message that was held up says what is true by then.
import { formatValue } from '../../shared/rules/causes.ts';
import { formatDuration } from '../../shared/text/units.ts';
import type { Message } from '../notify/channels.ts';
import type { MessageWriter } from '../notify/sender.ts';
import { fill, type Wording } from '../notify/templates.ts';
import type { Sql } from '../platform/db/database.ts';
import { type Alarm, findAlarm } from './inbox.ts';

interface SummaryLine {
  device_id: string;
  name: string;
  triggers: number;
  resets: number;
  first_time: Date;
  last_time: Date;
  /** False when the gateway's clock could not be trusted. */
  times_known: boolean;
  active: boolean;
}

const STANDARD: Record<Alarm['transition'], Wording> = {
  trigger: {
    title: '{{name}} on {{device}}',
    body: '{{name}} triggered on {{device}} (gateway {{gateway}}) at {{time}}.\n{{summary}}',
  },
  reset: {
    title: 'Cleared: {{name}} on {{device}}',
    body: '{{name}} reset on {{device}} (gateway {{gateway}}) at {{time}}.\n{{summary}}',
  },
};
const MAX_SUMMARY_LINES = 30;

function timeText(time: Date, known: boolean): string {
  return `${time.toISOString().replace('T', ' ').slice(0, -5)} UTC${known ? '' : " (the gateway's clock was not set)"}`;
}

async function alarmMessage(sql: Sql, key: number, nowMs: number, historicalAfterMs: number): Promise<Message> {
  const alarm = await findAlarm(sql, key);
  const [found] = await sql.query<{ title: string | null; body: string | null; watched: boolean; again: boolean }>(
    `select w.title, w.body, exists (select from holdfast.watched_devices d where (d.key, d.gateway_key) = (t.device_key, t.gateway_key)) as watched,
       exists (select from holdfast.active_alarms a where (a.device_key, a.origin, a.name) = (t.device_key, t.origin, t.name)) as again
     from holdfast.transitions t left join holdfast.templates w on w.name = t.template where t.key = $1`,
    [key],
  );
  const { name, device_id: device, gateway_id: gateway, transition, summary, event_time, clock, causes, active } = alarm;
  const fields = { name, device, gateway, transition, summary, time: timeText(event_time, clock !== 'unsynced') };
  const readingOf = (variable: string): string => {
    const cause = causes.find((cause) => cause.variable === variable);
    return (cause && formatValue(cause)) ?? 'no value';
  };
  const ended = found?.watched ? 'It has since reset.' : 'This gateway no longer reports on the device.';
  const overtaken = transition === 'trigger' ? !active && ended : found?.again && 'The alarm is active again.';
  const waitedMs = nowMs - alarm.received_time.getTime();
  const delayed = waitedMs > historicalAfterMs && `This message was held up for ${formatDuration(waitedMs)}.`;
  const prefix = delayed ? 'Delayed: ' : overtaken ? 'Earlier: ' : alarm.repeat ? 'Still active: ' : '';
  const { acknowledged_at: _at, acknowledged_by: _by, note: _note, ...facts } = alarm;
  return {
    kind: 'alarm',
    title: prefix + fill(found?.title ?? STANDARD[transition].title, fields, readingOf),
    text: [fill(found?.body ?? STANDARD[transition].body, fields, readingOf), overtaken, delayed].filter(Boolean).join('\n'),
    urgent: active,
    facts: { alarm: facts },
  };
}

function lineText({ name, device_id, triggers, first_time, last_time, times_known }: SummaryLine): string {
  const what = triggers === 0 ? 'reset' : `triggered ${triggers === 1 ? 'once' : `${triggers} times`}`;
  const [first, last] = [timeText(first_time, true), timeText(last_time, times_known)];
  return `- ${name} on ${device_id}: ${what}, ${last_time > first_time ? `${first} to ${last}` : last}`;
}

function section(heading: string, lines: SummaryLine[]): string[] {
  const more = lines.length > MAX_SUMMARY_LINES ? [`- and ${lines.length - MAX_SUMMARY_LINES} more`] : [];
  return lines.length === 0 ? [] : ['', heading, ...lines.slice(0, MAX_SUMMARY_LINES).map(lineText), ...more];
}

async function summaryMessage(sql: Sql, gateway: string, keys: number[]): Promise<Message> {
  const lines = await sql.query<SummaryLine>(
    `select d.id as device_id, t.name, count(*) filter (where t.transition = 'trigger') as triggers,
       count(*) filter (where t.transition = 'reset') as resets, min(t.event_time) as first_time, max(t.event_time) as last_time,
       bool_and(t.clock <> 'unsynced') as times_known,
       (t.device_key, t.origin, t.name) in (select device_key, origin, name from holdfast.active_alarms) as active
     from holdfast.transitions t join holdfast.devices d on d.key = t.device_key
     where t.key = any($1::bigint[]) group by d.id, t.device_key, t.origin, t.name order by min(t.place)`,
    [keys],
  );
  const [active, over] = [lines.filter((line) => line.active), lines.filter((line) => !line.active)];
  const count = `${lines.length} ${lines.length === 1 ? 'alarm' : 'alarms'}`;
  return {
    kind: 'summary',
    title: `While ${gateway} was out of touch: ${count}, ${active.length || 'none'} still active`,
    text: [
      `These alarms of gateway ${gateway} arrived late.`,
      ...section('Still active:', active),
      ...section('Over:', over),
    ].join('\n'),
    urgent: active.length > 0,
    facts: { gateway_id: gateway, alarms: lines },
  };
}

export function alarmWriter(sql: Sql, historicalAfterMs: number): MessageWriter {
  return ({ kind, gateway, transitionKeys, nowMs }) =>
    kind === 'alarm'
      ? alarmMessage(sql, transitionKeys[0] as number, nowMs, historicalAfterMs)
      : summaryMessage(sql, gateway ?? '', transitionKeys);
}
