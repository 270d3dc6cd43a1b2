// The numbers with which a meter says "no value": those that a point declares, and those that are usual for its type.

import { bitsOf, integerRange } from '../../shared/modbus/registers.ts';
import type { Point, Sentinel } from '../../shared/profiles/points.ts';

type Raw = number | bigint;

const MAX_FLOAT32 = Math.fround(3.4028235e38);
/** How near a bound has to be to the end of its type's range to name it. */
const FULL_SCALE_TOLERANCE = 0.001;

/** A sentinel as the reader of its type returns it: 0x8000 and -32768 name the same i16. */
function sentinelValue({ wireType }: Point, sentinel: Sentinel): Raw[] {
  const range = integerRange(wireType);
  if (!range)
    return typeof sentinel === 'number' && wireType !== 'bool' ? [wireType === 'f32' ? Math.fround(sentinel) : sentinel] : [];
  const [least, most] = range;
  const bits = bitsOf(wireType);
  // The least unsigned value is 0, which is a measurement.
  if (sentinel === 'min' && least === 0n) return [];
  if (typeof sentinel === 'number' && (!Number.isInteger(sentinel) || sentinel >= 2 ** bits || sentinel < -(2 ** (bits - 1))))
    return [];
  const pattern = sentinel === 'min' ? least : sentinel === 'max' ? most : BigInt(sentinel);
  const value = least < 0n ? BigInt.asIntN(bits, pattern) : BigInt.asUintN(bits, pattern);
  return [bits === 64 ? value : Number(value)];
}

export function declaredSentinels(point: Point): Raw[] {
  return point.notAvailable.flatMap((sentinel) => sentinelValue(point, sentinel));
}

/** Only the highest word is the marker: the rest may be anything, as in 7FFF 0000. */
export function isOverRange({ registers, overRange }: Point, raw: number): boolean {
  return (registers === 1 ? raw & 0xffff : raw >>> 16) === overRange;
}

/** A status word or a code has no unit and is never scaled, and any pattern in it is a value. */
function isMeasurement({ wireType, bits, unit, scale, scaleFactor, transform, ct, vt, counter }: Point): boolean {
  // A range judges its own ends, and a byte has no pattern to spare.
  if (transform?.loop || bitsOf(wireType) === 8) return false;
  return !bits && (transform !== null || unit !== '' || scale !== 1 || scaleFactor !== null || ct || vt || counter);
}

/** An analogue input may use its type's whole range, and its `min` or `max` then says so. */
function isFullScale({ scale, transform, min, max }: Point, raw: Raw): boolean {
  const scaled = transform ? Number(raw) * transform.slope + transform.offset : Number(raw) * scale;
  return [min, max].some((bound) => bound !== null && Math.abs(bound - scaled) <= FULL_SCALE_TOLERANCE * Math.abs(scaled));
}

export function usualSentinels(point: Point): Raw[] {
  const { wireType } = point;
  if (wireType === 'f32') return [MAX_FLOAT32, -MAX_FLOAT32];
  if (wireType === 'f64') return [Number.MAX_VALUE, -Number.MAX_VALUE];
  if (!isMeasurement(point)) return [];
  const sentinels = [...sentinelValue(point, 'min'), ...sentinelValue(point, 'max')];
  // Meters use the signed sentinel in wide unsigned registers too. In a u16 it is an everyday number.
  if (wireType === 'u32') sentinels.push(2 ** 31 - 1);
  if (wireType === 'u64') sentinels.push(2n ** 63n - 1n);
  return sentinels.filter((sentinel) => !isFullScale(point, sentinel));
}

/** Some meters mark an overflow in the high word alone, as in 7FFF 0000. */
export function looksLikeOverflow({ wireType, encoding }: Point, value: number): boolean {
  return (wireType === 'u32' || wireType === 'i32') && !encoding && (value >>> 16 === 0x7fff || value >= 0xffff0000);
}
