import { hasValidCrc } from './crc.ts';
import { DOUBTFUL, type Framing, Inbox } from './framing.ts';
import { MissingReplies, shapeOf, shapeOfAnswer } from './missing-replies.ts';
import { COPY_WINDOW_MS, RecentReplies } from './recent-replies.ts';
import { EXCEPTION_FLAG, isRead, NO_DATA, type Request, replyBytes } from './request.ts';

const EXCEPTION_BYTES = 5;
const MAX_FRAME_BYTES = 260;
const NOISY_PROOFS_OF_NO_ECHO = 3;
/** How long a bus that has repeated a frame stays under suspicion. */
const COPY_SUSPICION_MS = 600_000;
/** A unit that is asked two things within the window for copies answers in less than half of it. */
const TRUE_REPLY_WITHIN_MS = COPY_WINDOW_MS / 2;

interface UnitHistory {
  missing: MissingReplies;
  recent: RecentReplies;
  /** The unit's latest frame only repeated its earlier answer to this read. If it was a copy, the true reply is still to come. */
  unproven?: { request: Request; atMs: number; feared: boolean } | undefined;
}

/** The length of the reply frame that would start at `at`, or 0 when none can. Needs three bytes. */
function frameBytesAt(bytes: Buffer, at: number): number {
  const functionCode = bytes[at + 1] as number;
  if (functionCode & EXCEPTION_FLAG) return EXCEPTION_BYTES;
  if (isRead(functionCode)) return 5 + (bytes[at + 2] as number);
  return [5, 6, 15, 16].includes(functionCode) ? 8 : 0;
}

export class RtuFraming implements Framing {
  garbled = false;
  #noise = 0;
  readonly #inbox = new Inbox();
  readonly #units = new Map<number, UnitHistory>();
  #request: Request | null = null;
  #sent: Buffer = NO_DATA;
  #precaution: Request | null = null;
  #doubted: { request: Request; frame: Buffer } | null = null;
  #noiseAtBegin = 0;
  #echoPending = false;
  /** Whether the adapter repeats what we send. Null until a read has shown it. */
  #echoes: boolean | null = null;
  #noisyWithoutEcho = 0;
  #lastCopyMs = Number.NEGATIVE_INFINITY;

  get noiseBytes(): number {
    return this.#noise + (this.#request ? 0 : this.#inbox.length);
  }

  precaution(request: Request, nowMs: number): Request | null {
    const { unit, functionCode, address } = request;
    const { missing, recent, unproven } = this.#historyOf(unit);
    if (unproven && !unproven.feared && nowMs - unproven.atMs < TRUE_REPLY_WITHIN_MS && !missing.ignoresFences) {
      unproven.feared = unproven.request !== request && shapeOfAnswer(unproven.request) === shapeOfAnswer(request);
      if (unproven.feared) missing.add(unproven.request);
    }
    this.#precaution = missing.fenceFor(request, () => (this.#makesCopies(nowMs) ? recent.shapes(nowMs) : []));
    // The reply to functions 5 and 6 is the request itself, so only a read can show whether that is an echo.
    if (this.#echoes === null && (functionCode === 5 || functionCode === 6)) {
      this.#precaution ??= { unit, functionCode: functionCode === 5 ? 1 : 3, address, count: 1 };
    }
    return this.#precaution;
  }

  begin(request: Request, frame: Buffer): Buffer {
    this.#discard(this.#inbox.length);
    this.#request = request;
    this.#sent = frame;
    this.#noiseAtBegin = this.#noise;
    this.#echoPending = this.#echoes !== false || (request.functionCode !== 5 && request.functionCode !== 6);
    this.garbled = false;
    return frame;
  }

  receive(bytes: Buffer, length: number, nowMs: number): Buffer | typeof DOUBTFUL | null {
    const inbox = this.#inbox;
    inbox.append(bytes, length);
    let answer: Buffer | typeof DOUBTFUL | null = null;
    for (let at = 0; inbox.length - at >= EXCEPTION_BYTES; at++) {
      const available = inbox.length - at;
      if (this.#startsLikeEcho(at)) {
        if (available >= this.#sent.length) {
          this.#take(at, this.#sent.length);
          this.#echoPending = false;
          this.#echoes = true;
          at = -1;
          continue;
        }
        if (this.#echoes !== false) break;
      }
      const frameBytes = this.#units.has(inbox.bytes[at] as number) ? frameBytesAt(inbox.bytes, at) : 0;
      if (frameBytes === 0) continue;
      const isAwaited = this.#hasAwaitedShape(inbox.bytes, at, frameBytes);
      if (frameBytes > available) {
        // Register values could spell a frame of their own, so the awaited reply is not searched while it arrives.
        if (isAwaited) break;
      } else if (hasValidCrc(inbox.bytes, at, at + frameBytes)) {
        answer = this.#onFrame(this.#take(at, frameBytes), isAwaited, nowMs) ?? answer;
        at = -1;
      } else if (isAwaited) this.garbled = true;
    }
    this.#discard(Math.max(0, inbox.length - MAX_FRAME_BYTES));
    return answer;
  }

  abandon(): boolean {
    const request = this.#request;
    if (!request) return true;
    this.garbled ||= this.#inbox.length >= 3;
    this.#discard(this.#inbox.length);
    this.#historyOf(request.unit).missing.add(request);
    this.#doubted = null;
    this.#end();
    return true;
  }

  restart(): void {
    this.abandon();
    this.#discard(this.#inbox.length);
    this.#echoes = null;
    this.#noisyWithoutEcho = 0;
  }

  #historyOf(unit: number): UnitHistory {
    const history = this.#units.get(unit) ?? { missing: new MissingReplies(), recent: new RecentReplies() };
    this.#units.set(unit, history);
    return history;
  }

  #makesCopies(nowMs: number): boolean {
    return nowMs - this.#lastCopyMs < COPY_SUSPICION_MS;
  }

  #startsLikeEcho(at: number): boolean {
    const { bytes, length } = this.#inbox;
    if (!this.#echoPending || bytes[at] !== this.#sent[0]) return false;
    const compared = Math.min(length - at, this.#sent.length);
    return bytes.compare(this.#sent, 0, compared, at, at + compared) === 0;
  }

  #hasAwaitedShape(bytes: Buffer, at: number, frameBytes: number): boolean {
    const request = this.#request;
    if (!request || bytes[at] !== request.unit) return false;
    if (bytes[at + 1] === (request.functionCode | EXCEPTION_FLAG)) return true;
    return bytes[at + 1] === request.functionCode && frameBytes === replyBytes(request);
  }

  #discard(count: number): void {
    this.#noise += count;
    this.#inbox.drop(count);
  }

  #take(at: number, length: number): Buffer {
    this.#discard(at);
    const frame = Buffer.from(this.#inbox.bytes.subarray(0, length));
    this.#inbox.drop(length);
    return frame;
  }

  #end(): void {
    // Noise may have been a damaged echo, so on a noisy line one request without an echo proves too little.
    const clean = this.#noise === this.#noiseAtBegin;
    if (this.#echoPending && (clean || ++this.#noisyWithoutEcho >= NOISY_PROOFS_OF_NO_ECHO)) this.#echoes ??= false;
    this.#echoPending = false;
    this.#request = null;
  }

  #onFrame(frame: Buffer, isAwaited: boolean, nowMs: number): Buffer | typeof DOUBTFUL | null {
    const history = this.#historyOf(frame[0] as number);
    const { missing, recent, unproven } = history;
    history.unproven = undefined;
    const functionCode = (frame[1] as number) & ~EXCEPTION_FLAG;
    const shape = functionCode === frame[1] ? shapeOf(functionCode, frame.length) : null;
    const request = this.#request;
    const seen = recent.note(frame, isAwaited ? this.#sent : NO_DATA, nowMs);
    if (!request || !isAwaited) {
      this.#noise += frame.length;
      if (unproven) this.#lastCopyMs = nowMs;
      if (seen !== 'new') this.#lastCopyMs = nowMs;
      else if (!missing.explain(functionCode, shape)) this.garbled ||= frame[0] === request?.unit;
      return null;
    }
    this.#end();
    if (this.#mayBeCopy(request, frame, seen, nowMs)) {
      missing.add(request);
      return DOUBTFUL;
    }
    if (seen === 'same_request' && request !== this.#precaution && isRead(functionCode) && !this.#makesCopies(nowMs))
      history.unproven = { request, atMs: nowMs, feared: false };
    missing.answered(request, !missing.explain(functionCode, shape));
    return frame;
  }

  /** Values that stand still repeat too, so a doubted frame is believed when asking again brings the same. */
  #mayBeCopy(request: Request, frame: Buffer, seen: ReturnType<RecentReplies['note']>, nowMs: number): boolean {
    const busMakesCopies = this.#makesCopies(nowMs);
    if (request === this.#precaution) return seen !== 'new' && busMakesCopies;
    const confirmed = this.#doubted?.request === request && this.#doubted.frame.equals(frame);
    const suspect = seen === 'other_request' || (seen === 'same_request' && busMakesCopies);
    this.#doubted = suspect && !confirmed && isRead(request.functionCode) ? { request, frame } : null;
    return this.#doubted !== null;
  }
}
