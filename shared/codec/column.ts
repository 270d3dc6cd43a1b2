// Lossless coding of a column of numbers. It is cut into runs; each run maps its numbers to integers in the
// cheapest way that is exact for all of them, and stores the differences between neighbours.
import { type BitReader, type BitWriter, bitLength, Malformed } from './bits.ts';

const INTEGER = 0;
const THOUSANDTHS = 1;
const FLOAT32 = 2;
const FLOAT64 = 3;

const MAX_RUN = 256;
const MAX_INTEGER = 2 ** 48;
const MAX_ORDER = 30;
/** In place of a Golomb order: every number of the run is the same. */
const CONSTANT = 31;

const float32 = new Float32Array(1);
const float32Bits = new Int32Array(float32.buffer);
const float64 = new DataView(new ArrayBuffer(8));
const steps = new Float64Array(MAX_RUN);

/** One bit for each mode, other than FLOAT64, that holds this number exactly. */
function exactModes(value: number): number {
  const asFloat32 = Math.fround(value) === value ? 1 << FLOAT32 : 0;
  if (!(Math.abs(value) < MAX_INTEGER) || Object.is(value, -0)) return asFloat32;
  const asThousandths = Math.abs(value) < MAX_INTEGER / 1000 && Math.round(value * 1000) / 1000 === value ? 1 << THOUSANDTHS : 0;
  return asFloat32 | asThousandths | (Math.floor(value) === value ? 1 << INTEGER : 0);
}

function toInteger(value: number, mode: number): number {
  if (mode !== FLOAT32) return mode === INTEGER ? value : Math.round(value * 1000);
  float32[0] = value;
  return float32Bits[0] as number;
}

function fromInteger(integer: number, mode: number): number {
  if (mode !== FLOAT32) return mode === INTEGER ? integer : integer / 1000;
  float32Bits[0] = integer;
  return float32[0] as number;
}

function zigzag(signed: number): number {
  return signed < 0 ? -2 * signed - 1 : 2 * signed;
}

function unzigzag(unsigned: number): number {
  const odd = unsigned & 1;
  return ((unsigned + odd) / 2) * (1 - 2 * odd) + 0;
}

function writeRun(writer: BitWriter, column: Float64Array, start: number, end: number, mode: number): void {
  writer.bits(mode, 2);
  writer.golomb(end - start - 1, 4);
  if (mode === FLOAT64) {
    for (let index = start; index < end; index++) {
      float64.setFloat64(0, column[index] as number);
      writer.bits(float64.getUint32(0), 32);
      writer.bits(float64.getUint32(4), 32);
    }
    return;
  }
  let previous = toInteger(column[start] as number, mode);
  if (mode === FLOAT32) writer.bits(previous >>> 0, 32);
  else writer.sized(zigzag(previous));
  const stepCount = end - start - 1;
  if (stepCount === 0) return;
  let totalBits = 0;
  for (let index = 0; index < stepCount; index++) {
    const integer = toInteger(column[start + 1 + index] as number, mode);
    const step = zigzag(integer - previous);
    steps[index] = step;
    totalBits += bitLength(step);
    previous = integer;
  }
  // The mean length of the steps, not the length of their mean: one spike must not widen the whole run.
  const order = totalBits === 0 ? CONSTANT : Math.min(MAX_ORDER, Math.floor(totalBits / stepCount + 0.2));
  writer.bits(order, 5);
  if (order !== CONSTANT) for (let index = 0; index < stepCount; index++) writer.golomb(steps[index] as number, order);
}

export function writeColumn(writer: BitWriter, column: Float64Array, length: number): void {
  for (let start = 0, end = 1; start < length; start = end++) {
    let modes = exactModes(column[start] as number);
    for (; end < length && end - start < MAX_RUN; end++) {
      const value = column[end] as number;
      // Noisy floats are the usual run, and need only this one check.
      if (modes === 1 << FLOAT32 && Math.fround(value) === value) continue;
      const next = exactModes(value);
      if (modes === 0 ? next !== 0 : (modes & next) === 0) break;
      modes &= next;
    }
    writeRun(writer, column, start, end, modes === 0 ? FLOAT64 : 31 - Math.clz32(modes & -modes));
  }
}

export function readColumn(reader: BitReader, column: Float64Array, length: number): void {
  for (let index = 0; index < length; ) {
    const mode = reader.bits(2);
    const runLength = reader.golomb(4) + 1;
    const end = index + runLength;
    if (runLength > MAX_RUN || end > length) throw new Malformed('a run is longer than its column');
    if (mode === FLOAT64) {
      while (index < end) {
        float64.setUint32(0, reader.bits(32));
        float64.setUint32(4, reader.bits(32));
        column[index++] = float64.getFloat64(0);
      }
      continue;
    }
    let integer = mode === FLOAT32 ? reader.bits(32) | 0 : unzigzag(reader.sized());
    column[index++] = fromInteger(integer, mode);
    const order = runLength > 1 ? reader.bits(5) : CONSTANT;
    while (index < end) {
      if (order !== CONSTANT) integer += unzigzag(reader.golomb(order));
      column[index++] = fromInteger(integer, mode);
    }
  }
}
