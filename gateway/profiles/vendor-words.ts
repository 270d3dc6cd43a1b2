// The words that vendors' register tables use for our columns, types, tables and orders, as `columnKey` spells them.
import type { ValueType } from '../../shared/records/layout.ts';
import type { Order } from '../modbus/registers.ts';
import type { Table } from '../modbus/request.ts';

function words(text: string): string[] {
  return text.split(' ');
}

function byWord<T extends string>(wordsOf: Record<T, string>): Map<string, T> {
  return new Map((Object.keys(wordsOf) as T[]).flatMap((value) => words(wordsOf[value]).map((word) => [word, value] as const)));
}

export const COLUMN_WORDS = {
  name: words(
    'name variable variablename parameter parametername registername signal signalname tag label quantity measurement description',
  ),
  address: words(
    'address addressdec addressdecimal registeraddress modbusaddress startaddress register registernumber addr addresshex hexaddress hex',
  ),
  type: words('type datatype format dataformat'),
  size: words('registers words numberofregisters'),
  unit: words('unit units uom'),
  scale: words('scale scalefactor scaling multiplier factor resolution'),
  divisor: words('divisor divider'),
  table: words('table function functioncode fc registertype'),
  order: words('order byteorder wordorder'),
  access: words('access rw'),
};

export const TYPE_WORDS = byWord<ValueType>({
  u16: 'u16 uint16 int16u unsigned16 unsignedint16 ushort unsignedshort word 16bitunsigned',
  i16: 'i16 s16 int16 sint16 signed16 signedint16 short signedshort 16bitsigned',
  u32: 'u32 uint32 int32u unsigned32 unsignedint32 ulong unsignedlong udint dword 32bitunsigned',
  i32: 'i32 s32 int32 sint32 signed32 signedint32 long signedlong dint 32bitsigned',
  u64: 'u64 uint64 int64u unsigned64 ulint qword 64bitunsigned',
  i64: 'i64 s64 int64 sint64 signed64 lint 64bitsigned',
  f32: 'f32 float float32 fp32 real single ieee754 ieee754float 32bitfloat',
  f64: 'f64 double float64 lreal 64bitfloat',
  bool: 'bool boolean bit',
});

/** Integers whose width the word does not tell. */
export const SIGN_WORDS = byWord({
  u: 'uint unsigned unsignedint unsignedinteger',
  i: 'int integer signed signedint signedinteger',
});
export const NOT_A_NUMBER = /^(string|str|ascii|utf8|char|text|date|time)/;

export const TABLE_WORDS = byWord<Table>({
  coil: 'coil coils 1 01 0x01 fc1 fc01 0x',
  discrete: 'discrete discreteinput discreteinputs 2 02 0x02 fc2 fc02 1x',
  holding: 'holding holdingregister holdingregisters hr 3 03 0x03 03h fc3 fc03 4x',
  input: 'input inputregister inputregisters ir 4 04 0x04 04h fc4 fc04 3x',
});

export const ORDER_WORDS = byWord<Order>({
  ABCD: 'abcd bigendian highfirst',
  CDAB: 'cdab lowfirst wordswap',
  BADC: 'badc byteswap',
  DCBA: 'dcba',
});
