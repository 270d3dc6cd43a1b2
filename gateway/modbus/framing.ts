import type { Request } from '../../shared/modbus/request.ts';

/** When the current frame is sent, and what it may take. The line keeps it up to date for its framing. */
export interface Timing {
  sentMs: number;
  /** When the link was opened. */
  openedMs: number;
  /** For the request and its reply; 0 where the line's speed is not known. */
  wireMs: number;
  /** The silence that follows each frame anyway. */
  gapMs: number;
  timeoutMs: number;
  /** How long the line had nothing to do before this frame. */
  idleMs: number;
}

/** An RTU frame (from TCP, with its CRC not filled in), or DOUBTFUL when the request has to be asked again. */
export type Answer = Buffer | typeof DOUBTFUL;

/** Finds the answer to one request in a stream of bytes, and never takes anything else for it. */
export interface Framing {
  /** Bytes that were neither an answer nor an adapter's echo, since the start. */
  readonly noiseBytes: number;
  /** Whether something came that looked like the awaited answer but was damaged. */
  readonly garbled: boolean;
  /** An answer has come, and is held until this time in case a second one follows. Otherwise null. */
  readonly heldUntilMs: number | null;
  /** After a request without a trusted answer: only a new connection can keep its reply from coming later. */
  readonly needsNewLink?: boolean;
  /** A read that has to be answered before the answer to `request` could be trusted, or null. It precedes each `begin`. */
  precaution(request: Request): Request | null;
  /** Starts waiting for an answer. Takes the request's RTU frame and returns the bytes to send. */
  begin(request: Request, frame: Buffer): Buffer;
  /** The answer, once it is complete and not held. */
  receive(bytes: Buffer, length: number, nowMs: number): Answer | null;
  /** The answer that was held, or null if there is none. */
  release(nowMs: number): Answer | null;
  /** Stops waiting. `again`: the wait has shown how to ask instead. `broken`: the stream is unfit for further use. */
  abandon(): 'unanswered' | 'again' | 'broken';
  /** The link is a new one. A request in flight is taken to have reached its unit, unless it `wasUnheard`. */
  restart(wasUnheard: boolean): void;
  /** Somebody else may have been asking this unit, or any. */
  forget(unit?: number, wasUnheard?: boolean): void;
}

export const DOUBTFUL = Symbol('doubtful');

/** On an RTU line, for the rest of a slow or damaged frame to pass. USB adapters deliver in 16 ms bursts. */
export const QUIET_MS = 40;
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
