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
] as const;

export interface NewTransition
  extends Pick<AlarmBody, 'device' | 'origin' | 'name' | 'transition' | 'repeat' | 'causes' | 'action'> {
  gatewayKey: number;
  deviceKey: number;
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
       event_time, clock, received_time, historical)
     values ($1, $2, $3, $4, $5::bigint[], $6, $7, $8, $9::text::jsonb, $10, $11, $12, $13, $14, $15)
     returning key, ${noticeSql('deviceGroupsChanged', '$16')}`,
    [
      ...[gatewayKey, deviceKey, given.origin, given.name, given.position, given.transition, given.repeat, given.reason],
      ...[JSON.stringify(given.causes), action?.inbox ?? false, action?.template ?? null],
      ...[new Date(given.eventMs), given.clock, new Date(given.receivedMs), historical, given.device],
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
