// The syntax of a point and of a meter's limits, which a device in the configuration shares with a profile file.
import * as z from 'zod';
import type { YamlFile, YamlPath } from '../../shared/config/yaml-file.ts';
import { variableSchema } from '../../shared/ids.ts';
import {
  type LayoutPoint,
  MAX_POINTS,
  plainText,
  scaleSchema,
  VALUE_TYPES,
  type ValueType,
} from '../../shared/records/layout.ts';
import { durationBetween } from '../../shared/text/units.ts';
import { integerRange, ORDERS, type Order, REGISTERS_OF } from '../modbus/registers.ts';
import { holdsBits, MAX_READ_REGISTERS, TABLES, type Table } from '../modbus/request.ts';

/** A sentinel for "no value": the least or greatest value of the point's type, or a number. */
export type Sentinel = 'min' | 'max' | number;

export interface Point extends LayoutPoint {
  table: Table;
  address: number;
  /** The type in the registers. `type` is that of the recorded number. */
  wireType: ValueType;
  order: Order;
  /** The lowest and highest bit of a bit field. */
  bits: [number, number] | null;
  /** The address of a register that holds a power of ten for this one. */
  scaleFactor: number | null;
  /** A power factor in Schneider's four-quadrant form. */
  folded: boolean;
  notAvailable: Sentinel[];
  /** Bounds of the possible, after the scale and before any ratio. */
  min: number | null;
  max: number | null;
}

export interface ReadLimits {
  maxRegisters: number;
  /** The most unlisted addresses that a request may span between two points. */
  maxGap: number;
  /** Start address and count must both be even. */
  evenOnly: boolean;
}

export function wholeNumber(least: number, most: number): z.ZodType<number, number> {
  const message = `must be a whole number from ${least} to ${most}`;
  return z.number(message).refine((value) => Number.isInteger(value) && value >= least && value <= most, message);
}

export const addressSchema = wholeNumber(0, 0xffff);
export const unitSchema = wholeNumber(0, 255);
/** Unit ids such as `1-10,17`. */
export const unitListSchema = z.coerce.string().transform((text, context) => {
  const units = new Set<number>();
  for (const part of text.split(',')) {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(part.trim()) ?? [];
    if (!unitSchema.safeParse(Number(last)).success || Number(first) > Number(last)) {
      context.addIssue('must be unit ids up to 255, such as 1-10,17');
      return z.NEVER;
    }
    for (let unit = Number(first); unit <= Number(last); unit++) units.add(unit);
  }
  return [...units];
});
export const timeoutSchema = durationBetween(10, 60_000);
export const pauseSchema = durationBetween(0, 10_000);

const sentinelSchema = z.union([z.enum(['min', 'max']), z.number()]);
const sentinelsSchema = z
  .union([sentinelSchema, z.array(sentinelSchema).max(8)], 'must be min, max, a number such as 0x8000, or a list of those')
  .transform((given) => [given].flat());

/** What is true of a whole meter. A device's own keys win over its profile's. */
export const meterKeys = {
  max_registers: wholeNumber(1, MAX_READ_REGISTERS).optional(),
  max_gap: wholeNumber(0, 2000).optional(),
  even_only: z.boolean().optional(),
  not_available: sentinelsSchema.optional(),
  timeout: timeoutSchema.optional(),
  pause: pauseSchema.optional(),
};
export type MeterKeys = z.infer<z.ZodObject<typeof meterKeys>>;

export function readLimitsOf(keys: MeterKeys): ReadLimits {
  return {
    maxRegisters: keys.max_registers ?? MAX_READ_REGISTERS,
    maxGap: keys.max_gap ?? Number.MAX_SAFE_INTEGER,
    evenOnly: keys.even_only ?? false,
  };
}

const pointSchema = z.strictObject({
  name: variableSchema,
  table: z.enum(TABLES),
  address: addressSchema,
  type: z.enum([...VALUE_TYPES, 'pf4q']).optional(),
  order: z.enum(ORDERS).default('ABCD'),
  scale: scaleSchema.default(1),
  unit: z.union([plainText(32), z.literal(1).transform(String)], 'must be text of at most 32 characters').default(''),
  ct: z.boolean().default(false),
  vt: z.boolean().default(false),
  counter: z.boolean().default(false),
  bit: wholeNumber(0, 31).optional(),
  bits: z.tuple([wholeNumber(0, 31), wholeNumber(0, 31)], 'must be the lowest and highest bit, such as [4, 7]').optional(),
  scale_factor: addressSchema.optional(),
  not_available: sentinelsSchema.optional(),
  min: z.number().optional(),
  max: z.number().optional(),
  description: z.string().optional(),
});

const pointListSchema = z.array(z.unknown(), 'must be a list of points').max(MAX_POINTS).nullable().default([]);

/** The addresses that must come in one reply for a point: `start` up to but not including `end`. */
export function spanOf({ address, wireType, scaleFactor }: Point): { start: number; end: number } {
  const other = scaleFactor ?? address;
  return { start: Math.min(address, other), end: Math.max(address + REGISTERS_OF[wireType], other + 1) };
}

type PointProblem = [key: string, message: string];

function* problemsOf(given: z.infer<typeof pointSchema>, point: Point): Generator<PointProblem> {
  const { table, wireType, bits, min, max } = point;
  const widthBits = 16 * REGISTERS_OF[wireType];
  if (holdsBits(table) && wireType !== 'bool') yield ['type', `must be bool in the ${table} table`];
  if (!holdsBits(table) && !given.type && !bits) yield ['type', 'is required'];
  if (spanOf(point).end > 0x10000) yield ['address', `a ${wireType} here would end beyond address 65535`];
  if (given.bit !== undefined && given.bits) yield ['bits', 'cannot be combined with bit'];
  const bitKey = given.bits ? 'bits' : 'bit';
  if (bits && (!integerRange(wireType) || widthBits > 32)) yield [bitKey, 'needs a 16-bit or 32-bit integer register'];
  else if (bits && (bits[0] > bits[1] || bits[1] >= widthBits))
    yield [bitKey, `must be within bits 0 to ${widthBits - 1}, lowest first`];
  if (point.scaleFactor !== null && (bits || !integerRange(wireType))) yield ['scale_factor', 'needs an integer register'];
  if (min !== null && max !== null && min > max) yield ['max', 'must not be below min'];
  if (point.counter && point.scale < 0) yield ['scale', 'must be positive for a counter'];
  if (
    widthBits === 64 &&
    point.notAvailable.some((sentinel) => typeof sentinel === 'number' && !Number.isSafeInteger(sentinel))
  ) {
    yield ['not_available', 'is too large to be written exactly; use min or max'];
  }
}

function recordedType(given: z.infer<typeof pointSchema>, wireType: ValueType): ValueType {
  if (given.bit !== undefined) return 'bool';
  if (given.bits) return REGISTERS_OF[wireType] === 1 ? 'u16' : 'u32';
  return given.scale_factor === undefined ? wireType : 'f64';
}

function readPoint(file: YamlFile, path: YamlPath): Point | undefined {
  const given = file.parse(path, pointSchema);
  if (!given) return undefined;
  const { name, table, address, order, scale, unit, ct, vt, counter } = given;
  const bits = given.bits ?? (given.bit === undefined ? null : ([given.bit, given.bit] as [number, number]));
  const declared = given.type === 'pf4q' ? 'f32' : (given.type ?? 'bool');
  const wireType = declared === 'bool' && bits && !holdsBits(table) ? 'u16' : declared;
  const point: Point = {
    ...{ name, type: recordedType(given, wireType), unit, scale, ct, vt, counter, table, address, wireType, order, bits },
    scaleFactor: given.scale_factor ?? null,
    folded: given.type === 'pf4q',
    notAvailable: given.not_available ?? [],
    min: given.min ?? null,
    max: given.max ?? null,
  };
  for (const [key, message] of problemsOf(given, point)) file.report([...path, key], message);
  return point;
}

/** Gives a meter's markers for "no value" to the points that name none. A status word's all-ones is a value, so bits get none. */
export function withSentinels(points: Point[], sentinels: Sentinel[] | undefined): Point[] {
  if (!sentinels) return points;
  return points.map((point) => (point.notAvailable.length > 0 || point.bits ? point : { ...point, notAvailable: sentinels }));
}

/** The points of a list, or undefined when one of them is unusable. Problems are noted in `file`. */
export function readPoints(file: YamlFile, path: YamlPath): Point[] | undefined {
  const list = file.parse(path, pointListSchema);
  if (list === undefined) return undefined;
  const names = new Set<string>();
  const points = (list ?? []).map((_, index) => {
    const point = readPoint(file, [...path, index]);
    if (point && names.has(point.name)) file.report([...path, index, 'name'], `another point is already named "${point.name}"`);
    if (point) names.add(point.name);
    return point;
  });
  return points.every((point) => point !== undefined) ? points : undefined;
}

/** Reports the first point that no single request can carry. */
export function checkPointSizes(file: YamlFile, path: YamlPath, points: Point[], { maxRegisters, evenOnly }: ReadLimits): void {
  const needed = (point: Point): number => {
    const { start, end } = spanOf(point);
    return end - start + (evenOnly ? (start % 2) + (end % 2) : 0);
  };
  const point = points.find((point) => needed(point) > maxRegisters && !holdsBits(point.table));
  if (point) file.report(path, `${point.name} needs ${needed(point)} registers in one request, and the limit is ${maxRegisters}`);
}
