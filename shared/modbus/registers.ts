// Numbers in registers: every type, in every word and byte order.
import type { ValueType } from '../records/layout.ts';

export const ORDERS = ['ABCD', 'CDAB', 'BADC', 'DCBA'] as const;
export type Order = (typeof ORDERS)[number];

/** An 8-bit type is the low byte of its register. */
export type RegisterType = ValueType | 'u8' | 'i8' | 'u48' | 'i48';

export const REGISTERS_OF: Record<RegisterType, number> = {
  bool: 1,
  u8: 1,
  i8: 1,
  u16: 1,
  i16: 1,
  u32: 2,
  i32: 2,
  f32: 2,
  u48: 3,
  i48: 3,
  u64: 4,
  i64: 4,
  f64: 4,
};

const scratch = new DataView(new ArrayBuffer(8));
const FLOAT = new Float32Array(1);
const FLOAT_BITS = new Int32Array(FLOAT.buffer);

export function bitsOf(type: RegisterType): number {
  return type === 'u8' || type === 'i8' ? 8 : 16 * REGISTERS_OF[type];
}

export function swapsWords(order: Order): boolean {
  return order === 'CDAB' || order === 'DCBA';
}

/** Where byte `at` of the big-endian number is on the wire. */
function wirePosition(type: RegisterType, order: Order, at: number): number {
  const word = swapsWords(order) ? REGISTERS_OF[type] - 1 - (at >> 1) : at >> 1;
  return 2 * word + ((at & 1) ^ (order === 'BADC' || order === 'DCBA' ? 1 : 0));
}

export type RegisterReader = (data: Buffer, offset: number) => number | bigint;

/** Reads at a byte offset. 64-bit integers come as bigint. */
export function registerReader(type: RegisterType, order: Order): RegisterReader {
  // With 1, 2 or 4 registers, byte `i` of the number is byte `i ^ mask` on the wire.
  const mask = wirePosition(type, order, 0);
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
  const int48 = (data: Buffer, offset: number): number => {
    let value = data.readInt8(offset + mask);
    for (let at = 1; at < 6; at++) value = value * 256 + (data[offset + wirePosition(type, order, at)] as number);
    return value;
  };
  const readers: Record<RegisterType, RegisterReader> = {
    u8: (data, offset) => int16(data, offset) & 0xff,
    i8: (data, offset) => (int16(data, offset) << 24) >> 24,
    u48: (data, offset) => (int48(data, offset) + 2 ** 48) % 2 ** 48,
    i48: int48,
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

export function writeRegisters(data: Buffer, offset: number, type: RegisterType, order: Order, value: number | bigint): void {
  const bytes = 2 * REGISTERS_OF[type];
  if (type === 'f32') scratch.setFloat32(0, Number(value));
  else if (type === 'f64') scratch.setFloat64(0, Number(value));
  else if (bytes === 8) scratch.setBigUint64(0, BigInt(value));
  else if (bytes === 6) scratch.setBigUint64(0, BigInt(value) << 16n);
  else if (bytes === 4) scratch.setUint32(0, Number(value));
  else scratch.setUint16(0, Number(value));
  for (let at = bytes - bitsOf(type) / 8; at < bytes; at++) data[offset + wirePosition(type, order, at)] = scratch.getUint8(at);
}

/** The least and greatest value of an integer type, or null for any other. */
export function integerRange(type: RegisterType): [bigint, bigint] | null {
  const bits = BigInt(bitsOf(type));
  if (type.startsWith('u')) return [0n, (1n << bits) - 1n];
  return type.startsWith('i') ? [-(1n << (bits - 1n)), (1n << (bits - 1n)) - 1n] : null;
}

export function bitAt(data: Buffer, index: number): number {
  return ((data[index >> 3] as number) >> (index & 7)) & 1;
}
