import { createHash } from 'node:crypto';
import { Malformed } from '../../shared/codec/bits.ts';
import { type Layout, layoutSchema, periodsOf } from '../../shared/records/layout.ts';
import type { StoredLayout } from '../history/store/poll-rows.ts';
import type { Transaction } from '../platform/db/database.ts';
import type { Epoch } from './ledger.ts';
import { MOVED_AT_SQL, type Ownership, PARK_REASON_SQL, registerDevices, withMoves } from './ownership.ts';

/** What storing a reading needs to know of its layout. */
export interface ResolvedLayout extends Ownership, StoredLayout {
  number: number;
  device: string | null;
  everyMs: number;
  /** It has `record_every`. */
  isThinned: boolean;
}

function parseLayout(text: string): Layout | null {
  try {
    const layout = layoutSchema.parse(JSON.parse(text));
    return new Set(layout.points.map(({ name }) => name)).size === layout.points.length ? layout : null;
  } catch {
    return null;
  }
}

function rowOf([number, text]: [number, string]): object {
  const layout = parseLayout(text);
  const isPlain = layout?.points.every(({ type, scale }) => type === 'f32' && scale === 1);
  return {
    ...layout,
    number,
    pollEveryMs: undefined,
    ...(layout && periodsOf(layout)),
    extra: layout?.extra ?? false,
    slow: layout?.slowEveryMs !== undefined,
    hash: createHash('sha256').update(text).digest('hex'),
    body: Buffer.from(text).toString('base64'),
    scaling: isPlain ? undefined : layout?.points.map(({ type, scale }) => ({ type, scale })),
  };
}

const GIVEN = `jsonb_to_recordset($1::text::jsonb) as given (number integer, hash text, body text, device text, name text,
  profile text, "everyMs" integer, "ctRatio" float8, "vtRatio" float8, points jsonb, scaling jsonb, slow boolean, "slowPeriodsMs" jsonb,
  "pollEveryMs" integer, extra boolean)`;

/** Stores layouts, binds them to their numbers in this epoch, and registers their devices. */
export async function registerLayouts(tx: Transaction, epoch: Epoch, texts: [number: number, text: string][]): Promise<void> {
  const given = JSON.stringify(texts.map(rowOf));
  await tx.query(
    `with added as (
       insert into holdfast.layouts (hash, body, device_id, name, profile, every_ms, ct_ratio, vt_ratio, width, scaling, slow, slow_periods_ms,
         poll_every_ms, extra)
       select decode(hash, 'hex'), decode(body, 'base64'), device, name, profile, "everyMs", "ctRatio", "vtRatio",
         jsonb_array_length(points), scaling, slow, "slowPeriodsMs", "pollEveryMs", extra
       from ${GIVEN} where not exists (select from holdfast.layouts l where l.hash = decode(given.hash, 'hex')) order by hash
       on conflict (hash) do nothing returning key, hash
     )
     insert into holdfast.layout_points (layout_key, position, variable, unit, ct, vt, counter, states, resolution)
     select distinct added.key, position, point ->> 'name', point ->> 'unit',
       (point -> 'ct')::boolean, (point -> 'vt')::boolean, (point -> 'counter')::boolean, point ->> 'states',
       (point -> 'resolution')::double precision
     from added join ${GIVEN} on decode(given.hash, 'hex') = added.hash,
       jsonb_array_elements(given.points) with ordinality as points (point, position)`,
    [given],
  );
  const bound = await tx.query<{ device: string | null; changed: boolean }>(
    `with wanted as (
       select given.number, l.key, l.device_id from ${GIVEN} join holdfast.layouts l on l.hash = decode(given.hash, 'hex')
     ), added as (
       insert into holdfast.epoch_layouts (epoch_key, number, layout_key) select $2, number, key from wanted on conflict do nothing
     )
     select wanted.device_id as device, coalesce(el.layout_key <> wanted.key, false) as changed
     from wanted left join holdfast.epoch_layouts el on el.epoch_key = $2 and el.number = wanted.number`,
    [given, epoch.key],
  );
  if (bound.some(({ changed }) => changed)) throw new Malformed('a layout number was given to another layout');
  await registerDevices(
    tx,
    epoch,
    bound.flatMap(({ device }) => device ?? []),
  );
  // A gateway numbers a device's layouts in the order it used them, so a backlog never brings an old one back.
  await tx.query(
    `update holdfast.devices d set layout_key = newest.key, layout_place = newest.position
     from (
       select distinct on (l.device_id) l.device_id, l.key, array[el.epoch_key, el.number] as position
       from holdfast.epoch_layouts el join holdfast.layouts l on l.key = el.layout_key
       where el.epoch_key = $2 and not l.slow and not l.extra order by l.device_id, el.number desc
     ) newest
     where d.id = newest.device_id and d.gateway_key = $1 and d.layout_place < newest.position`,
    [epoch.gatewayKey, epoch.key],
  );
}

/** Read afresh for every batch: a cache would outlive a restore of the database, and file readings under wrong keys. */
export async function resolveLayouts(tx: Transaction, epoch: Epoch, numbers: number[]): Promise<Map<number, ResolvedLayout>> {
  if (numbers.length === 0) return new Map();
  const rows = await tx.query<ResolvedLayout>(
    `select el.number, l.key, l.device_id as device, l.width, l.scaling, l.slow, d.key as "deviceKey",
       l.every_ms as "everyMs", l.poll_every_ms is not null as "isThinned",
       case when l.device_id is null then 'invalid_layout' else ${PARK_REASON_SQL} end as "parkReason", ${MOVED_AT_SQL} as "movedAtMs"
     from holdfast.epoch_layouts el
     join holdfast.layouts l on l.key = el.layout_key
     left join holdfast.devices d on d.id = l.device_id
     where el.epoch_key = $2 and el.number = any($3::integer[])`,
    [epoch.gatewayKey, epoch.key, numbers],
  );
  return new Map((await withMoves(tx, epoch, rows)).map((row) => [row.number, row]));
}
