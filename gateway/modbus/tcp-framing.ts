// The transaction id names a reply's request, unless a gateway puts it on a late reply from the serial line behind it.
// So the replies of each unit are kept in step as on RTU, which costs nothing while all of them come.
import { type Answer, DOUBTFUL, type Framing, Inbox, QUIET_MS, type Timing } from './framing.ts';
import { ReplyOrder } from './reply-order.ts';
import { EXCEPTION_FLAG, Exception, isRead, type Request, replyBytes } from './request.ts';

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
  heldUntilMs: number | null = null;
  #held: Answer | null = null;
  readonly #inbox = new Inbox();
  readonly #units = new Map<number, ReplyOrder>();
  #order!: ReplyOrder;
  #isPrecaution = false;
  /** A request whose exception may have been an earlier one's. */
  #doubted: Request | null = null;
  #request: Request | null = null;
  #id = 0;
  /** The awaited frame came in pieces, and one of them began like a frame of its own. */
  #spliced = false;
  #doubtedId = -1;

  constructor(private readonly timing: Timing) {}

  precaution(request: Request): Request | null {
    let order = this.#units.get(request.unit);
    if (!order) {
      order = new ReplyOrder();
      this.#units.set(request.unit, order);
    }
    this.#order = order;
    const fence = order.fenceFor(request, this.timing);
    this.#isPrecaution = fence !== null;
    return fence;
  }

  begin(request: Request, frame: Buffer): Buffer {
    this.#request = request;
    this.garbled = this.#spliced = false;
    this.#id = (this.#id + 1) & 0xffff;
    return toTcpFrame(this.#id, frame);
  }

  receive(bytes: Buffer, length: number, nowMs: number): Answer | null {
    const inbox = this.#inbox;
    const wasRead = this.#request !== null && isRead(this.#request.functionCode);
    if (inbox.length > 0) {
      this.#spliced ||= this.#mayBeginFrame(bytes, length);
      inbox.append(bytes, length);
    }
    const input = inbox.length > 0 ? inbox.bytes : bytes;
    const end = inbox.length || length;
    let answer: Answer | null = null;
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
      if (isAwaited) answer = this.#answerIn(input, at + MBAP_BYTES, frameEnd, end, nowMs);
      if (!isAwaited || !(answer instanceof Buffer)) this.noiseBytes += frameEnd - at;
      at = frameEnd;
    }
    if (input !== bytes) inbox.drop(at);
    else if (at < end) inbox.append(bytes.subarray(at), end - at);
    if (answer && this.heldUntilMs !== null) {
      // A gateway drops what comes while it has no request, so a queue of old replies is left to pass.
      this.#held = answer;
      return null;
    }
    if (!answer || !this.#spliced || this.#isPrecaution || !wasRead || this.#id === this.#doubtedId + 1) return answer;
    // It may be a frame that was cut short, made up to its length by the start of a late one. Asking once more settles that.
    this.#doubtedId = this.#id;
    return DOUBTFUL;
  }

  release(): Answer | null {
    const held = this.#held;
    this.#held = this.heldUntilMs = null;
    return held;
  }

  abandon(): ReturnType<Framing['abandon']> {
    // The rest of a frame that was cut short would be made up from the next one.
    this.garbled ||= this.#inbox.length > 0;
    const wasNeedless =
      this.#request !== null && this.#order.unanswered(this.#request, this.timing, this.#isPrecaution && !this.garbled);
    this.#request = null;
    return this.garbled ? 'broken' : wasNeedless ? 'needless' : 'unanswered';
  }

  restart(wasUnheard: boolean): void {
    if (this.#request && !wasUnheard) this.#order.unanswered(this.#request, this.timing, false);
    this.noiseBytes += this.#inbox.length;
    this.#inbox.length = 0;
    this.release();
    this.#request = null;
  }

  forget(unit?: number): void {
    for (const [id, order] of this.#units) if (id === (unit ?? id)) order.forget();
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

  #answerIn(input: Buffer, start: number, frameEnd: number, end: number, nowMs: number): Answer | null {
    const request = this.#request as Request;
    const bodyBytes = frameEnd - start;
    const fits =
      input[start + 1] === request.functionCode
        ? bodyBytes === replyBytes(request) - 2 && (!isRead(request.functionCode) || input[start + 2] === bodyBytes - 3)
        : input[start + 1] === (request.functionCode | EXCEPTION_FLAG) && bodyBytes === 3;
    // TCP frames have no checksum. Bytes left over are the only sign that one gained a byte, or was finished by another.
    const endsCleanly = frameEnd === end || (end - frameEnd >= MBAP_BYTES && this.#isHeader(input, frameEnd));
    const frame = Buffer.allocUnsafe(bodyBytes + 2);
    input.copy(frame, 0, start, frameEnd);
    const isSound = endsCleanly && input[start] === request.unit;
    if (isSound && fits) return this.#judge(request, frame, nowMs);
    this.#order.noteStray(nowMs);
    // A gateway has spent this transaction on an earlier reply, and the true one is now missing in its turn.
    const wasEarlier = isSound && isRead(request.functionCode) && (this.#order.missing.explain(frame) || !this.#order.isInStep);
    this.garbled = !wasEarlier;
    if (!wasEarlier) return null;
    this.heldUntilMs = this.#order.quietUntilMs(this.timing, nowMs) ?? nowMs + this.timing.wireMs + QUIET_MS;
    this.#order.displaced(request, this.timing);
    this.#request = null;
    return DOUBTFUL;
  }

  #judge(request: Request, frame: Buffer, nowMs: number): Answer {
    this.#request = null;
    const code = frame[1] === request.functionCode ? 0 : frame[2];
    if (code === Exception.targetSilent || code === Exception.noGatewayPath)
      return this.#order.unanswered(request, this.timing, this.#isPrecaution && code === Exception.targetSilent)
        ? DOUBTFUL
        : frame;
    this.heldUntilMs = this.#order.quietUntilMs(this.timing, nowMs);
    const delayMs = nowMs - this.timing.sentMs - this.timing.wireMs;
    const isCertain = this.#order.answered(request, frame, delayMs, this.heldUntilMs ?? nowMs);
    if (this.#isPrecaution) return frame;
    this.#doubted = isCertain || this.#doubted === request ? null : request;
    return this.#doubted ? DOUBTFUL : frame;
  }
}
