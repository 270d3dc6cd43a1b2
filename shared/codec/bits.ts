/** Bytes that are not what their format promises. */
export class Malformed extends Error {}

const CHUNK_BITS = 24;
const CHUNK = 2 ** CHUNK_BITS;
const MAX_NUMBER_BITS = 53;
const POWERS_OF_TWO = Float64Array.from({ length: 64 }, (_, exponent) => 2 ** exponent);

function powerOfTwo(exponent: number): number {
  return POWERS_OF_TWO[exponent] as number;
}

export function bitLength(value: number): number {
  return value < 2 ** 32 ? 32 - Math.clz32(value) : 64 - Math.clz32(value / 2 ** 32);
}

/** Writes whole numbers below 2^53, lowest bit first. */
export class BitWriter {
  private view = new DataView(new ArrayBuffer(4096));
  private offset = 0;
  private held = 0;
  private heldBits = 0;

  bits(value: number, count: number): void {
    let rest = value;
    let left = count;
    for (; left > CHUNK_BITS; left -= CHUNK_BITS) {
      this.chunk(rest & (CHUNK - 1), CHUNK_BITS);
      rest = Math.floor(rest / CHUNK);
    }
    this.chunk(rest, left);
  }

  /** Exponential Golomb code: `order` + 1 bits for a value below 2^order, and two more for each doubling beyond. */
  golomb(value: number, order: number): void {
    const shifted = value + powerOfTwo(order);
    const width = bitLength(shifted) - 1;
    this.bits(powerOfTwo(width - order), width - order + 1);
    this.bits(shifted - powerOfTwo(width), width);
  }

  /** A number of unforeseeable size: its length, then its bits. */
  sized(value: number): void {
    const width = bitLength(value);
    this.chunk(width, 6);
    if (width > 1) this.bits(value - powerOfTwo(width - 1), width - 1);
  }

  /** What was written, padded to whole bytes. The writer starts afresh, and overwrites these bytes when next used. */
  finish(): Uint8Array {
    const bytes = new Uint8Array(this.view.buffer, 0, this.offset + (this.heldBits > 0 ? 1 : 0));
    this.offset = this.held = this.heldBits = 0;
    return bytes;
  }

  private chunk(value: number, count: number): void {
    if (this.offset + 8 > this.view.byteLength) this.grow();
    const held = this.held | (value << this.heldBits);
    const heldBits = this.heldBits + count;
    this.view.setInt32(this.offset, held, true);
    this.offset += heldBits >> 3;
    this.held = held >>> (heldBits & ~7);
    this.heldBits = heldBits & 7;
  }

  private grow(): void {
    const larger = new Uint8Array(this.view.byteLength * 2);
    larger.set(new Uint8Array(this.view.buffer));
    this.view = new DataView(larger.buffer);
  }
}

/** Reads what BitWriter wrote. `bytes` must end in a four-byte checksum, which is not read but lets it load whole words. */
export class BitReader {
  private readonly view: DataView;
  private readonly endBit: number;
  private position = 0;

  constructor(bytes: Uint8Array) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.endBit = (bytes.length - 4) * 8;
  }

  get bytesRead(): number {
    return Math.ceil(this.position / 8);
  }

  bits(count: number): number {
    if (count > CHUNK_BITS) return this.bits(CHUNK_BITS) + this.bits(count - CHUNK_BITS) * CHUNK;
    const value = this.peek() & ((1 << count) - 1);
    this.position += count;
    return value;
  }

  golomb(order: number): number {
    let width = order;
    let next = this.peek();
    while (next === 0 && width < MAX_NUMBER_BITS) {
      width += CHUNK_BITS;
      this.position += CHUNK_BITS;
      next = this.peek();
    }
    const zeros = 31 - Math.clz32(next & -next);
    width += zeros;
    if (width >= MAX_NUMBER_BITS || zeros < 0) throw new Malformed('a number is too large');
    this.position += zeros + 1;
    return this.bits(width) + powerOfTwo(width) - powerOfTwo(order);
  }

  sized(): number {
    const width = this.bits(6);
    if (width > MAX_NUMBER_BITS) throw new Malformed('a number is too large');
    return width > 1 ? powerOfTwo(width - 1) + this.bits(width - 1) : width;
  }

  private peek(): number {
    if (this.position > this.endBit) throw new Malformed('the data ends too soon');
    return (this.view.getInt32(this.position >> 3, true) >>> (this.position & 7)) & (CHUNK - 1);
  }
}
