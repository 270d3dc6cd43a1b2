// Transformer ratios set in the cloud. Readings keep their raw values, so a ratio can be set or mended for any past time.

import { UsageError } from '../../shared/errors.ts';
import type { Sql } from '../platform/db/database.ts';
import { NotFound } from '../platform/errors.ts';
import { AHEAD_MS } from '../platform/workers/future-times.ts';

export type RatioKind = 'ct' | 'vt';

export interface Ratio {
  kind: RatioKind;
  ratio: number;
  valid_from: string;
  /** Where the next one takes over. */
  valid_to: string | null;
}

/** They all travel to the gateway in one message. */
const MAX_RATIOS_PER_DEVICE = 200;

export async function listRatios(sql: Sql, deviceId: string): Promise<Ratio[]> {
  const rows = await sql.query<{ kind: RatioKind; ratio: number; starts: Date; ends: Date | null }>(
    `select kind, ratio, lower(during) as starts, upper(during) as ends from holdfast.ratio_periods
     where device_key = (select key from holdfast.devices where id = $1) order by kind, starts`,
    [deviceId],
  );
  return rows.map(({ kind, ratio, starts, ends }) => ({
    kind,
    ratio,
    valid_from: starts.toISOString(),
    valid_to: ends?.toISOString() ?? null,
  }));
}

export async function putRatio(
  sql: Sql,
  deviceKey: number,
  { kind, ratio, fromMs, replaceLater }: { kind: RatioKind; ratio: number; fromMs?: number; replaceLater?: boolean },
  nowMs: number,
): Promise<void> {
  const startMs = fromMs ?? nowMs;
  // A ratio for the past may be meant for points that the device no longer has.
  const [facts] = await sql.query<{ id: string; applies: boolean; count: number }>(
    `select d.id, (select count(*) from holdfast.ratios where device_key = d.key) as count,
       d.layout_key is null or exists (
         select from holdfast.device_layouts l join holdfast.layout_points p on p.layout_key = l.key
         where l.device_key = d.key and p.${kind} and (l.key = d.layout_key or $2)) as applies
     from holdfast.devices d where d.key = $1`,
    [deviceKey, startMs < nowMs - AHEAD_MS],
  );
  if (!facts?.applies) {
    throw new UsageError(
      `A ${kind}_ratio would apply to no point of ${facts?.id}. If the meter applies the ratio itself, set it in the meter; ` +
        `otherwise mark the points with "${kind}: true" on the gateway.`,
    );
  }
  if (facts.count >= MAX_RATIOS_PER_DEVICE && !replaceLater) {
    throw new UsageError(`${facts.id} has ${MAX_RATIOS_PER_DEVICE} ratios, which is the limit. Remove one first.`);
  }
  const identity = [deviceKey, kind, new Date(startMs)];
  if (replaceLater)
    await sql.query('delete from holdfast.ratios where device_key = $1 and kind = $2 and valid_from > $3', identity);
  await sql.query(
    `insert into holdfast.ratios (device_key, kind, valid_from, ratio, started) values ($1, $2, $3, $4, $5)
     on conflict (device_key, kind, valid_from) do update set ratio = excluded.ratio`,
    [...identity, ratio, startMs <= nowMs],
  );
}

export async function deleteRatio(sql: Sql, deviceKey: number, kind: RatioKind, fromMs: number): Promise<void> {
  const starts = new Date(fromMs);
  const removed = await sql.query(
    `delete from holdfast.ratios where device_key = $1 and kind = $2 and date_trunc('milliseconds', valid_from) = $3 returning true`,
    [deviceKey, kind, starts],
  );
  if (removed.length === 0) throw new NotFound(`No ${kind}_ratio of this device starts at ${starts.toISOString()}.`);
}
