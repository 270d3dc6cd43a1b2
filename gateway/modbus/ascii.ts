// Modbus ASCII: a colon, the frame in hexadecimal, a checksum (LRC), CR and LF. Its replies name their request no more than
// RTU's do, so they are turned into RTU frames and judged in the same way.

import type { Request } from '../../shared/modbus/request.ts';
import { sealFrame } from './crc.ts';
import type { Answer } from './framing.ts';
import { RtuFraming } from './rtu-framing.ts';

const COLON = 0x3a;
const CR = 0x0d;
const LF = 0x0a;
const MAX_LINE_BYTES = 256;

function sumOf(bytes: Iterable<number>): number {
  let sum = 0;
  for (const byte of bytes) sum += byte;
  return sum & 0xff;
}

export function toAsciiFrame(rtuFrame: Buffer): Buffer {
  const body = rtuFrame.subarray(0, -2);
  return Buffer.from(
    `:${Buffer.concat([body, Buffer.of(-sumOf(body) & 0xff)])
      .toString('hex')
      .toUpperCase()}\r\n`,
  );
}

/** Turns ASCII into RTU as it arrives. Only a line that ends properly, with the right LRC, gets its CRC. */
export class AsciiDecoder {
  /** Characters outside any frame. */
  noiseBytes = 0;
  /** The bytes of the current line, of which the last may be its LRC. Null between lines. */
  #line: number[] | null = null;
  #highDigit = -1;

  decode(text: Buffer, length = text.length): Buffer {
    const rtu: number[] = [];
    for (const character of text.subarray(0, length)) {
      const line = this.#line;
      const digit = Number.parseInt(String.fromCharCode(character), 16);
      if (character === COLON) [this.#line, this.#highDigit] = [[], -1];
      else if (line && digit >= 0 && line.length < MAX_LINE_BYTES) this.#addDigit(line, digit, rtu);
      else {
        this.#line = null;
        if (character !== CR && character !== LF) this.noiseBytes++;
        else if (line && line.length >= 3 && this.#highDigit < 0) rtu.push(...crcFor(line));
      }
    }
    return Buffer.from(rtu);
  }

  reset(): void {
    this.#line = null;
  }

  #addDigit(line: number[], digit: number, rtu: number[]): void {
    if (this.#highDigit < 0) {
      this.#highDigit = digit;
      return;
    }
    if (line.length > 0) rtu.push(line.at(-1) as number);
    line.push(16 * this.#highDigit + digit);
    this.#highDigit = -1;
  }
}

/** A CRC that is as right or as wrong as the line's LRC. */
function crcFor(line: number[]): Buffer {
  const crc = sealFrame(Buffer.from([...line, 0])).subarray(-2);
  crc[0] = (crc[0] as number) ^ sumOf(line);
  return crc;
}

export class AsciiFraming extends RtuFraming {
  readonly #decoder = new AsciiDecoder();

  override get noiseBytes(): number {
    return super.noiseBytes + this.#decoder.noiseBytes;
  }

  override begin(request: Request, frame: Buffer): Buffer {
    this.#decoder.reset();
    return toAsciiFrame(super.begin(request, frame));
  }

  override receive(bytes: Buffer, length: number, nowMs: number): Answer | null {
    const rtu = this.#decoder.decode(bytes, length);
    return super.receive(rtu, rtu.length, nowMs);
  }
}
