// The type of a row, from the many ways in which makers and other programs spell it.

import type { Order } from '../../../shared/modbus/registers.ts';
import { columnKey } from '../../../shared/text/spreadsheet.ts';
import { byWord } from './words.ts';

export interface TypeSpelling {
  /** One of our types; or `u` or `i` for an integer, `n` for one of unknown sign, and then `bits` if the word tells. */
  type: string;
  bits?: number;
  order?: Order;
  counter?: boolean;
}

const NAMED = byWord({
  u8: 'byte usint uchar',
  i8: 'sbyte',
  u16: 'ushort unsignedshort word mixedbits',
  i16: 'short signedshort sunssf',
  u32: 'ulong unsignedlong udint dword',
  i32: 'long signedlong dint',
  u64: 'ulint qword',
  i64: 'lint',
  f16: 'f16 float16 half',
  f32: 'f32 float float32 fp32 real real32 real4 single ieee754 ieee754float 32bitfloat float32bit floatingpoint ieeefloat',
  f64: 'f64 double float64 lreal real64 64bitfloat',
  bool: 'bool boolean bit',
  sm16: 'sm16',
  sm32: 'sm32',
  bcd16: 'bcd16',
  bcd32: 'bcd32',
  mod10k: 'mod10k',
  pf4q: 'pf4q 4qfppf',
});
/** Python's `struct` letters, in which case matters. */
const STRUCT = byWord({ u16: 'H', i16: 'h', u32: 'I L', i32: 'i l', u64: 'Q', i64: 'q', f32: 'f', f64: 'd' });
/** Not "sb": the one program that writes it documents it as a full reversal, against its name. */
const SUFFIXES: Record<string, Order> = {
  be: 'ABCD',
  le: 'DCBA',
  sw: 'CDAB',
  abcd: 'ABCD',
  cdab: 'CDAB',
  badc: 'BADC',
  dcba: 'DCBA',
};
const UNSIGNED = /^(u|uint|intu|unsigned(int|integer)?|(int|integer)unsigned|enum|bitfield|bitmap|bitmask|flags|raw|acc)$/;
const SIGNED = /^(i|s|int|sint|ints|integer|signed(int|integer)?|(int|integer)signed)$/;

export const NOT_A_NUMBER = /^(visiblestring|octetstring|string|str|ascii|utf8|char|text|date|time|ipaddr|ipv6addr|eui48)/;
/** "Bit 3" or "bit4-7", which some tables give as a size or a unit. */
export const BIT = /^bits? ?\d\d?( ?[-–~] ?\d\d?)?$/i;
/** "BIT04" or "bool (bit 4)". Bit8 and Bit16 may be widths. */
export const BIT_AS_TYPE = /^(?:bool(?:ean)? ?\(?bit ?(\d\d?)\)?|bit ?(0\d|[0-79]|1[0-5]))$/i;
export const CODE_TYPE = /enum|bit(field|map|mask|s?$)|flags|bool/i;
export const HOLDS_NOTHING = /^(pad|group|sync|reserved)$/;

function plainType(key: string): TypeSpelling | undefined {
  const named = NAMED.get(key);
  if (named) return { type: named };
  const [, before = '', width, after = ''] = /^(\D*)(?:(8|16|32|48|64)(?:bits?)?(\D*))?$/.exec(key) ?? [];
  const word = before + after;
  const bits = width ? Number(width) : undefined;
  if (word === '') return bits ? { type: 'n', bits } : undefined;
  const sign = UNSIGNED.test(word) ? 'u' : SIGNED.test(word) && 'i';
  return sign ? { type: sign, bits, counter: word === 'acc' } : undefined;
}

export function typeSpelledAs(text: string): TypeSpelling | undefined {
  const [, endian, letter = ''] = /^([<>!])([a-z])$/i.exec(text) ?? [];
  const packed = STRUCT.get(letter);
  if (packed) return { type: packed, order: endian === '<' ? 'DCBA' : 'ABCD' };
  const key = BIT_AS_TYPE.test(text) ? 'bool' : columnKey(text);
  const [, stem = '', suffix = ''] = /^(.+?)(be|le|sw|abcd|cdab|badc|dcba)$/.exec(key) ?? [];
  const ordered = plainType(stem);
  return plainType(key) ?? (ordered && { ...ordered, order: SUFFIXES[suffix] });
}
