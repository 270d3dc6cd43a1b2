import type { Sql } from '../../platform/db/database.ts';
import type { PollRow } from './poll-rows.ts';

/** Notes where the newest poll of each slow layout is. It waits for no row, so batches of one gateway still run side by side. */
export async function noteSlowPolls(tx: Sql, polls: PollRow[], epoch: { key: number; gatewayKey: number }): Promise<void> {
  const newest = new Map<number, object>();
  for (const { seq, layout } of polls)
    if (layout.slow) newest.set(layout.key, { seq, layout_key: layout.key, device_key: layout.deviceKey });
  if (newest.size === 0) return;
  await tx.query(
    `with added as (
       insert into holdfast.slow_polls
       select $1, device_key, coalesce(l.poll_every_ms, l.every_ms), $2, seq, layout_key
       from jsonb_to_recordset($3::text::jsonb) as given (seq bigint, layout_key integer, device_key integer)
       join holdfast.layouts l on l.key = layout_key on conflict do nothing returning *
     )
     delete from holdfast.slow_polls where gateway_key = $1 and (device_key, every_ms, epoch_key, seq) in (
       select s.device_key, s.every_ms, s.epoch_key, s.seq from holdfast.slow_polls s join added a using (device_key, every_ms)
       where s.gateway_key = $1 and (s.epoch_key, s.seq) < (a.epoch_key, a.seq) for update of s skip locked)`,
    [epoch.gatewayKey, epoch.key, JSON.stringify([...newest.values()])],
  );
}
