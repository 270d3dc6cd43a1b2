// Cuts a Modbus TCP stream into frames. Many devices get the header's length wrong, so a frame ends where its function and
// byte count say. There is no checksum: what lies behind a frame is the only sign that it gained or lost a byte.

import { hasLongCount, isRead, NO_DATA, type Request, replyBodyBytes, withPlainCount } from '../../shared/modbus/request.ts';
import { Inbox } from './framing.ts';
import type { Tolerated } from './tolerated.ts';

/** Transaction id, protocol id and length. */
export const MBAP_BYTES = 6;
const SHORTEST_FRAME_BYTES = MBAP_BYTES + 3;
const RECENT_IDS = 1024;
const MAX_LENGTH = 255;
/** The length of a read request, which some devices copy into every reply. */
export const REQUEST_LENGTH = 6;
/** Fewer bytes than this, left over at a timeout, are likelier a keep-alive than the start of a reply. */
const MIN_PARTIAL_BYTES = 4;
/** Some sound replies always look slightly odd: one that comes a byte at a time ends in pieces that could begin a frame. */
const MAX_SLIGHT_DOUBTS = 3;
const FILLER_REMEMBERED_FOR_FRAMES = 16;

/** `unconfirmed`: it may have gained or lost a byte, which asking again will show. */
export type FrameState = 'sound' | 'unconfirmed' | 'damaged';

/** An RTU frame in Modbus TCP's clothes. */
export function toTcpFrame(transactionId: number, rtuFrame: Buffer): Buffer {
  const bodyBytes = rtuFrame.length - 2;
  const frame = Buffer.allocUnsafe(MBAP_BYTES + bodyBytes);
  frame.writeUInt32BE(transactionId * 0x10000, 0);
  frame.writeUInt16BE(bodyBytes, 4);
  for (let at = 0; at < bodyBytes; at++) frame[MBAP_BYTES + at] = rtuFrame[at] as number;
  return frame;
}

/** Whether the bytes from `at` on are a header, or as much of one as has come. */
export function mayBeHeader(input: Buffer, at: number, end: number): boolean {
  if (end - at < MBAP_BYTES) return input.subarray(at + 2, Math.min(end, at + 5)).every((byte) => byte === 0);
  const protocolAndLength = input.readUInt32BE(at + 2);
  return protocolAndLength >= 2 && protocolAndLength <= MAX_LENGTH;
}

/** How many bytes lie between `at` and the next whole header, or the end. */
export function bytesBeforeHeader(input: Buffer, at: number, end: number): number {
  for (let next = at; next + MBAP_BYTES <= end; next++) if (mayBeHeader(input, next, end)) return next - at;
  return end - at;
}

/** A single byte that the length does not count may be the last byte of the data, pushed out by a stray one. */
export function isStrayTrailer(trailer: Buffer, length: number, bodyBytes: number): boolean {
  return trailer.length === 1 && length !== bodyBytes + 1 && trailer[0] !== 0 && trailer[0] !== 0xff;
}

/** Whether the bytes begin with a header, and a function and byte count that agree with it. */
function beginsFrame(bytes: Buffer, padding: number): boolean {
  if (bytes.length < SHORTEST_FRAME_BYTES || !mayBeHeader(bytes, 0, bytes.length)) return false;
  const [length, bodyBytes] = [bytes[5] as number, replyBodyBytes(bytes, MBAP_BYTES, bytes.length)];
  return bodyBytes > 0 && (length === REQUEST_LENGTH || Math.abs(length - bodyBytes) <= Math.max(1, padding));
}

/** Whether the bytes end before a header's function and byte count are whole. */
function isShortPiece(bytes: Buffer): boolean {
  return bytes.length < SHORTEST_FRAME_BYTES + Number(hasLongCount(bytes, MBAP_BYTES));
}

export class MbapReader {
  noiseBytes = 0;
  readonly #inbox = new Inbox();
  /** Where in the inbox a piece began that may not belong to the bytes before it. */
  #seams: number[] = [];
  /** The read whose values are wanted, or null. */
  #wanted: Request | null = null;
  /** The transaction id that is awaited, or null where ids say nothing. */
  #id: number | null = null;
  #isFirstOnLink = true;
  /** Bytes since the last frame and its trailer. */
  #skipped = 0;
  #trailerBytes = 0;
  /** The last byte of a trailer that keeps coming. A frame that ends in it may be a short one, made up to its length. */
  #filler = -1;
  #fillerSeenAt = 0;
  #frames = 0;
  #suspect: Buffer = NO_DATA;
  /** How often in a row the wanted read has been doubted. */
  #doubts = 0;
  #doubted: Request | null = null;

  constructor(
    private readonly padding: number,
    private readonly tolerated: Tolerated,
    /** Gets each frame as on RTU, with its CRC not filled in. */
    private readonly onFrame: (id: number, frame: Buffer, state: FrameState) => void,
  ) {}

  get hasPartialFrame(): boolean {
    return this.#inbox.length >= MIN_PARTIAL_BYTES;
  }

  /** A precaution's values are discarded, and a write's reply is compared with the write, so neither needs confirming. */
  expect(request: Request, isPrecaution: boolean, id: number | null): void {
    this.#id = id;
    this.#wanted = isPrecaution || request.payload ? null : request;
  }

  read(bytes: Buffer, length: number): void {
    const inbox = this.#inbox;
    if (inbox.length > 0) {
      if (mayBeHeader(bytes, 0, length)) this.#seams.push(inbox.length);
      inbox.append(bytes, length);
    }
    const input = inbox.length > 0 ? inbox.bytes : bytes;
    const end = inbox.length || length;
    let at = 0;
    let trailerEnd = 0;
    while (at < end) {
      const isHeader = mayBeHeader(input, at, end);
      if (isHeader && end - at < SHORTEST_FRAME_BYTES) break;
      const bodyBytes = isHeader ? replyBodyBytes(input, at + MBAP_BYTES, end) : 0;
      const frameEnd = at + MBAP_BYTES + bodyBytes;
      if (bodyBytes === 0) {
        if (at++ >= trailerEnd && ++this.#skipped >= MIN_PARTIAL_BYTES) this.tolerated.note('greeting');
        this.noiseBytes++;
      } else if (frameEnd > end) break;
      else {
        trailerEnd = frameEnd === end ? end : frameEnd + bytesBeforeHeader(input, frameEnd, end);
        this.#take(input, at, frameEnd, trailerEnd, end);
        at = frameEnd;
      }
    }
    if (input !== bytes) {
      inbox.drop(at);
      this.#seams = this.#seams.flatMap((seam) => (seam > at ? seam - at : []));
    } else if (at < end) inbox.append(bytes.subarray(at), end - at);
  }

  /** Drops what is left of the stream. */
  clear(isNewLink: boolean): void {
    this.noiseBytes += this.#inbox.length;
    this.#inbox.length = 0;
    this.#seams = [];
    this.#isFirstOnLink ||= isNewLink;
  }

  #take(input: Buffer, at: number, frameEnd: number, trailerEnd: number, end: number): void {
    const bodyBytes = frameEnd - at - MBAP_BYTES;
    const length = input[at + 5] as number;
    let frame: Buffer = Buffer.allocUnsafe(bodyBytes + 2);
    input.copy(frame, 0, at + MBAP_BYTES, frameEnd);
    this.#skipped = 0;
    let state: FrameState = 'sound';
    if (frame[2] === 0 && hasLongCount(frame)) {
      frame = withPlainCount(frame);
      this.tolerated.note('long_count');
    }
    if (length !== bodyBytes || frameEnd !== trailerEnd || this.#filler >= 0 || this.#seams.length > 0) {
      const trailer = input.subarray(frameEnd, trailerEnd);
      const pieces = this.#seams.filter((seam) => seam > at && seam < frameEnd).map((seam) => input.subarray(seam, end));
      // A count of two bytes whose first is damaged leaves a byte over too, which may not have come yet.
      const trailerBytes = trailer.length || Number(length === bodyBytes + 1 && frame[3] === frame[2]);
      state = this.#isDamaged(frame, trailer, length, bodyBytes)
        ? 'damaged'
        : this.#stateOf(frame, trailer, trailerBytes, pieces);
      if (trailer.length > 0 && (state === 'damaged' || this.padding > 0)) this.tolerated.withdraw('trailer');
      else if (trailer.length > 0 && state === 'sound') this.tolerated.note('trailer');
      if (state === 'sound' && length !== bodyBytes && length !== bodyBytes + trailer.length) this.tolerated.note('length');
    } else this.#doubts = this.#trailerBytes = 0;
    this.#isFirstOnLink = false;
    this.onFrame(((input[at] as number) << 8) | (input[at + 1] as number), frame, state);
  }

  #mayBeginLateFrame(piece: Buffer): boolean {
    const id = ((piece[0] as number) << 8) | (piece[1] ?? 0);
    const isRecent = this.#id === null || ((this.#id - id) & 0xffff) < RECENT_IDS + (piece.length === 1 ? 0xff : 0);
    return isRecent && mayBeHeader(piece, 0, piece.length);
  }

  #isDamaged(frame: Buffer, trailer: Buffer, length: number, bodyBytes: number): boolean {
    if (!isRead(frame[1] as number)) return false;
    if (length > bodyBytes + Math.max(1, this.padding) && length !== REQUEST_LENGTH) return true;
    // A serial server's greeting may come directly behind the first reply.
    return this.padding === 0 && !this.#isFirstOnLink && isStrayTrailer(trailer, length, bodyBytes);
  }

  /**
   * Padding comes with every reply, and a mishap does not: so a trailer is believed when the reply before had the like.
   * A frame that was cut short may also have been made up to its length by a late one, which began one of its later `pieces`.
   */
  #stateOf(frame: Buffer, trailer: Buffer, trailerBytes: number, pieces: Buffer[]): FrameState {
    const body = frame.subarray(0, -2);
    this.#frames++;
    const [wanted, trailerBefore] = [this.#wanted, this.#trailerBytes];
    const mayEndInFiller = body.at(-1) === this.#filler;
    this.#trailerBytes = trailerBytes;
    if (trailer.length > 0 && trailer.length === trailerBefore)
      [this.#filler, this.#fillerSeenAt] = [trailer.at(-1) as number, this.#frames];
    else if (this.#frames - this.#fillerSeenAt > FILLER_REMEMBERED_FOR_FRAMES) this.#filler = -1;
    if (!wanted || !isRead(frame[1] as number)) return 'sound';
    const doubts = this.#doubted === wanted ? this.#doubts : 0;
    const hasOddEnd =
      trailerBytes > 0 ? trailerBytes !== trailerBefore : mayEndInFiller && (trailerBefore > 0 || doubts < MAX_SLIGHT_DOUBTS);
    const hasShortPiece = pieces.some((piece) => isShortPiece(piece) && this.#mayBeginLateFrame(piece));
    const isSpliced = pieces.some((piece) => beginsFrame(piece, this.padding)) || (hasShortPiece && doubts < MAX_SLIGHT_DOUBTS);
    const isDoubted = (hasOddEnd || isSpliced) && !(doubts > 0 && this.#suspect.equals(body));
    [this.#doubted, this.#suspect, this.#doubts] = [wanted, body, isDoubted ? doubts + 1 : 0];
    return isDoubted ? 'unconfirmed' : 'sound';
  }
}
