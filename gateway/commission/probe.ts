import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { unpack } from '../../shared/modbus/encodings.ts';
import { isWithin, wideRangesOf } from '../../shared/modbus/quirks.ts';
import { bitAt, bitsOf, ORDERS, type Order, registerReader } from '../../shared/modbus/registers.ts';
import { holdsBits, MAX_READ_REGISTERS, readRequest, TABLES, type Table } from '../../shared/modbus/request.ts';
import { type PointType, wireFormatOf } from '../../shared/profiles/point-types.ts';
import { addressSchema, timeoutSchema, unitSchema, wholeNumber } from '../../shared/profiles/points.ts';
import { VALUE_TYPES } from '../../shared/records/layout.ts';
import { Quality } from '../../shared/records/quality.ts';
import { float32Decimal, timesPowerOfTen } from '../../shared/records/values.ts';
import { lineSettingsSchema } from '../../shared/site/buses.ts';
import { silenceAdvice } from '../modbus/diagnosis.ts';
import { borrowerOf, busNamed, type CommissionContext, parseParams } from './bus-access.ts';

export interface Decoding {
  address: number;
  type: PointType;
  /** For an 8-bit type. */
  byte?: 'high' | 'low';
  order: Order;
  /** Text where JSON has no number for it: a 64-bit integer, NaN or an infinity. */
  value: number | string;
  plausible: boolean;
  /** The scale that makes it the expected value. */
  scale?: number;
}

export interface ProbeResult {
  unit: number;
  table: Table;
  /** Words, or 0 and 1. */
  registers: { address: number; value: number }[];
  decodings: Decoding[];
}

const paramsSchema = z.object({
  bus: z.string(),
  unit: unitSchema,
  table: z.enum(TABLES),
  address: addressSchema,
  count: wholeNumber(1, MAX_READ_REGISTERS),
  expect: z.number('must be a number such as 230.1').optional(),
  settings: lineSettingsSchema.optional(),
  timeout: timeoutSchema.optional(),
  trace: z.boolean().default(false),
});

const USUAL_TYPES = VALUE_TYPES.filter((type) => type !== 'bool');
/** They would treble the table, so they are listed only where they give the expected value. */
const RARE_TYPES = ['u8', 'i8', 'u48', 'i48', 'f16', 'sm16', 'sm32', 'bcd16', 'bcd32', 'mod10k'] as const;
const EXPECTED_TOLERANCE = 0.02;
const SCALE_EXPONENTS = [0, -1, -2, -3, -4, 1, 2, 3];

/** Wrongly ordered bytes almost always give a huge or tiny float, or a larger integer than the right order does. */
function isPlausible(type: PointType, value: number, inOtherOrders: number[]): boolean {
  const size = Math.abs(value);
  if (type.startsWith('f')) return size >= 1e-3 && size < 1e9;
  const limit = { 1: 1e4, 2: 1e8, 4: 1e12 }[wireFormatOf(type).registers] ?? 0;
  return size > 0 && size < limit && inOtherOrders.every((other) => size <= Math.abs(other));
}

function decodingsAt(data: Buffer, offset: number, address: number, type: PointType, expected?: number): Decoding[] {
  const { wireType, encoding, registers } = wireFormatOf(type);
  const orders: readonly Order[] = registers === 1 ? ['ABCD', 'BADC'] : ORDERS;
  const patterns = orders.map((order) => registerReader(wireType, order)(data, offset));
  const raws = encoding ? patterns.map((pattern) => unpack(encoding, pattern, bitsOf(wireType))) : patterns;
  const numbers = raws.map((raw) => (type === 'f32' && Number.isFinite(raw) ? float32Decimal(Number(raw)) : Number(raw)));
  return orders.map((order, index) => {
    const number = numbers[index] as number;
    const exact = typeof raws[index] === 'bigint' ? Number.isSafeInteger(number) : Number.isFinite(number);
    const place = bitsOf(wireType) === 8 ? ({ order: 'ABCD', byte: order === 'ABCD' ? 'low' : 'high' } as const) : { order };
    const decoding = { address, type, ...place, value: exact ? number : String(raws[index]) };
    if (expected === undefined) return { ...decoding, plausible: isPlausible(type, number, numbers) };
    const exponent = SCALE_EXPONENTS.find(
      (power) => Math.abs(timesPowerOfTen(number, power) - expected) <= EXPECTED_TOLERANCE * Math.abs(expected),
    );
    return exponent === undefined
      ? { ...decoding, plausible: false }
      : { ...decoding, plausible: true, scale: timesPowerOfTen(1, exponent) };
  });
}

export async function probeRegisters(context: CommissionContext, params: unknown): Promise<ProbeResult> {
  const { bus: name, unit, table, address, count, expect, settings, timeout, trace } = parseParams(paramsSchema, params);
  if (address + count > 0x10000) throw new UsageError('The range ends beyond address 65535. Give a smaller --count.');
  const bus = busNamed(context.config, name);
  const device = context.config.devices.find((candidate) => candidate.bus === name && candidate.unit === unit);
  const access = { timeoutMs: timeout ?? (device ?? bus).timeoutMs, pauseMs: (device ?? bus).pauseMs, settings, uncounted: true };
  const borrow = borrowerOf(context, name, trace);
  const bits = holdsBits(table);
  let wordsPerAddress = 1;
  const { quality, data, detail, diagnosis } = await borrow((line) => {
    if (!bits && isWithin(wideRangesOf(line.transport, unit), address)) wordsPerAddress = 2;
    if (count * wordsPerAddress > MAX_READ_REGISTERS)
      throw new UsageError('Addresses of four bytes allow a --count of 62 at most.');
    return line.ask(readRequest(unit, table, address, count * wordsPerAddress), access);
  });
  if (quality === Quality.disconnected) throw new Error(detail);
  if (quality !== Quality.good) {
    const advice =
      quality === Quality.exception
        ? 'Try another --table, address or --count; addresses start at 0.'
        : `${silenceAdvice(bus.transport)} \`holdfast scan\` finds the units that answer.`;
    const isExplained = quality === Quality.bad_reply && diagnosis;
    throw new Error(`Unit ${unit}, ${table} ${address}: ${detail}.${isExplained ? '' : ` ${advice}`}`);
  }
  const registers = Array.from({ length: count * wordsPerAddress }, (_, index) => ({
    address: address + Math.floor(index / wordsPerAddress),
    value: bits ? bitAt(data, index) : data.readUInt16BE(2 * index),
  }));
  const decodeAs = (types: readonly PointType[]): Decoding[] =>
    (bits ? [] : registers).flatMap((register, index) =>
      types
        .filter((type) => index + wireFormatOf(type).registers <= registers.length)
        .filter((type) => index % wordsPerAddress === 0 && wireFormatOf(type).registers % wordsPerAddress === 0)
        .flatMap((type) => decodingsAt(data, 2 * index, register.address, type, expect)),
    );
  const decodings = decodeAs(USUAL_TYPES);
  // Many of these read a small number as the usual types do, and would only repeat their matches.
  const isNew = (rare: Decoding): boolean =>
    rare.plausible && !decodings.some(({ plausible, value, scale }) => plausible && value === rare.value && scale === rare.scale);
  if (expect !== undefined) decodings.push(...decodeAs(RARE_TYPES).filter(isNew));
  return { unit, table, registers, decodings };
}
