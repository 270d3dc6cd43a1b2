// Adds a transition to the history, and queues its messages in the same transaction.
import type { AlarmBody } from '../../shared/rules/events.ts';
import { queueMessages } from '../notify/queue.ts';
import type { Sql } from '../platform/db/database.ts';
import { noticeSql } from '../platform/notices.ts';

/** A record's position in its gateway's stream. Its columns are named `place`, which replicas of 0.1.0 write during an upgrade. */
export type StreamPosition = [epochKey: number, seq: number];

export const REASONS = [
  'rules',
  'disabled',
  'outside_validity',
  'removed',
  'gateway_silent',
  'gateway_back',
  'state_lost',
  'records_lost',
  'records_found',
  'loss_seen',
  'rollout_halted',
  'halt_settled',
] as const;

/** The `device_key` of an alarm of the gateway itself. */
export const NO_DEVICE = 0;

/** SQL: whether two rows are of the same group on the same device and gateway. */
export function sameGroup(a: string, b: string): string {
  return `(${a}.gateway_key, ${a}.device_key, ${a}.origin, ${a}.name) = (${b}.gateway_key, ${b}.device_key, ${b}.origin, ${b}.name)`;
}

/** SQL: whether records since the start of the occurrence `o` may still arrive. */
export function recordsAwaitedSql(o: string): string {
  return `exists (
    select from holdfast.epochs e where e.gateway_key = ${o}.gateway_key and e.key >= ${o}.position[1] and not isempty(holdfast.awaited_seqs(e)))`;
}

export interface NewTransition extends Pick<AlarmBody, 'origin' | 'name' | 'transition' | 'repeat' | 'causes' | 'action'> {
  gatewayKey: number;
  deviceKey: number;
  device: string | null;
  triggerCount?: number;
  /** Stands in for the causes of an alarm that no rule raised. */
  detail?: string;
  /** Null when the cloud judged it. */
  position: StreamPosition | null;
  reason: (typeof REASONS)[number];
  eventMs: number;
  clock: string;
  receivedMs: number;
  historical: boolean;
}

/** Returns its key. */
export async function addTransition(tx: Sql, given: NewTransition): Promise<number> {
  const { gatewayKey, deviceKey, action, historical } = given;
  const [added] = await tx.query<{ key: number }>(
    `insert into holdfast.transitions (gateway_key, device_key, origin, name, place, transition, repeat, reason, causes, inbox, template,
       event_time, clock, received_time, historical, trigger_count, command, detail)
     values ($1, $2, $3, $4, $5::bigint[], $6, $7, $8, $9::text::jsonb, $10, $11, $12, $13, $14, $15, $17, $18, $19)
     returning key, ${noticeSql('alarmStored')}, (select ${noticeSql('deviceGroupsChanged', '$16')} where $16::text is not null)`,
    [
      ...[gatewayKey, deviceKey, given.origin, given.name, given.position, given.transition, given.repeat, given.reason],
      ...[JSON.stringify(given.causes), action?.inbox ?? false, action?.template ?? null],
      ...[new Date(given.eventMs), given.clock, new Date(given.receivedMs), historical, given.device],
      ...[given.triggerCount ?? null, action?.command ?? null, given.detail ?? null],
    ],
  );
  const { key } = added as { key: number };
  if (action) await queueMessages(tx, { key, gatewayKey, deviceKey, historical, receivedMs: given.receivedMs }, action);
  return key;
}

export type GroupOfDevice = Pick<NewTransition, 'gatewayKey' | 'deviceKey' | 'device' | 'origin' | 'name'>;

/** A transition that the cloud itself makes now, as yet without causes or an action. */
export function cloudJudged(
  { gatewayKey, deviceKey, device, origin, name }: GroupOfDevice,
  transition: NewTransition['transition'],
  reason: NewTransition['reason'],
  now: Date,
): NewTransition {
  const timing = { position: null, eventMs: now.getTime(), receivedMs: now.getTime(), clock: 'synced', historical: false };
  return { gatewayKey, deviceKey, device, origin, name, transition, reason, repeat: false, causes: [], action: null, ...timing };
}
