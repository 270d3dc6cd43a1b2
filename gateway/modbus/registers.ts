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

/** Byte `i` of the big-endian number is byte `i ^ mask` on the wire. */
function orderMask(type: ValueType, order: Order): number {
  const swapsWords = order === 'CDAB' || order === 'DCBA';
  const swapsBytes = order === 'BADC' || order === 'DCBA';
  return (swapsWords ? 2 * REGISTERS_OF[type] - 2 : 0) | (swapsBytes ? 1 : 0);
}

export type RegisterReader = (data: Buffer, offset: number) => number | bigint;

const FROM_SCRATCH: Record<ValueType, () => number | bigint> = {
  bool: () => (scratch.getUint16(0) === 0 ? 0 : 1),
  u16: () => scratch.getUint16(0),
  i16: () => scratch.getInt16(0),
  u32: () => scratch.getUint32(0),
  i32: () => scratch.getInt32(0),
  f32: () => scratch.getFloat32(0),
  u64: () => scratch.getBigUint64(0),
  i64: () => scratch.getBigInt64(0),
  f64: () => scratch.getFloat64(0),
};

/** Reads at a byte offset. 64-bit integers come as bigint. */
export function registerReader(type: ValueType, order: Order): RegisterReader {
  const bytes = 2 * REGISTERS_OF[type];
  const mask = orderMask(type, order);
  const fromScratch = FROM_SCRATCH[type];
  return (data, offset) => {
    for (let at = 0; at < bytes; at++) scratch.setUint8(at, data[offset + (at ^ mask)] as number);
    return fromScratch();
  };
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
