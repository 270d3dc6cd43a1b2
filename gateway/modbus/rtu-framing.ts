import {
  EXCEPTION_FLAG,
  hasLongCount,
  isRead,
  NO_DATA,
  type Request,
  replyBodyBytes,
  replyBytes,
  withPlainCount,
} from '../../shared/modbus/request.ts';
import type { Candidate, CopyWatch } from './copy-watch.ts';
import { hasValidCrc, sealFrame } from './crc.ts';
import { type Answer, DOUBTFUL, type Framing, Inbox, QUIET_MS, type Timing } from './framing.ts';
import { RtuUnit } from './rtu-unit.ts';
import type { Tolerated } from './tolerated.ts';

const EXCEPTION_BYTES = 5;
const MAX_FRAME_BYTES = 260;
const NOISY_PROOFS_OF_NO_ECHO = 3;

/** The awaited answer, while the line listens for a second one. */
interface Held {
  candidate: Candidate;
  untilMs: number;
  /** The count of noise when it came. */
  noise: number;
  /** Another frame came, which could as well be the answer. */
  hasRival: boolean;
  wasExtended: boolean;
}

export class RtuFraming implements Framing {
  garbled = false;
  #noise = 0;
  readonly #inbox = new Inbox();
  readonly #units = new Map<number, RtuUnit>();
  #request: Request | null = null;
  #sent: Buffer = NO_DATA;
  #precaution: Request | null = null;
  #held: Held | null = null;
  #noiseAtBegin = 0;
  #echoPending = false;
  /** Whether the adapter repeats what we send. Null until a read has shown it. */
  #echoes: boolean | null = null;
  #noisyWithoutEcho = 0;

  constructor(
    private readonly timing: Timing,
    private readonly copies: CopyWatch,
    private readonly tolerated: Tolerated,
    /** How many bytes may lie between a reply's data and its CRC. */
    private readonly padding: number,
    private readonly mayEcho = true,
  ) {}

  protected get isAwaiting(): boolean {
    return this.#request !== null && this.#held === null;
  }

  /** Whether the frame that is held has come before, and is out of place now. The true reply may then still be owed. */
  protected holdsLikelyCopy(nowMs: number): boolean {
    const candidate = this.#held?.candidate;
    if (!candidate || candidate.seen === 'new') return false;
    const { frame, seen, isEarly, pattern } = candidate;
    if (isEarly && this.copies.makesCopies(nowMs)) return true;
    return (
      seen !== 'same_request' &&
      pattern.answers >= pattern.overlapsUntil &&
      !this.#unitOf(frame[0] as number).wasAskedAgain(candidate)
    );
  }

  get heldUntilMs(): number | null {
    return this.#held?.untilMs ?? null;
  }

  get noiseBytes(): number {
    return this.#noise + (this.#request ? 0 : this.#inbox.length);
  }

  precaution(request: Request): Request | null {
    const { unit, sendTo, functionCode, address } = request;
    this.#precaution = this.#unitOf(unit).order.fenceFor(request, this.timing);
    // The reply to functions 5 and 6 is the request itself, so only a read can show whether that is an echo.
    if (this.mayEcho && this.#echoes === null && (functionCode === 5 || functionCode === 6)) {
      this.#precaution ??= { unit, sendTo, functionCode: functionCode === 5 ? 1 : 3, address, count: 1 };
    }
    return this.#precaution;
  }

  begin(request: Request, frame: Buffer): Buffer {
    this.#discard(this.#inbox.length);
    this.copies.noteSending(this.timing);
    this.#request = request;
    this.#sent = frame;
    this.#noiseAtBegin = this.#noise;
    // With a byte count of two bytes, the reply to a read can equal the request too.
    const mayEqualReply = request.functionCode === 5 || request.functionCode === 6 || this.#unitOf(request.unit).countBytes === 2;
    this.#echoPending = this.mayEcho && (this.#echoes !== false || !mayEqualReply);
    this.garbled = false;
    return frame;
  }

  receive(bytes: Buffer, length: number, nowMs: number): Answer | null {
    const inbox = this.#inbox;
    inbox.append(bytes, length);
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
      const frameBytes = this.#frameBytesAt(at);
      if (frameBytes === 0) continue;
      const isAwaited = this.#hasAwaitedShape(inbox.bytes, at, frameBytes);
      const paddedBytes = frameBytes + this.padding;
      if (frameBytes <= available && hasValidCrc(inbox.bytes, at, at + frameBytes)) {
        this.#onFrame(this.#take(at, frameBytes), isAwaited, nowMs);
        at = -1;
      } else if (paddedBytes > available) {
        // Register values could spell a frame of their own, so the awaited reply is not searched while it arrives.
        if (isAwaited) break;
      } else if (this.padding > 0 && hasValidCrc(inbox.bytes, at, at + paddedBytes)) {
        this.#onFrame(sealFrame(this.#take(at, frameBytes, paddedBytes)), isAwaited, nowMs);
        at = -1;
      } else if (isAwaited) this.garbled = true;
    }
    this.#discard(Math.max(0, inbox.length - MAX_FRAME_BYTES - this.padding));
    return this.#held && this.#held.untilMs <= nowMs && inbox.length === 0 ? this.release(nowMs) : null;
  }

  release(nowMs: number): Answer | null {
    const [held, request] = [this.#held, this.#request];
    if (!held || !request) return null;
    const { candidate } = held;
    const { bytes, length } = this.#inbox;
    if (!held.wasExtended && nowMs >= held.untilMs && bytes.subarray(0, length).includes(request.unit)) {
      // A second frame may have begun.
      held.wasExtended = true;
      held.untilMs = nowMs + this.timing.wireMs + QUIET_MS;
      return null;
    }
    const unit = this.#unitOf(request.unit);
    // What did not make a frame may have been the true reply, damaged. On some lines it follows every reply.
    const heardMore = this.#noise + length - held.noise >= EXCEPTION_BYTES && !unit.wasAskedAgain(candidate);
    const isContested =
      held.hasRival ||
      this.garbled ||
      (heardMore && (candidate.isEarly || candidate.seen !== 'new')) ||
      (candidate.isEarly && nowMs < held.untilMs);
    this.#end();
    if (request !== this.#precaution)
      return unit.believes(request, candidate, isContested, this.timing, nowMs) ? candidate.frame : DOUBTFUL;
    unit.noteFence(request, candidate, nowMs);
    return candidate.frame;
  }

  abandon(): ReturnType<Framing['abandon']> {
    const request = this.#request;
    if (!request) return 'unanswered';
    this.garbled ||= this.#inbox.length >= 3;
    this.#discard(this.#inbox.length);
    const wasNeedless = this.#unitOf(request.unit).order.unanswered(
      request,
      this.timing,
      request === this.#precaution && !this.garbled,
    );
    this.#end();
    return wasNeedless ? 'again' : 'unanswered';
  }

  restart(wasUnheard: boolean): void {
    if (this.#held) this.copies.noteStray(this.#held.candidate.frame);
    if (this.#request && !wasUnheard) this.#unitOf(this.#request.unit).order.unanswered(this.#request, this.timing, false);
    this.#end();
    this.#discard(this.#inbox.length);
    this.#echoes = null;
    this.#noisyWithoutEcho = 0;
  }

  forget(unit?: number, wasUnheard?: boolean): void {
    for (const [id, { order }] of this.#units) if (id === (unit ?? id)) order.forget(wasUnheard);
  }

  #unitOf(id: number): RtuUnit {
    const unit = this.#units.get(id) ?? new RtuUnit(this.copies);
    this.#units.set(id, unit);
    return unit;
  }

  /** The length of the reply frame that would start at `at`, or 0 when none can. */
  #frameBytesAt(at: number): number {
    const { bytes, length } = this.#inbox;
    const unit = this.#units.get(bytes[at] as number);
    // A read request looks like a reply with a byte count of two bytes, so a unit that has shown the usual kind is held to it.
    if (!unit || (unit.countBytes === 1 && hasLongCount(bytes, at))) return 0;
    const bodyBytes = replyBodyBytes(bytes, at, length);
    return bodyBytes && bodyBytes + 2;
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
    return bytes[at + 1] === request.functionCode && frameBytes - Number(hasLongCount(bytes, at)) === replyBytes(request);
  }

  #discard(count: number): void {
    this.#noise += count;
    this.#inbox.drop(count);
  }

  #take(at: number, length: number, dropped = length): Buffer {
    this.#discard(at);
    const frame = Buffer.from(this.#inbox.bytes.subarray(0, length));
    this.#inbox.drop(dropped);
    return frame;
  }

  #end(): void {
    // Noise may have been a damaged echo, so on a noisy line one request without an echo proves too little.
    const clean = this.#noise === this.#noiseAtBegin;
    if (this.#echoPending && (clean || ++this.#noisyWithoutEcho >= NOISY_PROOFS_OF_NO_ECHO)) this.#echoes ??= false;
    this.#echoPending = false;
    this.#request = this.#held = null;
  }

  #onFrame(received: Buffer, isAwaited: boolean, nowMs: number): void {
    const unit = this.#unitOf(received[0] as number);
    const frame = hasLongCount(received) ? withPlainCount(received) : received;
    if (isAwaited && isRead(frame[1] as number)) unit.countBytes = frame === received ? 1 : 2;
    if (unit.countBytes === 2) this.tolerated.note('long_count');
    const [request, held] = [this.#request, this.#held];
    const candidate = isAwaited && this.copies.examine(frame, this.#sent, this.timing, unit.order.delayMs, nowMs);
    if (!request || !candidate || this.#isOldAcknowledgement(candidate)) {
      this.#countStray(frame);
      if (!unit.explainStray(frame, nowMs)) this.garbled ||= frame[0] === request?.unit;
    } else if (held) this.#onSecondAnswer(held, candidate, unit, nowMs);
    else this.#hold(request, candidate, nowMs);
  }

  #countStray(frame: Buffer): void {
    this.#noise += frame.length;
    if (this.#held) this.#held.noise += frame.length;
  }

  #isOldAcknowledgement({ frame, seen }: Candidate): boolean {
    const functionCode = frame[1] as number;
    const isAcknowledgement = !(functionCode & EXCEPTION_FLAG) && !isRead(functionCode);
    return isAcknowledgement && seen !== 'new' && frame.compare(this.#sent, 1, 6, 1, 6) !== 0;
  }

  #hold(request: Request, candidate: Candidate, nowMs: number): void {
    const { sentMs, wireMs, gapMs, timeoutMs } = this.timing;
    const lastMs = sentMs + wireMs + timeoutMs;
    let untilMs = this.copies.listenUntilMs(candidate, gapMs, nowMs);
    // A write cannot be asked again, and an old refusal would hide that it happened.
    if (!isRead(request.functionCode) && candidate.frame.length === EXCEPTION_BYTES && candidate.seen !== 'new') untilMs = lastMs;
    untilMs = Math.max(Math.min(untilMs, lastMs), this.#unitOf(request.unit).order.quietUntilMs(this.timing, nowMs) ?? 0);
    this.#held = { candidate, untilMs, noise: this.#noise, hasRival: false, wasExtended: false };
  }

  #onSecondAnswer(held: Held, second: Candidate, { order }: RtuUnit, nowMs: number): void {
    held.hasRival ||= second.hash !== held.candidate.hash;
    this.#countStray(second.frame);
    this.copies.noteStray(second.frame);
    if (order.isInStep) this.copies.noteCopy(nowMs);
    else if (held.hasRival) order.noteStray(nowMs);
  }
}
