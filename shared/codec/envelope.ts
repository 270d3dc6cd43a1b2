import { crc32, deflateRawSync, inflateRawSync } from 'node:zlib';
import { messageOf } from '../errors.ts';
import { Malformed } from './bits.ts';

const MAX_INFLATED_BYTES = 8 * 2 ** 20;

/** The parts, followed by their CRC-32. A `seed` ties the bytes to a context that they do not contain. */
export function withChecksum(parts: Uint8Array[], seed = 0): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const bytes = Buffer.concat(parts, length + 4);
  bytes.writeUInt32LE(crc32(bytes.subarray(0, length), seed), length);
  return bytes;
}

export function verifyChecksum(bytes: Buffer, seed = 0): void {
  const length = bytes.length - 4;
  if (length < 1 || bytes.readUInt32LE(length) !== crc32(bytes.subarray(0, length), seed)) throw new Malformed('wrong checksum');
}

export function packJson(value: unknown): Buffer {
  return deflateRawSync(JSON.stringify(value));
}

export function unpackJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(inflateRawSync(bytes, { maxOutputLength: MAX_INFLATED_BYTES }).toString());
  } catch (error) {
    throw new Malformed(`unreadable or over-expanding text: ${messageOf(error)}`);
  }
}
