// Values that are neither plain binary integers nor IEEE singles or doubles. Each number is unpacked from an unsigned bit pattern.
import { isUtf8 } from 'node:buffer';
import type { Order } from './registers.ts';

export type Encoding = 'sign_magnitude' | 'bcd' | 'mod10k' | 'half_float';
type Pattern = number | bigint;

/** The base of each encoding that holds digits, and the bits that one digit takes. */
const DIGITS = { bcd: { base: 10n, bits: 4n }, mod10k: { base: 10_000n, bits: 16n } };
const HALF_SIGN = 0x8000;
const HALF_INFINITY = 0x7c00;

function fromDigits(pattern: bigint, { base, bits }: (typeof DIGITS)['bcd']): Pattern {
  let value = 0n;
  for (let rest = pattern, weight = 1n; rest > 0n; rest >>= bits, weight *= base) {
    const digit = BigInt.asUintN(Number(bits), rest);
    if (digit >= base) return Number.NaN;
    value += digit * weight;
  }
  return value;
}

function fromHalf(pattern: number): number {
  const [exponent, fraction] = [(pattern >> 10) & 31, pattern & 1023];
  if (exponent === 31) return Number.NaN;
  const size = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25);
  return pattern & HALF_SIGN ? 0 - size : size;
}

/** NaN for digits that are none, and for a half float that is not finite. A negative zero is 0. */
export function unpack(encoding: Encoding, pattern: Pattern, bits: number): Pattern {
  if (encoding === 'half_float') return fromHalf(Number(pattern));
  if (encoding !== 'sign_magnitude') return fromDigits(BigInt(pattern), DIGITS[encoding]);
  const sign = 2 ** (bits - 1);
  return pattern < sign ? pattern : sign - Number(pattern);
}

/** The pattern that is nearest to a finite value. */
export function pack(encoding: Encoding, value: number, bits: number): Pattern {
  const size = Math.abs(value);
  if (encoding === 'half_float') {
    const exponent = Math.max(-14, Math.floor(Math.log2(size)));
    const pattern = (exponent + 14) * 1024 + Math.round(size * 2 ** (10 - exponent));
    return Math.min(pattern, HALF_INFINITY - 1) + (value < 0 ? HALF_SIGN : 0);
  }
  if (encoding === 'sign_magnitude') return Math.min(Math.round(size), 2 ** (bits - 1) - 1) + (value < 0 ? 2 ** (bits - 1) : 0);
  const digits = DIGITS[encoding];
  const most = digits.base ** (BigInt(bits) / digits.bits) - 1n;
  let rest = value > most ? most : BigInt(Math.max(0, Math.round(value)));
  let pattern = 0n;
  for (let shift = 0n; rest > 0n; rest /= digits.base, shift += digits.bits) pattern |= (rest % digits.base) << shift;
  return pattern;
}

/** The words of a string, padded with zeros. */
export function packText(text: string, registers: number, order: Order = 'ABCD'): number[] {
  const bytes = Buffer.alloc(2 * registers);
  bytes.write(text, 'latin1');
  if (order === 'BADC' || order === 'DCBA') bytes.swap16();
  return Array.from({ length: registers }, (_, word) => bytes.readUInt16BE(2 * word));
}

/** Without its padding, whatever follows its terminator, and anything that would not print. */
export function unpackText(registers: Buffer, order: Order): string {
  let bytes = Buffer.from(registers);
  if (order === 'BADC' || order === 'DCBA') bytes.swap16();
  // Some devices give each character a register of its own.
  if (bytes.every((byte, at) => at % 2 === 1 || byte === 0)) bytes = Buffer.from(bytes.filter((_, at) => at % 2 === 1));
  bytes = Buffer.from(/[^\0\xff]+/.exec(bytes.toString('latin1'))?.[0] ?? '', 'latin1');
  return bytes
    .toString(isUtf8(bytes) ? 'utf8' : 'latin1')
    .replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, '')
    .trim();
}
