// Turns a caller's value, in a command's unit, into what its registers hold. Types and scaling are those of a point.

import { pack, unpack } from '../modbus/encodings.ts';
import { bitsOf, integerRange } from '../modbus/registers.ts';
import type { WireFormat } from '../profiles/point-types.ts';
import { rawNumber, recordedNumber, type Transform } from '../profiles/transform.ts';
import { float32Decimal, scaledValue } from '../records/values.ts';
import type { Bounds } from '../rules/command-schemas.ts';
import { withUnit } from '../rules/command-value.ts';

/** What a command that takes a value declares. `scale` and `transform` are as a point has them. */
export interface Setpoint extends Bounds, WireFormat {
  scale: number;
  transform: Transform | null;
}

export interface Encoded {
  /** A number of the wire type. */
  written: number;
  /** What that stands for, in the command's unit. */
  value: number;
}

const MAX_HALF_FLOAT = 65_504;

function holdsIntegers({ wireType, encoding }: WireFormat): boolean {
  return integerRange(wireType) !== null && encoding !== 'half_float';
}

/** The nearest number of this format, and how it is written. Null when `exact` is beyond the format. */
export function nearestRaw(exact: number, format: WireFormat): { raw: number; written: number } | null {
  const { wireType, encoding } = format;
  const wanted = holdsIntegers(format) ? Math.round(exact) + 0 : exact;
  if (!Number.isFinite(wireType === 'f32' ? Math.fround(wanted) : wanted)) return null;
  if (encoding) {
    const written = Number(pack(encoding, wanted, bitsOf(wireType)));
    const raw = Number(unpack(encoding, written, bitsOf(wireType)));
    // `pack` stops at the ends of its range.
    return (holdsIntegers(format) ? raw === wanted : Math.abs(wanted) <= MAX_HALF_FLOAT) ? { raw, written } : null;
  }
  const range = integerRange(wireType);
  if (range && !(Number.isSafeInteger(wanted) && wanted >= range[0] && wanted <= range[1])) return null;
  return { raw: wireType === 'f32' ? float32Decimal(Math.fround(wanted)) : wanted, written: wanted };
}

function encodeRaw(exact: number, setpoint: Setpoint): Encoded | null {
  const { transform, scale } = setpoint;
  const held = nearestRaw(exact, setpoint);
  return (
    held && {
      written: held.written,
      value: scaledValue(transform ? recordedNumber(transform, held.raw) : held.raw, { type: 'f64', scale }),
    }
  );
}

function halfOfLastDigit(value: number): number {
  const [digits = '', exponent] = Math.abs(value).toExponential().split('e');
  const decimals = Math.max(0, digits.replace('.', '').length - 1 - Number(exponent));
  return 0.5 * 10 ** -decimals;
}

/**
 * For a value within bounds: what to write, or why nothing may be. What is written is within bounds too, and right to the last digit
 * given. So 30 Hz can go to a drive that counts in 16384ths as 29.9988 Hz, whereas mode 1.5 never becomes mode 2.
 */
export function encode(value: number, setpoint: Setpoint): Encoded | string {
  const { min, max, unit } = setpoint;
  const exact = rawNumber(setpoint, value);
  const candidates = holdsIntegers(setpoint) ? [exact, Math.floor(exact), Math.ceil(exact)] : [exact];
  const held = candidates.map((raw) => encodeRaw(raw, setpoint)).find((held) => held && held.value >= min && held.value <= max);
  const problem = `its register cannot hold ${withUnit(value, unit)}`;
  if (!held) return problem;
  return Math.abs(held.value - value) < halfOfLastDigit(value)
    ? held
    : `${problem}. The nearest is ${withUnit(held.value, unit)}`;
}
