// The transaction id names a reply's request, unless a gateway puts it on a late reply from the serial line behind it.
// So the replies of each unit are kept in step as on RTU, which costs nothing while all of them come.

import { Exception, fits, isGatewayException, isRead, type Request } from '../../shared/modbus/request.ts';
import { type Answer, DOUBTFUL, type Framing, QUIET_MS, type Timing } from './framing.ts';
import { type FrameState, MbapReader, toTcpFrame } from './mbap.ts';
import { ReplyOrder } from './reply-order.ts';
import type { Tolerated } from './tolerated.ts';

/** For each way in which devices return an id: what to send, so that `id` comes back. */
const ID_TO_SEND = {
  echoed: (id: number): number => id,
  swapped_id: (id: number): number => ((id & 0xff) << 8) | (id >> 8),
  next_id: (id: number): number => (id - 1) & 0xffff,
};
type IdStyle = keyof typeof ID_TO_SEND;
/** One id can be right by chance. */
const ANSWERS_THAT_PROVE_IDS = 2;

export class TcpFraming implements Framing {
  garbled = false;
  heldUntilMs: number | null = null;
  #held: Answer | null = null;
  #strayBytes = 0;
  readonly #reader: MbapReader;
  readonly #units = new Map<number, ReplyOrder>();
  #order!: ReplyOrder;
  #isPrecaution = false;
  /** A request whose exception may have been an earlier one's. */
  #doubted: Request | null = null;
  #request: Request | null = null;
  #id = 0;
  #idStyle: IdStyle = 'echoed';
  #answersOnLink = 0;
  /** The id of a frame that would have been the answer but for its id, or -1. */
  #otherId = -1;
  #answer: Answer | null = null;
  #receivedMs = 0;

  constructor(
    private readonly timing: Timing,
    private readonly tolerated: Tolerated,
    padding: number,
  ) {
    this.#reader = new MbapReader(padding, tolerated, (id, frame, state) => this.#onFrame(id, frame, state));
  }

  get noiseBytes(): number {
    return this.#strayBytes + this.#reader.noiseBytes;
  }

  precaution(request: Request): Request | null {
    const unit = request.sendTo ?? request.unit;
    let order = this.#units.get(unit);
    if (!order) {
      order = new ReplyOrder();
      this.#units.set(unit, order);
    }
    this.#order = order;
    const fence = order.fenceFor(request, this.timing);
    this.#isPrecaution = fence !== null;
    return fence;
  }

  begin(request: Request, frame: Buffer): Buffer {
    this.#request = request;
    this.garbled = false;
    this.#otherId = -1;
    this.#id = (this.#id + 1) & 0xffff;
    this.#reader.expect(request, this.#isPrecaution, this.#id);
    return toTcpFrame(this.#idStyle === 'echoed' ? this.#id : ID_TO_SEND[this.#idStyle](this.#id), frame);
  }

  receive(bytes: Buffer, length: number, nowMs: number): Answer | null {
    this.#answer = null;
    this.#receivedMs = nowMs;
    this.#reader.read(bytes, length);
    if (this.#answer === null || this.heldUntilMs === null) return this.#answer;
    // A gateway drops what comes while it has no request, so a queue of old replies is left to pass.
    this.#held = this.#answer;
    return null;
  }

  release(): Answer | null {
    const held = this.#held;
    this.#held = this.heldUntilMs = null;
    return held;
  }

  abandon(): ReturnType<Framing['abandon']> {
    // The rest of a frame that was cut short would be made up from the next one.
    this.garbled ||= this.#reader.hasPartialFrame;
    this.#reader.clear(false);
    const request = this.#request;
    const wasSilentFence = this.#isPrecaution && !this.garbled && this.#otherId < 0;
    const wasNeedless = request !== null && this.#order.unanswered(request, this.timing, wasSilentFence);
    this.#request = null;
    if (this.garbled) return 'broken';
    return wasNeedless || (request && this.#learnIdStyle() && isRead(request.functionCode)) ? 'again' : 'unanswered';
  }

  restart(wasUnheard: boolean): void {
    if (this.#request && !wasUnheard) this.#order.unanswered(this.#request, this.timing, false);
    this.#reader.clear(true);
    this.#answersOnLink = 0;
    this.release();
    this.#request = null;
  }

  forget(unit?: number): void {
    for (const [id, order] of this.#units) if (id === (unit ?? id)) order.forget();
  }

  /** Ids that come back changed in a fixed way still name their request, once we send them changed the other way. */
  #learnIdStyle(): boolean {
    const returned = this.#otherId;
    if (returned < 0 || this.#answersOnLink >= ANSWERS_THAT_PROVE_IDS) return false;
    const sent = ID_TO_SEND[this.#idStyle](this.#id);
    const style = (Object.keys(ID_TO_SEND) as IdStyle[]).find((style) => ID_TO_SEND[style](returned) === sent);
    if (!style) return false;
    this.#idStyle = style;
    // No copy of that reply can then match a later request.
    this.#id = returned;
    return true;
  }

  #onFrame(id: number, frame: Buffer, state: FrameState): void {
    const request = this.#request;
    const answer = request && id === this.#id ? this.#answerIn(request, frame, state !== 'damaged', this.#receivedMs) : null;
    if (answer) this.#answer = state === 'unconfirmed' ? DOUBTFUL : answer;
    else if (request && id !== this.#id && fits(frame, request)) this.#otherId = id;
    if (answer === null || answer === DOUBTFUL) this.#strayBytes += frame.length + 4;
    else if (++this.#answersOnLink === ANSWERS_THAT_PROVE_IDS && this.#idStyle !== 'echoed') this.tolerated.note(this.#idStyle);
  }

  /** No unit behind a gateway answers as 0 or 255, so these can only be the device's way of naming itself. */
  #namesNoOtherUnit(frame: Buffer, { unit }: Request): boolean {
    const named = frame[0] as number;
    if ((named !== 0 && named !== 255) || this.#units.get(named)?.missing.couldBe(frame)) return false;
    this.tolerated.note('unit');
    frame[0] = unit;
    return true;
  }

  #answerIn(request: Request, frame: Buffer, isWhole: boolean, nowMs: number): Answer | null {
    const isSound = isWhole && (frame[0] === request.unit || this.#namesNoOtherUnit(frame, request));
    if (isSound && fits(frame, request)) return this.#judge(request, frame, nowMs);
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
    if (frame[1] !== request.functionCode && isGatewayException(frame))
      return this.#order.unanswered(request, this.timing, this.#isPrecaution && frame[2] === Exception.targetSilent)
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
