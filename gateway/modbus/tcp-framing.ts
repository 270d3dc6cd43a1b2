import { DOUBTFUL, type Framing, Inbox } from './framing.ts';
import { EXCEPTION_FLAG, isRead, type Request, replyBytes } from './request.ts';

/** Transaction id, protocol id and length. */
export const MBAP_BYTES = 6;
const MAX_BODY_BYTES = 254;
const RECENT_IDS = 1024;

/** An RTU frame in Modbus TCP's clothes. */
export function toTcpFrame(transactionId: number, rtuFrame: Buffer): Buffer {
  const bodyBytes = rtuFrame.length - 2;
  const frame = Buffer.allocUnsafe(MBAP_BYTES + bodyBytes);
  frame.writeUInt32BE(transactionId * 0x10000, 0);
  frame.writeUInt16BE(bodyBytes, 4);
  for (let at = 0; at < bodyBytes; at++) frame[MBAP_BYTES + at] = rtuFrame[at] as number;
  return frame;
}

export class TcpFraming implements Framing {
  noiseBytes = 0;
  garbled = false;
  readonly #inbox = new Inbox();
  #request: Request | null = null;
  #id = 0;
  /** The awaited frame came in pieces, and one of them began like a frame of its own. */
  #spliced = false;
  #doubtedId = -1;

  precaution(): null {
    return null;
  }

  begin(request: Request, frame: Buffer): Buffer {
    this.#request = request;
    this.garbled = this.#spliced = false;
    this.#id = (this.#id + 1) & 0xffff;
    return toTcpFrame(this.#id, frame);
  }

  receive(bytes: Buffer, length: number): Buffer | typeof DOUBTFUL | null {
    const inbox = this.#inbox;
    const wasRead = this.#request !== null && isRead(this.#request.functionCode);
    if (inbox.length > 0) {
      this.#spliced ||= this.#mayBeginFrame(bytes, length);
      inbox.append(bytes, length);
    }
    const input = inbox.length > 0 ? inbox.bytes : bytes;
    const end = inbox.length || length;
    let answer: Buffer | null = null;
    let at = 0;
    while (end - at >= MBAP_BYTES) {
      if (!this.#isHeader(input, at)) {
        this.noiseBytes++;
        at++;
        continue;
      }
      const frameEnd = at + MBAP_BYTES + input.readUInt16BE(at + 4);
      const isAwaited = this.#request !== null && input.readUInt16BE(at) === this.#id;
      if (frameEnd > end) break;
      if (isAwaited) answer = this.#answerIn(input, at + MBAP_BYTES, frameEnd, end);
      if (!isAwaited || !answer) this.noiseBytes += frameEnd - at;
      at = frameEnd;
    }
    if (input !== bytes) inbox.drop(at);
    else if (at < end) inbox.append(bytes.subarray(at), end - at);
    if (!answer || !this.#spliced || !wasRead || this.#id === this.#doubtedId + 1) return answer;
    // It may be a frame that was cut short, made up to its length by the start of a late one. Asking once more settles that.
    this.#doubtedId = this.#id;
    return DOUBTFUL;
  }

  abandon(): boolean {
    this.#request = null;
    // The rest of a frame that was cut short would be made up from the next one.
    this.garbled ||= this.#inbox.length > 0;
    return !this.garbled;
  }

  restart(): void {
    this.noiseBytes += this.#inbox.length;
    this.#inbox.length = 0;
    this.#request = null;
  }

  #mayBeginFrame(bytes: Buffer, length: number): boolean {
    const highByteAge = ((this.#id >> 8) - (bytes[0] as number)) & 0xff;
    return highByteAge <= RECENT_IDS >> 8 && bytes.subarray(2, Math.min(length, 5)).every((byte) => byte === 0);
  }

  #isHeader(input: Buffer, at: number): boolean {
    const age = (this.#id - input.readUInt16BE(at)) & 0xffff;
    const protocolAndLength = input.readUInt32BE(at + 2);
    return age < RECENT_IDS && protocolAndLength >= 3 && protocolAndLength <= MAX_BODY_BYTES;
  }

  #answerIn(input: Buffer, start: number, frameEnd: number, end: number): Buffer | null {
    const request = this.#request as Request;
    const bodyBytes = frameEnd - start;
    const fits =
      input[start + 1] === request.functionCode
        ? bodyBytes === replyBytes(request) - 2 && (!isRead(request.functionCode) || input[start + 2] === bodyBytes - 3)
        : input[start + 1] === (request.functionCode | EXCEPTION_FLAG) && bodyBytes === 3;
    // TCP frames have no checksum. Bytes left over are the only sign that one gained a byte, or was finished by another.
    const endsCleanly = frameEnd === end || (end - frameEnd >= MBAP_BYTES && this.#isHeader(input, frameEnd));
    if (!fits || !endsCleanly || input[start] !== request.unit) {
      this.garbled = true;
      return null;
    }
    this.#request = null;
    const frame = Buffer.allocUnsafe(bodyBytes + 2);
    input.copy(frame, 0, start, frameEnd);
    return frame;
  }
}
