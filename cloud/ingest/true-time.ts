import type { Stamp } from '../../shared/records/record.ts';
import type { Transaction } from '../db/database.ts';

/** The years from about 2500 BC to AD 6400. PostgreSQL and JavaScript hold them all. */
const MAX_TIME_MS = 2 ** 47;

export function isStorableTime({ wallMs, monoMs }: Stamp): boolean {
  return Math.abs(wallMs) < MAX_TIME_MS && monoMs >= 0 && monoMs < MAX_TIME_MS / 4;
}

const correction = (table: string): string =>
  `update holdfast.${table} set corrected = true, event_time = timestamptz 'epoch' + (mono_ms + $3::bigint) * interval '1 millisecond'
   where gateway_key = $1 and epoch_key = any($2::integer[]) and not corrected`;

/** The first time a boot's true time is learnt, corrects the records of that boot that were stored without it. */
export async function learnTrueTime(tx: Transaction, gatewayKey: number, bootId: string, offsetMs: number): Promise<void> {
  const epochs = await tx.query<{ key: number; empty: boolean }>(
    `update holdfast.epochs set true_offset_ms = $3 where gateway_key = $1 and boot_id = $2 and true_offset_ms is null
     returning key, isempty(stored) as empty`,
    [gatewayKey, bootId, offsetMs],
  );
  const keys = epochs.filter(({ empty }) => !empty).map(({ key }) => key);
  if (keys.length === 0) return;
  await tx.query(correction('events'), [gatewayKey, keys, offsetMs]);
  await tx.query(
    `with moved as (${correction('polls')} returning epoch_key, original_time, event_time)
     insert into holdfast.time_corrections (epoch_key, old_times, new_times)
     select epoch_key, tstzrange(min(original_time), max(original_time), '[]'), tstzrange(min(event_time), max(event_time), '[]')
     from moved group by epoch_key`,
    [gatewayKey, keys, offsetMs],
  );
}
