// What the raw numbers of a device mean: its layouts, and the ratio of any moment.
import type { StateTable } from '../../../shared/records/states.ts';
import { calibratedValue, float32Decimal, type RatioHistory, ratiosAt } from '../../../shared/records/values.ts';
import type { Sql } from '../../platform/db/database.ts';
import { NotFound } from '../../platform/errors.ts';
import { deviceKeyOf } from '../../platform/lookup.ts';

/** One point of one layout. */
export interface Point {
  layout: number;
  position: number;
  variable: string;
  unit: string;
  scale: number;
  ct: boolean;
  vt: boolean;
  counter: boolean;
  /** Stored as float32. */
  single: boolean;
  ctRatio: number | null;
  vtRatio: number;
  /** The step to which it was rounded, before any ratio. */
  resolution: number | null;
  /** Of the polls that were kept between the regular ones. */
  extra: boolean;
  /** How often it is recorded. */
  everyMs: number;
  reachMs: number;
  fineMs: number | null;
  /** The hash of the table that names its codes. */
  states: string | null;
  /** Of the points that the device has now. */
  current: boolean;
}

export interface DeviceMetadata {
  deviceKey: number;
  /** Those of the newest layout first. */
  points: Point[];
  ratios: RatioHistory;
}

/** Keeps only the points of `variables`, if given, and refuses a variable that the device never had. */
export async function metadataOf(sql: Sql, deviceId: string, variables?: string[]): Promise<DeviceMetadata> {
  const deviceKey = await deviceKeyOf(sql, deviceId);
  const points = await sql.query<Point>(
    `select l.key as layout, lp.position, lp.variable, lp.unit, lp.ct, lp.vt, lp.counter, l.scaling is null as single,
       coalesce((l.scaling -> lp.position - 1 -> 'scale')::double precision, 1) as scale, l.ct_ratio as "ctRatio", l.vt_ratio as "vtRatio",
       l.every_ms as "everyMs", holdfast.reach_ms(l.every_ms) as "reachMs", holdfast.fine_ms(l.every_ms) as "fineMs",
       lp.states, lp.resolution, l.extra,
       l.key in (select layout_key from holdfast.current_layouts where device_key = $1) as current
     from holdfast.devices d join holdfast.device_layouts l on l.device_key = d.key join holdfast.layout_points lp on lp.layout_key = l.key
     where d.key = $1 and ($2::text[] is null or lp.variable = any($2)) order by current desc, l.key desc, lp.position`,
    [deviceKey, variables ?? null],
  );
  const unknown = variables?.find((name) => !points.some(({ variable }) => variable === name));
  if (unknown) throw new NotFound(`Device ${deviceId} has no variable ${unknown}.`);
  const ratios = await sql.query<{ kind: string; fromMs: number; ratio: number }>(
    `select kind, ceil(extract(epoch from greatest(valid_from, '0001-01-02Z')) * 1000) as "fromMs", ratio
     from holdfast.ratios where device_key = $1 order by valid_from`,
    [deviceKey],
  );
  const [ct, vt] = [ratios.filter(({ kind }) => kind === 'ct'), ratios.filter(({ kind }) => kind === 'vt')];
  return { deviceKey, points, ratios: { ct, vt } };
}

/** The names of the codes of these points, by the hash of their table and then by code. */
export async function stateNamesOf(sql: Sql, { deviceKey, points }: DeviceMetadata): Promise<Map<string, StateTable>> {
  const hashes = [...new Set(points.flatMap(({ states }) => states ?? []))];
  if (hashes.length === 0) return new Map();
  const rows = await sql.query<{ hash: string; names: StateTable }>(
    `select hash, json_object_agg(code::bigint, name) as names from holdfast.devices d, holdfast.state_names n
     where d.key = $1 and n.gateway_key = any(d.former_gateway_keys || d.gateway_key) and hash = any($2::text[]) group by hash`,
    [deviceKey, hashes],
  );
  return new Map(rows.map(({ hash, names }) => [hash, names]));
}

/** Null where the point needs a CT ratio and none is known for that time. */
export function calibrated(raw: number, point: Point, ratios: RatioHistory, atMs: number): number | null {
  if (!point.ct && !point.vt) return raw;
  const { ct = point.ctRatio, vt = point.vtRatio } = ratiosAt(ratios, atMs);
  return calibratedValue(raw, point, { ct, vt });
}

/** The step of a point's values at some time, as they are shown. Undefined if they are exact. */
export function resolutionAt(point: Point, ratios: RatioHistory, atMs: number): number | undefined {
  return point.resolution === null ? undefined : (calibrated(point.resolution, point, ratios, atMs) ?? undefined);
}

/** When the ratio of this point changes, oldest first. */
export function ratioChangesOf({ ct, vt }: Pick<Point, 'ct' | 'vt'>, ratios: RatioHistory): number[] {
  return [...(ct ? ratios.ct : []), ...(vt ? ratios.vt : [])].map(({ fromMs }) => fromMs).sort((a, b) => a - b);
}

/** A number out of a rollup, as the `readings` view would show it. */
export function rawValue(stored: number, { single }: Point): number {
  return single ? float32Decimal(Math.fround(stored)) : stored;
}

/** Points by variable and unit: numbers in different units are never drawn or summed together. */
export function bySeries(points: Point[]): Point[][] {
  const groups = new Map<string, Point[]>();
  for (const point of points) {
    const name = `${point.variable} ${point.unit}`;
    groups.set(name, [...(groups.get(name) ?? []), point]);
  }
  return [...groups.values()];
}

/** For a parameter read with `wantedIn`. A point's `index` refers to `points`. */
export function formatWanted(points: Point[]): string {
  return JSON.stringify(points.map(({ layout, position }, index) => ({ layout_key: layout, position, index })));
}

export function wantedIn(parameter: string): string {
  return `jsonb_to_recordset(${parameter}::text::jsonb) as w (layout_key integer, position integer, index integer)`;
}

/** For a parameter written `$1::text::timestamptz[]`. */
export function formatCuts(ratios: RatioHistory): string {
  return `{${ratioChangesOf({ ct: true, vt: true }, ratios).map((ms) => new Date(ms).toISOString())}}`;
}
