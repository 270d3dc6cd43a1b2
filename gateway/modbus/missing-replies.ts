// An RTU reply names neither its request nor its address: all that tells two apart is their shape, the function and length.
// A unit answers in order, though, so a reply proves that whatever was asked before its request will never be answered.
import { EXCEPTION_FLAG, isRead, MAX_READ_REGISTERS, type Request, replyBytes } from '../../shared/modbus/request.ts';

interface Missing {
  count: number;
  /** Positions in the order of asking. */
  first: number;
  last: number;
}

function shapeOf(functionCode: number, frameBytes: number): number {
  return functionCode * 256 + frameBytes - 5;
}

export function shapeOfAnswer(request: Request): number {
  return shapeOf(request.functionCode, replyBytes(request));
}

/** An exception has the same shape whatever it answers, so all it shows is its function. */
export function couldAnswer(frame: Buffer, shape: number): boolean {
  const functionCode = frame[1] as number;
  return functionCode & EXCEPTION_FLAG
    ? shape >> 8 === functionCode - EXCEPTION_FLAG
    : shape === shapeOf(functionCode, frame.length);
}

/** The function that reads a request's table, and that of its sister table. */
function fenceFunctions({ functionCode }: Request): [number, number] {
  const own = isRead(functionCode) ? functionCode : [5, 15].includes(functionCode) ? 1 : 3;
  return [own, own % 2 === 1 ? own + 1 : own - 1];
}

/** Reads at the same address whose replies have another shape: shorter ones first, and in turn from the sister table. */
function* fenceCandidates({ payload: _, ...request }: Request): Generator<Request> {
  const { address, wide } = request;
  const [own, sister] = fenceFunctions(request);
  const onBits = own <= 2;
  for (let size = 1; size <= MAX_READ_REGISTERS; size++) {
    // Two registers come before one, as some meters refuse an odd count.
    const count = onBits ? 8 * size - 7 : size <= 2 ? 3 - size : size;
    if (wide && count % 2 === 1) continue;
    for (const code of [own, sister])
      yield { ...request, functionCode: code, address: Math.min(address, 0x10000 - count), count };
  }
}

const FENCES_PER_ROUND = 2;

/** The replies that one unit may still send, and how to make sure that none of them is taken for another. */
export class MissingReplies {
  readonly #byShape = new Map<number, Missing>();
  #asked = 0;
  #lastFence: Request | null = null;
  #unansweredFences = 0;
  #answersFences = false;
  #answeredPlainRequest = false;
  #ignoredFences = false;
  /** The last fence got an exception that proved nothing, and the next will likely get one too. */
  #wasRefused = false;

  get ignoresFences(): boolean {
    return this.#ignoredFences && !this.#answersFences;
  }

  includes(request: Request): boolean {
    return this.#byShape.has(shapeOfAnswer(request));
  }

  /** A read to send first when the answer to `request` could be mistaken for a missing one. Its own answer is discarded. */
  fenceFor(request: Request): Request | null {
    const missing = this.#byShape.size > 0 && this.#byShape.get(shapeOfAnswer(request));
    if (!missing) return null;
    const turn = this.#unansweredFences % (FENCES_PER_ROUND + 1);
    if (turn === FENCES_PER_ROUND && !this.#answersFences && isRead(request.functionCode)) {
      // Some devices ignore all but their documented reads. One that answered such a read, and then kept silent
      // through a whole round of fences, has nothing more to say.
      if (!this.#answeredPlainRequest) return this.#fence({ ...request });
      this.giveUpFences();
      return null;
    }
    let skip = turn % FENCES_PER_ROUND;
    const avoided = this.#unansweredFences === 0 && this.#wasRefused ? this.#oldestFunction(request) : 0;
    for (const candidate of fenceCandidates(request)) {
      const shape = shapeOfAnswer(candidate);
      const proves = (this.#byShape.get(shape)?.first ?? Number.POSITIVE_INFINITY) > missing.last;
      if (proves && candidate.functionCode !== avoided && skip-- === 0) return this.#fence(candidate);
    }
    // A write must never serve as its own fence.
    return this.#fence(isRead(request.functionCode) ? { ...request } : (fenceCandidates(request).next().value as Request));
  }

  /** The unit has kept silent for so long that no reply is awaited any more. */
  giveUpFences(): void {
    this.#byShape.clear();
    this.#ignoredFences = true;
    this.#unansweredFences = 0;
    this.#answeredPlainRequest = false;
  }

  /** Notes a request that got no certain answer. */
  add(request: Request): void {
    const shape = shapeOfAnswer(request);
    const position = ++this.#asked;
    const missing = this.#byShape.get(shape);
    this.#byShape.set(shape, { count: (missing?.count ?? 0) + 1, first: missing?.first ?? position, last: position });
  }

  couldBe(frame: Buffer): boolean {
    return [...this.#byShape.keys()].some((shape) => couldAnswer(frame, shape));
  }

  /** Accounts for a frame that may be a missing reply, taking it for the oldest that it could be. False when it is none. */
  explain(frame: Buffer): boolean {
    if (this.#byShape.size === 0) return false;
    let oldest: [number, Missing] | undefined;
    for (const entry of this.#byShape) {
      if (couldAnswer(frame, entry[0]) && (!oldest || entry[1].first < oldest[1].first)) oldest = entry;
    }
    if (!oldest) return false;
    const [oldestShape, { first }] = oldest;
    if (--oldest[1].count === 0) this.#byShape.delete(oldestShape);
    for (const [other, missing] of this.#byShape) if (missing.last < first) this.#byShape.delete(other);
    return true;
  }

  /** `request` got a reply that fits it. It is `certain` when no missing reply could have looked the same. */
  answered(request: Request, frame: Buffer, certain: boolean): void {
    if (!certain) this.add(request);
    else if (this.#byShape.size > 0) this.#byShape.clear();
    const isRefusedFence = request === this.#lastFence && frame[1] !== request.functionCode;
    this.#wasRefused = isRefusedFence && !certain;
    const wasPlain = request === this.#lastFence && this.#unansweredFences % (FENCES_PER_ROUND + 1) === 0;
    if (request === this.#lastFence && !wasPlain) this.#answersFences = true;
    this.#answeredPlainRequest = wasPlain;
    this.#unansweredFences = 0;
  }

  /**
   * Of the two functions that could fence `request`, the one that has been owed a reply for longer. An exception to it would be taken for
   * that reply, and leave as many missing as before. One to the other function shows that this reply will never come.
   */
  #oldestFunction(request: Request): number {
    const [own, sister] = fenceFunctions(request);
    const owed = [...this.#byShape].filter(([shape]) => shape >> 8 === own || shape >> 8 === sister);
    return (owed.sort(([, a], [, b]) => a.first - b.first)[0]?.[0] ?? 0) >> 8;
  }

  #fence(request: Request): Request {
    this.#unansweredFences++;
    this.#lastFence = request;
    return request;
  }
}
