import { Quality } from '../../shared/records/quality.ts';
import { float32Decimal, scaledValue, timesPowerOfTen } from '../../shared/records/values.ts';
import type { Point, Sentinel } from '../config/points.ts';
import { bitAt, integerRange, REGISTERS_OF, type RegisterReader, registerReader } from '../modbus/registers.ts';
import { holdsBits } from '../modbus/request.ts';

/** SunSpec's range for a scale factor. Its marker for "not implemented", 0x8000, lies outside. */
const MAX_EXPONENT = 10;

/** A marker as the reader of its type returns it: 0x8000 and -32768 name the same i16. */
function markerValue({ wireType }: Point, marker: Sentinel): (number | bigint)[] {
  const range = integerRange(wireType);
  if (!range) return typeof marker === 'number' && wireType !== 'bool' ? [wireType === 'f32' ? Math.fround(marker) : marker] : [];
  const [least, most] = range;
  const bits = 16 * REGISTERS_OF[wireType];
  // The least unsigned value is 0, which is a measurement.
  if (marker === 'min' && least === 0n) return [];
  if (typeof marker === 'number' && (!Number.isInteger(marker) || marker >= 2 ** bits || marker < -(2 ** (bits - 1)))) return [];
  const pattern = marker === 'min' ? least : marker === 'max' ? most : BigInt(marker);
  const value = least < 0n ? BigInt.asIntN(bits, pattern) : BigInt.asUintN(bits, pattern);
  return [bits === 64 ? value : Number(value)];
}

/** Values beyond ±2 are left as they are, so that they stay visibly wrong. */
function unfold(raw: number): number {
  const size = Math.abs(raw);
  return size > 1 && size <= 2 ? Math.fround(Math.sign(raw) * 2 - float32Decimal(raw)) : raw;
}

/** Turns a point's registers into its recorded number and quality. */
export class PointDecoder {
  /** The number from the latest `decode`, or NaN. */
  value = Number.NaN;
  readonly #read: RegisterReader | null;
  readonly #readExponent: RegisterReader;
  readonly #markers: (number | bigint)[];
  readonly #min: number;
  readonly #max: number;

  constructor(readonly point: Point) {
    this.#read = holdsBits(point.table) ? null : registerReader(point.wireType, point.order);
    this.#readExponent = registerReader('i16', point.order);
    this.#markers = point.notAvailable.flatMap((marker) => markerValue(point, marker));
    this.#min = point.min ?? Number.NEGATIVE_INFINITY;
    this.#max = point.max ?? Number.POSITIVE_INFINITY;
  }

  /** `data` is a reply that begins at address `start`. Returns the quality. */
  decode(data: Buffer, start: number): number {
    const { point } = this;
    const raw = this.#read ? this.#read(data, 2 * (point.address - start)) : bitAt(data, point.address - start);
    let value = Number(raw);
    const rounded = typeof raw === 'bigint' && BigInt(value) !== raw;
    this.value = Number.NaN;
    if (!Number.isFinite(value) || (this.#markers.length > 0 && this.#markers.includes(raw))) return Quality.not_available;
    if (point.bits) value = (value >>> point.bits[0]) % 2 ** (point.bits[1] - point.bits[0] + 1);
    else if (point.folded) value = unfold(value);
    else if (point.scaleFactor !== null) {
      const exponent = Number(this.#readExponent(data, 2 * (point.scaleFactor - start)));
      if (Math.abs(exponent) > MAX_EXPONENT) return Quality.not_available;
      value = timesPowerOfTen(value, exponent);
    }
    this.value = value;
    // The exact scaling is slow, and matters only for a value at its bound.
    if (this.#isOutside(value * point.scale) && this.#isOutside(scaledValue(value, point))) return Quality.implausible;
    return rounded ? Quality.rounded : Quality.good;
  }

  #isOutside(scaled: number): boolean {
    return scaled < this.#min || scaled > this.#max;
  }
}
