// A point's `offset` or `range`. The gateway folds it into the recorded number, so that a scale is all that any reader has to apply.
import { decimalProduct, decimalSum, scaledValue, timesPowerOfTen } from '../records/values.ts';

export interface TwoPointRange {
  raw: [number, number];
  value: [number, number];
}

/** The value is `(raw - rawZero) * slope + offset`. */
export interface Transform {
  rawZero: number;
  slope: number;
  offset: number;
  /** For integers: the recorded number is `raw * times + plus`, which is whole and so as cheap to send as the raw one. */
  whole: { times: number; plus: number } | null;
  /** The raw numbers of 4 and 20 mA. */
  loop: [number, number] | null;
}

type Fraction = [numerator: bigint, denominator: bigint];

/** Other numbers are recorded in thousandths, which leaves the codec's cheap forms room for six decimals. */
const FLOAT_EXPONENT = -3;
/** A double holds every decimal of 15 digits, so a scale applied to these rounds back to the exact value. */
const MAX_WHOLE = 10n ** 15n;

/** A number as the decimal that it was written as. */
function fractionOf(value: number): Fraction {
  const [mantissa = '', exponent] = value.toExponential().split('e');
  const power = Number(exponent) - (mantissa.split('.')[1]?.length ?? 0);
  const digits = BigInt(mantissa.replace('.', ''));
  return power < 0 ? [digits, 10n ** BigInt(-power)] : [digits * 10n ** BigInt(power), 1n];
}

const sizeOf = (value: bigint): bigint => (value < 0n ? -value : value);
const gcd = (a: bigint, b: bigint): bigint => (b === 0n ? sizeOf(a) : gcd(b, a % b));
const times = ([a, b]: Fraction, [c, d]: Fraction): Fraction => [a * c, b * d];
const minus = ([a, b]: Fraction, [c, d]: Fraction): Fraction => [a * d - c * b, b * d];
const spanOf = ([from, to]: [number, number]): Fraction => minus(fractionOf(to), fractionOf(from));

function toNumber([numerator, denominator]: Fraction): number {
  const common = gcd(numerator, denominator);
  return Number(numerator / common) / Number(denominator / common);
}

/** `largestRaw` is null unless the raw number is an integer. `scale` is that of the recorded number. */
export function transformOf(
  given: { scale: number; offset: number; range?: TwoPointRange },
  largestRaw: bigint | null,
): { transform: Transform; scale: number } {
  const { range } = given;
  const [rawZero, offset] = range ? [range.raw[0], range.value[0]] : [0, given.offset];
  const slope = range ? times(spanOf(range.value), spanOf(range.raw).reverse() as Fraction) : fractionOf(given.scale);
  const intercept = minus(fractionOf(offset), times(slope, fractionOf(rawZero)));
  // The largest step of which both the slope and the intercept are whole multiples.
  const [perRaw, atZero] = [slope[0] * intercept[1], intercept[0] * slope[1]];
  const step = gcd(perRaw, atZero);
  const scale = toNumber([step, slope[1] * intercept[1]]);
  const isWhole = largestRaw !== null && scale >= 1e-15 && (sizeOf(perRaw) * largestRaw + sizeOf(atZero)) / step < MAX_WHOLE;
  const whole = isWhole ? { times: Number(perRaw / step), plus: Number(atZero / step) } : null;
  return {
    transform: { rawZero, slope: toNumber(slope), offset, whole, loop: range?.raw ?? null },
    scale: whole ? scale : timesPowerOfTen(1, FLOAT_EXPONENT),
  };
}

export function recordedNumber({ rawZero, slope, offset, whole }: Transform, raw: number): number {
  if (whole) return raw * whole.times + whole.plus;
  const value = decimalSum(scaledValue(decimalSum(raw, -rawZero), { type: 'f64', scale: slope }), offset);
  return decimalProduct(value, 10 ** -FLOAT_EXPONENT);
}

/** The raw number, not rounded, that stands for a value. */
export function rawNumber({ scale, transform }: { scale: number; transform: Transform | null }, value: number): number {
  return transform ? (value - transform.offset) / transform.slope + transform.rawZero : value / scale;
}
