import { type AlarmBody, alarmBodySchema } from '../../shared/rules/events.ts';
import type { Sql } from '../platform/db/database.ts';
import { bodyOf, type IngestHooks, type StoredEvent } from '../platform/hooks.ts';
import { addTransition, type StreamPosition } from './transitions.ts';

/** Infinity when the time of an earlier boot is unknown. */
async function ageMsOf(tx: Sql, { clock, epoch, seq, eventMs, receivedMs }: StoredEvent): Promise<number> {
  if (clock !== 'unsynced') return receivedMs - eventMs;
  // The date is not to be trusted, but within the running boot the monotonic clock still tells an age.
  const [running] = await tx.query<{ happened: Date | null }>(
    `select newest.last_alive_at + (v.mono_ms - newest.last_mono_ms) * interval '1 millisecond' as happened
     from holdfast.events v, (select * from holdfast.epochs where gateway_key = $1 order by key desc limit 1) newest
     where (v.gateway_key, v.epoch_key, v.seq) = ($1, $2, $3) and newest.boot_id = $4`,
    [epoch.gatewayKey, epoch.key, seq, epoch.bootId],
  );
  return running?.happened ? receivedMs - running.happened.getTime() : Number.POSITIVE_INFINITY;
}

/** Whether a restated alarm differs from how the cloud has it, and is not outdated. */
async function wasMissed(
  tx: Sql,
  gatewayKey: number,
  deviceKey: number,
  alarm: AlarmBody,
  position: StreamPosition,
): Promise<boolean> {
  const [known = { triggered: false, isOlder: true }] = await tx.query<{ triggered: boolean; isOlder: boolean }>(
    `select triggered, place < $5::bigint[] as "isOlder" from holdfast.group_states
     where (gateway_key, device_key, origin, name) = ($1, $2, $3, $4) for update`,
    [gatewayKey, deviceKey, alarm.origin, alarm.name, position],
  );
  return known.isOlder && known.triggered !== (alarm.transition === 'trigger');
}

async function storeAlarm(tx: Sql, event: StoredEvent, historicalAfterMs: number): Promise<void> {
  const { kind, deviceKey, epoch, seq, eventMs, clock, receivedMs } = event;
  if (kind !== 'alarm' || deviceKey === null) return;
  const alarm = bodyOf(event, alarmBodySchema);
  const position: StreamPosition = [epoch.key, seq];
  if (!alarm.restated || (await wasMissed(tx, epoch.gatewayKey, deviceKey, alarm, position))) {
    const historical = (await ageMsOf(tx, event)) > historicalAfterMs;
    const reason = alarm.restated && alarm.transition === 'reset' ? 'state_lost' : alarm.reason;
    const timing = { position, eventMs, clock, receivedMs, historical };
    await addTransition(tx, { ...alarm, reason, gatewayKey: epoch.gatewayKey, deviceKey, ...timing });
  }
  const removed = alarm.reason === 'removed';
  await tx.query(
    `insert into holdfast.group_states as s (gateway_key, device_key, origin, name, place, triggered, trigger_count, cleared_place)
     values ($1, $2, $3, $4, $5::bigint[], $6, $7, $8::bigint[])
     on conflict (device_key, origin, name, gateway_key) do update set
       place = excluded.place, triggered = excluded.triggered, trigger_count = excluded.trigger_count,
       cleared_place = greatest(s.cleared_place, excluded.cleared_place)
     where s.place < excluded.place`,
    [
      epoch.gatewayKey,
      deviceKey,
      alarm.origin,
      alarm.name,
      position,
      alarm.transition === 'trigger',
      removed ? 0 : alarm.triggerCount,
      removed ? position : [0, 0],
    ],
  );
}

export function alarmHooks(historicalAfterMs: number): IngestHooks {
  return { storeEvent: (tx, event) => storeAlarm(tx, event, historicalAfterMs) };
}
