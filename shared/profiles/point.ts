// One point: its keys in a file, what they come to, and which of them do not go together.
import * as z from 'zod';
import type { YamlFile, YamlPath } from '../config/yaml-file.ts';
import { variableSchema } from '../ids.ts';
import { bitsOf, integerRange, ORDERS, type Order, type RegisterType } from '../modbus/registers.ts';
import { holdsBits, MAX_READ_REGISTERS, TABLES, type Table } from '../modbus/request.ts';
import { type LayoutPoint, plainText, scaleSchema, type ValueType } from '../records/layout.ts';
import { MAX_STATES, type StateTable, stateNameSchema } from '../records/states.ts';
import { durationBetween } from '../text/units.ts';
import { POINT_TYPES, type WireFormat, wireFormatOf } from './point-types.ts';
import { codeKindOf, stepSchema } from './resolution.ts';
import { type Transform, transformOf } from './transform.ts';

/** A sentinel for "no value": the least or greatest value of the point's type, or a number. */
export type Sentinel = 'min' | 'max' | number;

/** `type` and `scale` are those of the recorded number. */
export interface Point extends Omit<LayoutPoint, 'states' | 'resolution'>, WireFormat {
  table: Table;
  /** The lowest of its addresses. */
  address: number;
  /** The address of each word, where they do not follow each other. */
  addresses: number[] | null;
  order: Order;
  /** The lowest and highest bit of a bit field. */
  bits: [number, number] | null;
  /** The address of a register that holds a power of ten for this one. */
  scaleFactor: number | null;
  /** A power factor in Schneider's four-quadrant form. */
  folded: boolean;
  /** Its `offset` or `range`. */
  transform: Transform | null;
  notAvailable: Sentinel[];
  /** The highest word with which the device says that the value is above its range. */
  overRange: number | null;
  /** Bounds of the possible, after the scale and offset and before any ratio. */
  min: number | null;
  max: number | null;
  stateNames: StateTable | null;
  isText: boolean;
  /** Null to be read at each poll of its device. */
  everyMs: number | null;
  /** Its own key `resolution`, where 0 is off. What holds in the end is in its device's `resolutions`. */
  givenResolution?: number;
}

export function wholeNumber(least: number, most: number): z.ZodType<number, number> {
  const message = `must be a whole number from ${least} to ${most}`;
  return z.number(message).refine((value) => Number.isInteger(value) && value >= least && value <= most, message);
}

export const addressSchema = wholeNumber(0, 0xffff);
export const everySchema = durationBetween(1, 86_400_000);

const sentinelSchema = z.union([z.enum(['min', 'max']), z.number()]);
export const sentinelsSchema = z
  .union([sentinelSchema, z.array(sentinelSchema).max(8)], 'must be min, max, a number such as 0x8000, or a list of those')
  .transform((given) => [given].flat());

const TEXT_EVERY_MS = 3_600_000;
const levelSchema = z
  .number()
  .refine((level) => level === 0 || scaleSchema.safeParse(level).success, 'must be 0, or between 1e-15 and 1e15 in size');
const endsSchema = z.tuple([levelSchema, levelSchema], 'must be two numbers, such as [4000, 20000]');

export const rangeSchema = z.strictObject({
  raw: endsSchema.refine(([low, high]) => low < high, 'must have the lower number first'),
  value: endsSchema.refine(([from, to]) => from !== to, 'must be two different numbers'),
});

const pointSchema = z.strictObject({
  name: variableSchema,
  table: z.enum(TABLES),
  address: addressSchema.optional(),
  addresses: z.array(addressSchema, 'must list the address of each word, such as [78, 80]').min(2).max(4).optional(),
  type: z.enum(POINT_TYPES).optional(),
  registers: wholeNumber(1, MAX_READ_REGISTERS).optional(),
  byte: z.enum(['high', 'low']).optional(),
  order: z.enum(ORDERS).default('ABCD'),
  scale: scaleSchema.default(1),
  offset: levelSchema.default(0),
  range: rangeSchema.optional(),
  unit: z.union([plainText(32), z.literal(1).transform(String)], 'must be text of at most 32 characters').default(''),
  ct: z.boolean().default(false),
  vt: z.boolean().default(false),
  counter: z.boolean().default(false),
  bit: wholeNumber(0, 31).optional(),
  bits: z.tuple([wholeNumber(0, 31), wholeNumber(0, 31)], 'must be the lowest and highest bit, such as [4, 7]').optional(),
  scale_factor: addressSchema.optional(),
  not_available: sentinelsSchema.optional(),
  over_range: wholeNumber(0, 0xffff).optional(),
  min: z.number().optional(),
  max: z.number().optional(),
  states: z
    .record(
      z.string(),
      z.preprocess((name) => (typeof name === 'object' ? name : String(name)), stateNameSchema),
      'must name codes, as in { 0: none, 7: overcurrent }',
    )
    .refine((states) => Object.keys(states).length <= MAX_STATES, `must name at most ${MAX_STATES} codes`)
    .optional(),
  every: everySchema.optional(),
  resolution: stepSchema.optional(),
  description: z.string().optional(),
});

type Given = z.infer<typeof pointSchema>;
type PointProblem = [key: keyof Given, message: string];

const SCALING_KEYS = ['scale', 'offset', 'range', 'scale_factor', 'ct', 'vt', 'counter'] as const;
/** What each of these rules out. */
const CONFLICTS: [key: keyof Given, others: readonly (keyof Given)[]][] = [
  ['bit', ['bits', 'offset', 'range']],
  ['over_range', ['bit', 'bits', 'states']],
  ['addresses', ['address', 'scale_factor']],
  ['range', ['scale', 'offset', 'scale_factor', 'counter']],
  ['states', SCALING_KEYS],
];
const NOT_FOR_TEXT = [...SCALING_KEYS, 'addresses', 'unit', 'bit', 'bits', 'not_available', 'min', 'max', 'states'] as const;
const NEUTRAL: Partial<Given> = { scale: 1, offset: 0, unit: '', ct: false, vt: false, counter: false };
const RECORDED_AS: Partial<Record<RegisterType, ValueType>> = { u8: 'u16', i8: 'i16', u48: 'u64', i48: 'i64' };
const BYTES_SWAPPED: Record<Order, Order> = { ABCD: 'BADC', BADC: 'ABCD', CDAB: 'DCBA', DCBA: 'CDAB' };

/** The addresses that must come in one reply for a point: `start` up to but not including `end`. */
export function spanOf({ address, addresses, registers, scaleFactor }: Point): { start: number; end: number } {
  if (addresses) return { start: address, end: Math.max(...addresses) + 1 };
  const other = scaleFactor ?? address;
  return { start: Math.min(address, other), end: Math.max(address + registers, other + 1) };
}

function* conflictsOf(given: Given): Generator<PointProblem> {
  const has = (key: keyof Given): boolean => given[key] !== NEUTRAL[key];
  for (const [key, others] of CONFLICTS) {
    for (const other of has(key) ? others.filter(has) : []) yield [other, `cannot be combined with ${key}`];
  }
  if (given.type === 'string') for (const key of NOT_FOR_TEXT.filter(has)) yield [key, 'has no meaning for a string'];
  if (given.byte && given.type !== 'u8' && given.type !== 'i8') yield ['byte', 'needs the type u8 or i8'];
  if (given.registers && given.type !== 'string' && given.type !== 'mod10k')
    yield ['registers', 'needs the type string or mod10k'];
}

function* placeProblemsOf(given: Given, point: Point): Generator<PointProblem> {
  const { table, addresses, registers } = point;
  if (given.address === undefined && !addresses) yield ['address', 'is required'];
  if (holdsBits(table) && (given.type ?? 'bool') !== 'bool') yield ['type', `must be bool in the ${table} table`];
  if (!holdsBits(table) && !given.type && !point.bits) yield ['type', 'is required'];
  if (spanOf(point).end > 0x10000) yield ['address', `a ${given.type} here would end beyond address 65535`];
  if (given.type === 'string' && !given.registers) yield ['registers', 'is required for a string: each holds two characters'];
  if (given.type === 'mod10k' && (given.registers ?? registers) !== registers) yield ['registers', 'must be 2, 3 or 4'];
  if (addresses && addresses.length !== registers)
    yield ['addresses', `must list one address for each word, and this type has ${registers}`];
  else if (addresses && new Set(addresses).size < registers) yield ['addresses', 'must all differ'];
}

function* valueProblemsOf(given: Given, point: Point): Generator<PointProblem> {
  const { wireType, encoding, bits, min, max } = point;
  const widthBits = bitsOf(wireType);
  const isInteger = integerRange(wireType) !== null && encoding !== 'half_float';
  const bitKey = given.bits ? 'bits' : 'bit';
  if (bits && (!isInteger || encoding || widthBits > 32)) yield [bitKey, 'needs a 16-bit or 32-bit integer register'];
  else if (bits && (bits[0] > bits[1] || bits[1] >= widthBits))
    yield [bitKey, `must be within bits 0 to ${widthBits - 1}, lowest first`];
  if (point.scaleFactor !== null && (bits || !isInteger)) yield ['scale_factor', 'needs an integer register'];
  if (point.overRange !== null && (!isInteger || point.isText || (widthBits !== 16 && widthBits !== 32)))
    yield ['over_range', 'needs a 16-bit or 32-bit integer register'];
  if (point.overRange !== null && (given.scale < 0 || given.range)) yield ['over_range', 'needs a positive scale and no range'];
  if (given.states && !isInteger && wireType !== 'bool') yield ['states', 'needs an integer or a bit'];
  if (min !== null && max !== null && min > max) yield ['max', 'must not be below min'];
  if (point.counter && given.scale < 0) yield ['scale', 'must be positive for a counter'];
  if (
    widthBits === 64 &&
    point.notAvailable.some((sentinel) => typeof sentinel === 'number' && !Number.isSafeInteger(sentinel))
  ) {
    yield ['not_available', 'is too large to be written exactly; use min or max'];
  }
}

function recordedType(given: Given, { wireType, encoding, registers }: WireFormat): ValueType {
  if (given.bit !== undefined) return 'bool';
  if (given.bits) return registers === 1 ? 'u16' : 'u32';
  if (given.scale_factor !== undefined || encoding === 'half_float') return 'f64';
  if (encoding === 'sign_magnitude') return registers === 1 ? 'i16' : 'i32';
  return RECORDED_AS[wireType] ?? (wireType as ValueType);
}

function withTransform(given: Given, point: Point): Point {
  if (!given.range && given.offset === 0) return point;
  const largestRaw = point.type.startsWith('f') ? null : 1n << BigInt(bitsOf(point.wireType));
  const { transform, scale } = transformOf(given, largestRaw);
  return { ...point, transform, scale, type: transform.whole ? 'i64' : 'f64' };
}

/** Manuals list the codes of a signed register in hexadecimal too, where 0x8001 is -32767. */
function stateNamesOf(states: Record<string, string>, point: Point, report: (code: string, message: string) => void): StateTable {
  const width = point.bits ? point.bits[1] - point.bits[0] + 1 : point.type === 'bool' ? 1 : bitsOf(point.wireType);
  const isSigned = point.type.startsWith('i');
  const names: StateTable = {};
  for (const [key, name] of Object.entries(states)) {
    const code = key === 'true' ? 1 : key === 'false' ? 0 : Number(key || Number.NaN);
    if (!Number.isSafeInteger(code)) report(key, 'must be a code such as 7 or 0x2310, with its name after it');
    else if (code >= 2 ** width || code < (isSigned ? -(2 ** (width - 1)) : 0))
      report(key, `is a code that ${point.name} cannot hold`);
    else names[isSigned && !point.encoding && code >= 2 ** (width - 1) ? code - 2 ** width : code] = name;
  }
  return names;
}

export function readPoint(file: YamlFile, path: YamlPath): Point | undefined {
  const given = file.parse(path, pointSchema);
  if (!given) return undefined;
  const { name, table, addresses = null, scale, unit, ct, vt, counter } = given;
  const bits = given.bits ?? (given.bit === undefined ? null : ([given.bit, given.bit] as [number, number]));
  const declared = given.type ?? 'bool';
  const format = wireFormatOf(
    declared === 'bool' && bits && !holdsBits(table) ? 'u16' : declared,
    given.registers ?? addresses?.length,
  );
  const point: Point = {
    ...{ name, type: recordedType(given, format), unit, scale, ct, vt, counter, table, addresses, ...format, bits },
    address: addresses ? Math.min(...addresses) : (given.address ?? 0),
    order: given.byte === 'high' ? BYTES_SWAPPED[given.order] : given.order,
    scaleFactor: given.scale_factor ?? null,
    folded: given.type === 'pf4q',
    transform: null,
    notAvailable: given.not_available ?? [],
    overRange: given.over_range ?? null,
    min: given.min ?? null,
    max: given.max ?? null,
    stateNames: null,
    isText: given.type === 'string',
    everyMs: given.every ?? (given.type === 'string' ? TEXT_EVERY_MS : null),
  };
  for (const [key, message] of [...conflictsOf(given), ...placeProblemsOf(given, point), ...valueProblemsOf(given, point)]) {
    file.report([...path, key], message);
  }
  if (given.states)
    point.stateNames = stateNamesOf(given.states, point, (code, message) => file.report([...path, 'states', code], message));
  if (given.resolution !== undefined) point.givenResolution = given.resolution;
  if (given.resolution && codeKindOf(point)) file.report([...path, 'resolution'], `has no meaning for ${codeKindOf(point)}`);
  return withTransform(given, point);
}
