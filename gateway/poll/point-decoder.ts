import { unpack } from '../../shared/modbus/encodings.ts';
import { bitAt, bitsOf, type RegisterReader, registerReader } from '../../shared/modbus/registers.ts';
import { holdsBits } from '../../shared/modbus/request.ts';
import type { Point } from '../../shared/profiles/points.ts';
import { recordedNumber } from '../../shared/profiles/transform.ts';
import { Quality } from '../../shared/records/quality.ts';
import { float32Decimal, scaledValue, timesPowerOfTen } from '../../shared/records/values.ts';
import type { CounterWatch } from './counter-watch.ts';
import { declaredSentinels, isOverRange, looksLikeOverflow, usualSentinels } from './sentinels.ts';

/** SunSpec's range for a scale factor. Its sentinel for "not implemented", 0x8000, lies outside. */
const MAX_EXPONENT = 10;

/** NAMUR NE 43: a measurement lies within 3.8 to 20.5 mA, and a failure is at most 3.6 or at least 21 mA. */
const LOOP_MICROAMPS = { failsLow: 3600, least: 3800, most: 20_500, failsHigh: 21_000 };

function loopQuality(raw: number, [low, high]: [number, number]): number {
  const microamps = Math.round(4000 + (16_000 * (raw - low)) / (high - low));
  if (microamps <= LOOP_MICROAMPS.failsLow || microamps >= LOOP_MICROAMPS.failsHigh) return Quality.sensor_fault;
  return microamps < LOOP_MICROAMPS.least || microamps > LOOP_MICROAMPS.most ? Quality.implausible : Quality.good;
}

/** Reads at the offset of the point's lowest address. */
function readerOf({ wireType, order, address, addresses, registers }: Point): RegisterReader {
  const read = registerReader(wireType, order);
  if (!addresses) return read;
  const words = Buffer.alloc(2 * registers);
  return (data, offset) => {
    for (const [word, from] of addresses.entries())
      words.writeUInt16BE(data.readUInt16BE(offset + 2 * (from - address)), 2 * word);
    return read(words, 0);
  };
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
  readonly #sentinels: (number | bigint)[];
  readonly #usualSentinels: (number | bigint)[];
  readonly #min: number;
  readonly #max: number;
  /** Whether the number in the registers is recorded as it is. */
  readonly #isPlain: boolean;

  constructor(
    readonly point: Point,
    private readonly counter: CounterWatch | null,
  ) {
    this.#read = holdsBits(point.table) ? null : readerOf(point);
    this.#readExponent = registerReader('i16', point.order);
    this.#sentinels = declaredSentinels(point);
    this.#usualSentinels = usualSentinels(point);
    this.#min = point.min ?? Number.NEGATIVE_INFINITY;
    this.#max = point.max ?? Number.POSITIVE_INFINITY;
    this.#isPlain = !point.bits && !point.folded && point.scaleFactor === null && !point.encoding && !point.transform;
  }

  /** `data` is a reply that begins at address `start`. Returns the quality. */
  decode(data: Buffer, start: number, nowMs: number): number {
    const { point, counter } = this;
    const raw = this.#read ? this.#read(data, 2 * (point.address - start)) : bitAt(data, point.address - start);
    let exact = raw;
    let value = Number(raw);
    let recorded = value;
    this.value = Number.NaN;
    if (point.overRange !== null && isOverRange(point, value)) return Quality.over_range;
    if (!Number.isFinite(value) || (this.#sentinels.length > 0 && this.#sentinels.includes(raw))) return Quality.not_available;
    if (!this.#isPlain) {
      if (point.encoding) exact = unpack(point.encoding, raw, bitsOf(point.wireType));
      if (Number.isNaN(exact)) return point.encoding === 'half_float' ? Quality.not_available : Quality.bad_digits;
      value = this.#convert(Number(exact), data, start);
      recorded = point.transform ? recordedNumber(point.transform, value) : value;
      if (!Number.isFinite(recorded)) return Quality.not_available;
      const quality = point.transform?.loop ? loopQuality(value, point.transform.loop) : Quality.good;
      if (quality === Quality.implausible) this.value = recorded;
      if (quality !== Quality.good) return quality;
    }
    this.value = recorded;
    // The exact scaling is slow, and matters only for a value at its bound.
    if (this.#isOutside(recorded * point.scale) && this.#isOutside(scaledValue(recorded, point))) return Quality.implausible;
    const quality = this.#isUsualSentinel(raw)
      ? (counter?.judgeSentinel(value, nowMs) ?? Quality.implausible)
      : (counter?.judge(value, nowMs, looksLikeOverflow(point, value)) ?? Quality.good);
    return typeof exact === 'bigint' && quality === Quality.good && BigInt(Number(exact)) !== exact ? Quality.rounded : quality;
  }

  /** What comes before an offset or range. NaN when the scale factor is not available. */
  #convert(value: number, data: Buffer, start: number): number {
    const { bits, folded, scaleFactor, wireType, transform } = this.point;
    if (bits) return (value >>> bits[0]) % 2 ** (bits[1] - bits[0] + 1);
    if (wireType === 'f32') {
      const single = folded ? unfold(value) : value;
      return transform ? float32Decimal(single) : single;
    }
    if (scaleFactor === null) return value;
    const exponent = Number(this.#readExponent(data, 2 * (scaleFactor - start)));
    return Math.abs(exponent) > MAX_EXPONENT ? Number.NaN : timesPowerOfTen(value, exponent);
  }

  /** There are two at most, and this runs for every value. */
  #isUsualSentinel(raw: number | bigint): boolean {
    return raw === this.#usualSentinels[0] || raw === this.#usualSentinels[1];
  }

  #isOutside(scaled: number): boolean {
    return scaled < this.#min || scaled > this.#max;
  }
}
