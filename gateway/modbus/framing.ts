import type { Request } from './request.ts';

/** Finds the answer to one request in a stream of bytes, and never takes anything else for it. */
export interface Framing {
  /** Bytes that were neither an answer nor an adapter's echo, since the start. */
  readonly noiseBytes: number;
  /** Whether something came that looked like the awaited answer but was damaged. */
  readonly garbled: boolean;
  /** A read that has to be answered before the answer to `request` could be trusted, or null. */
  precaution(request: Request, nowMs: number): Request | null;
  /** Starts waiting for an answer. Takes the request's RTU frame and returns the bytes to send. */
  begin(request: Request, frame: Buffer): Buffer;
  /** The answer as an RTU frame (from TCP, with its CRC not filled in) once it is complete, or DOUBTFUL when the request has to be asked again. */
  receive(bytes: Buffer, length: number, nowMs: number): Buffer | typeof DOUBTFUL | null;
  /** Stops waiting. Returns whether the stream is still fit for use. */
  abandon(): boolean;
  /** The link is a new one. */
  restart(): void;
}

export const DOUBTFUL = Symbol('doubtful');

const MAX_HELD_BYTES = 1024;

/** Received bytes that are not yet accounted for. */
export class Inbox {
  bytes = Buffer.allocUnsafeSlow(MAX_HELD_BYTES);
  length = 0;

  append(bytes: Buffer, length: number): void {
    if (this.length + length > this.bytes.length) this.bytes = Buffer.concat([this.bytes], this.length + length);
    bytes.copy(this.bytes, this.length, 0, length);
    this.length += length;
  }

  drop(count: number): void {
    if (count > 0 && count < this.length) this.bytes.copyWithin(0, count, this.length);
    this.length -= count;
  }
}
