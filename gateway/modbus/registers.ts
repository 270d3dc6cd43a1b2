// Numbers in registers: every type, in every word and byte order.
import type { ValueType } from '../../shared/records/layout.ts';

export const ORDERS = ['ABCD', 'CDAB', 'BADC', 'DCBA'] as const;
export type Order = (typeof ORDERS)[number];

export const REGISTERS_OF: Record<ValueType, number> = {
  bool: 1,
  u16: 1,
  i16: 1,
  u32: 2,
  i32: 2,
  f32: 2,
  u64: 4,
  i64: 4,
  f64: 4,
};

const scratch = new DataView(new ArrayBuffer(8));
const FLOAT = new Float32Array(1);
const FLOAT_BITS = new Int32Array(FLOAT.buffer);

/** Byte `i` of the big-endian number is byte `i ^ mask` on the wire. */
function orderMask(type: ValueType, order: Order): number {
  const swapsWords = order === 'CDAB' || order === 'DCBA';
  const swapsBytes = order === 'BADC' || order === 'DCBA';
  return (swapsWords ? 2 * REGISTERS_OF[type] - 2 : 0) | (swapsBytes ? 1 : 0);
}

export type RegisterReader = (data: Buffer, offset: number) => number | bigint;

/** Reads at a byte offset. 64-bit integers come as bigint. */
export function registerReader(type: ValueType, order: Order): RegisterReader {
  const mask = orderMask(type, order);
  const int16 = (data: Buffer, offset: number): number =>
    (((data[offset + mask] as number) << 24) >> 16) | (data[offset + (1 ^ mask)] as number);
  const int32 = (data: Buffer, offset: number, from = 0): number =>
    ((data[offset + (from ^ mask)] as number) << 24) |
    ((data[offset + (from ^ mask ^ 1)] as number) << 16) |
    ((data[offset + (from ^ mask ^ 2)] as number) << 8) |
    (data[offset + (from ^ mask ^ 3)] as number);
  const load64 = (data: Buffer, offset: number): DataView => {
    scratch.setInt32(0, int32(data, offset));
    scratch.setInt32(4, int32(data, offset, 4));
    return scratch;
  };
  const readers: Record<ValueType, RegisterReader> = {
    bool: (data, offset) => (int16(data, offset) === 0 ? 0 : 1),
    u16: (data, offset) => int16(data, offset) & 0xffff,
    i16: int16,
    u32: (data, offset) => int32(data, offset) >>> 0,
    i32: int32,
    f32(data, offset): number {
      FLOAT_BITS[0] = int32(data, offset);
      return FLOAT[0] as number;
    },
    u64: (data, offset) => load64(data, offset).getBigUint64(0),
    i64: (data, offset) => load64(data, offset).getBigInt64(0),
    f64: (data, offset) => load64(data, offset).getFloat64(0),
  };
  return readers[type];
}

export function writeRegisters(data: Buffer, offset: number, type: ValueType, order: Order, value: number | bigint): void {
  const bytes = 2 * REGISTERS_OF[type];
  if (type === 'f32') scratch.setFloat32(0, Number(value));
  else if (type === 'f64') scratch.setFloat64(0, Number(value));
  else if (bytes === 8) scratch.setBigUint64(0, BigInt(value));
  else if (bytes === 4) scratch.setUint32(0, Number(value));
  else scratch.setUint16(0, Number(value));
  const mask = orderMask(type, order);
  for (let at = 0; at < bytes; at++) data[offset + (at ^ mask)] = scratch.getUint8(at);
}

/** The least and greatest value of an integer type, or null for any other. */
export function integerRange(type: ValueType): [bigint, bigint] | null {
  const bits = BigInt(16 * REGISTERS_OF[type]);
  if (type.startsWith('u')) return [0n, (1n << bits) - 1n];
  return type.startsWith('i') ? [-(1n << (bits - 1n)), (1n << (bits - 1n)) - 1n] : null;
}

export function bitAt(data: Buffer, index: number): number {
  return ((data[index >> 3] as number) >> (index & 7)) & 1;
}
