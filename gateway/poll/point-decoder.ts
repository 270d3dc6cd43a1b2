import { Quality } from '../../shared/records/quality.ts';
import { float32Decimal, scaledValue, timesPowerOfTen } from '../../shared/records/values.ts';
import { bitAt, type RegisterReader, registerReader } from '../modbus/registers.ts';
import { holdsBits } from '../modbus/request.ts';
import type { Point } from '../profiles/points.ts';
import type { CounterWatch } from './counter-watch.ts';
import { declaredSentinels, looksLikeOverflow, usualSentinels } from './sentinels.ts';

/** SunSpec's range for a scale factor. Its sentinel for "not implemented", 0x8000, lies outside. */
const MAX_EXPONENT = 10;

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
  readonly #sentinels: (number | bigint)[];
  readonly #usualSentinels: (number | bigint)[];
  readonly #min: number;
  readonly #max: number;

  constructor(
    readonly point: Point,
    private readonly counter: CounterWatch | null,
  ) {
    this.#read = holdsBits(point.table) ? null : registerReader(point.wireType, point.order);
    this.#readExponent = registerReader('i16', point.order);
    this.#sentinels = declaredSentinels(point);
    this.#usualSentinels = usualSentinels(point);
    this.#min = point.min ?? Number.NEGATIVE_INFINITY;
    this.#max = point.max ?? Number.POSITIVE_INFINITY;
  }

  /** `data` is a reply that begins at address `start`. Returns the quality. */
  decode(data: Buffer, start: number, nowMs: number): number {
    const { point, counter } = this;
    const raw = this.#read ? this.#read(data, 2 * (point.address - start)) : bitAt(data, point.address - start);
    let value = Number(raw);
    const rounded = typeof raw === 'bigint' && BigInt(value) !== raw;
    this.value = Number.NaN;
    if (!Number.isFinite(value) || (this.#sentinels.length > 0 && this.#sentinels.includes(raw))) return Quality.not_available;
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
    const quality = this.#isUsualSentinel(raw)
      ? (counter?.judgeSentinel(value, nowMs) ?? Quality.implausible)
      : (counter?.judge(value, nowMs, looksLikeOverflow(point, value)) ?? Quality.good);
    return rounded && quality === Quality.good ? Quality.rounded : quality;
  }

  /** There are two at most, and this runs for every value. */
  #isUsualSentinel(raw: number | bigint): boolean {
    return raw === this.#usualSentinels[0] || raw === this.#usualSentinels[1];
  }

  #isOutside(scaled: number): boolean {
    return scaled < this.#min || scaled > this.#max;
  }
}
