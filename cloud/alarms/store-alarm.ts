import { alarmBodySchema } from '../../shared/rules/events.ts';
import type { Sql } from '../platform/db/database.ts';
import { bodyOf, type IngestHooks, type StoredEvent } from '../platform/hooks.ts';
import { addTransition, type Place } from './transitions.ts';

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

async function storeAlarm(tx: Sql, event: StoredEvent, historicalAfterMs: number): Promise<void> {
  const { kind, deviceKey, epoch, seq, eventMs, clock, receivedMs } = event;
  if (kind !== 'alarm' || deviceKey === null) return;
  const alarm = bodyOf(event, alarmBodySchema);
  const place: Place = [epoch.key, seq];
  const historical = (await ageMsOf(tx, event)) > historicalAfterMs;
  await addTransition(tx, { ...alarm, gatewayKey: epoch.gatewayKey, deviceKey, place, eventMs, clock, receivedMs, historical });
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
      place,
      alarm.transition === 'trigger',
      removed ? 0 : alarm.triggerCount,
      removed ? place : [0, 0],
    ],
  );
}

export function alarmHooks(historicalAfterMs: number): IngestHooks {
  return { storeEvent: (tx, event) => storeAlarm(tx, event, historicalAfterMs) };
}
