// Values that stand still repeat just as a copy does. Two things tell them apart: after a copy the true reply still comes,
// which listening shows; and asking again brings another answer. Both take bus time, so repeats that are usual get a budget.
import type { Timing } from './framing.ts';
import { hashOf, NO_REQUEST, RecentReplies, type Seen } from './recent-replies.ts';

/** How long a bus that has repeated a frame stays under suspicion. */
const COPY_SUSPICION_MS = 600_000;
/** For this many answers after a repeat, another is no surprise. It bounds the cost of asking again. */
const USUAL_FOR_ANSWERS = 64;
/** A request's first answers could be copies of frames from before the start, which are not remembered. */
const FIRST_ANSWERS = 8;
const DELAYS_PER_WINDOW = 64;
const MIN_MARGIN_MS = 2;
const MAX_HABITS = 4096;
/** Shares of a line's whole time, which together leave over 90% of a full line to its polls, and of its idle time. */
const LISTENING_SHARES = { whole: 0.04, idle: 0.75 };
const ASKING_AGAIN_SHARES = { whole: 0.015, idle: 0.2 };
/** A line that never rests would never see the reply that is left over after a shift, so it is fenced this often. */
const MAX_FRAMES_WITHOUT_REST = 512;
const REST_MS = 100;
const MAX_CREDIT_MS = 250;

/** Bus time that accrues for one kind of precaution. */
class TimeBudget {
  creditMs = MAX_CREDIT_MS;

  constructor(private readonly shares: { whole: number; idle: number }) {}

  accrue(elapsedMs: number, idleMs: number): void {
    this.creditMs = Math.min(MAX_CREDIT_MS, this.creditMs + this.shares.whole * elapsedMs + this.shares.idle * idleMs);
  }
}

/** The unit's own delays, without the time on the wire. */
interface Delays {
  fastestMs: number;
  slowestMs: number;
}

const NO_DELAYS: Delays = { fastestMs: Number.POSITIVE_INFINITY, slowestMs: Number.NEGATIVE_INFINITY };

/** How one request is usually answered. */
interface ReplyPattern {
  window: Delays;
  previousWindow: Delays;
  answers: number;
  lastFrame: number;
  /** Up to which answer it is no surprise to get one of its own earlier frames, or one of another request's. */
  repeatsUntil: number;
  overlapsUntil: number;
}

/** A frame that fits the awaited answer. */
export interface Candidate {
  frame: Buffer;
  hash: number;
  /** The hash of the request. */
  asked: number;
  seen: Seen;
  delayMs: number;
  /** It came sooner, or later, than the unit has lately answered. */
  isEarly: boolean;
  isLate: boolean;
  /** By when the true reply would have come, if this is a copy. */
  trueReplyByMs: number;
  pattern: ReplyPattern;
}

/** What a line has heard, and whether a frame may be a copy of some of it. */
export class CopyWatch {
  readonly #recent = new RecentReplies();
  readonly #patterns = new Map<number, ReplyPattern>();
  readonly #listening = new TimeBudget(LISTENING_SHARES);
  readonly #askingAgain = new TimeBudget(ASKING_AGAIN_SHARES);
  #accruedAtMs = 0;
  #framesWithoutRest = 0;
  #lastCopyMs = Number.NEGATIVE_INFINITY;

  makesCopies(nowMs: number): boolean {
    return nowMs - this.#lastCopyMs < COPY_SUSPICION_MS;
  }

  noteCopy(nowMs: number): void {
    this.#lastCopyMs = nowMs;
  }

  noteSending({ sentMs, idleMs }: Timing): void {
    this.#listening.accrue(sentMs - this.#accruedAtMs, idleMs);
    this.#askingAgain.accrue(sentMs - this.#accruedAtMs, idleMs);
    this.#accruedAtMs = sentMs;
    this.#framesWithoutRest = idleMs >= REST_MS ? 0 : this.#framesWithoutRest + 1;
  }

  /** Remembers a frame that is nobody's answer, and returns whether it had come before. */
  noteStray(frame: Buffer): boolean {
    const hash = hashOf(frame);
    const hadCome = this.#recent.seen(hash, NO_REQUEST) !== 'new';
    if (!hadCome) this.#recent.add(hash, NO_REQUEST);
    return hadCome;
  }

  /** `unitDelayMs` is how long the unit took last, which stands in for a request that it has never answered. */
  examine(frame: Buffer, sent: Buffer, { sentMs, wireMs, gapMs }: Timing, unitDelayMs: number, nowMs: number): Candidate {
    const [hash, asked] = [hashOf(frame), hashOf(sent)];
    const delayMs = nowMs - sentMs - wireMs;
    const pattern = this.#patternOf(asked);
    const { window, previousWindow } = pattern;
    const guessMs = Number.isNaN(unitDelayMs) ? delayMs : unitDelayMs;
    const fastestMs = pattern.answers === 0 ? guessMs : Math.min(window.fastestMs, previousWindow.fastestMs);
    const slowestMs = pattern.answers === 0 ? guessMs : Math.max(window.slowestMs, previousWindow.slowestMs);
    const marginMs = Math.max(MIN_MARGIN_MS, gapMs);
    const trueReplyByMs = sentMs + wireMs + slowestMs + (slowestMs - fastestMs) / 2 + marginMs;
    const [isEarly, isLate] = [delayMs < fastestMs - marginMs / 2, nowMs > trueReplyByMs];
    return { frame, hash, asked, seen: this.#recent.seen(hash, asked), delayMs, isEarly, isLate, trueReplyByMs, pattern };
  }

  /** Until when to wait for a second reply. The gap after a frame is free, as nothing may be sent in it. */
  listenUntilMs({ seen, isEarly, trueReplyByMs, pattern }: Candidate, gapMs: number, nowMs: number): number {
    const freeUntilMs = nowMs + Math.max(MIN_MARGIN_MS, gapMs);
    if (!isEarly && seen === 'new' && pattern.answers >= FIRST_ANSWERS) return freeUntilMs;
    const wantedMs = Math.max(0, trueReplyByMs - freeUntilMs);
    const spentMs = isEarly || this.makesCopies(nowMs) ? wantedMs : Math.min(wantedMs, Math.max(0, this.#listening.creditMs));
    this.#listening.creditMs = Math.max(-MAX_CREDIT_MS, this.#listening.creditMs - spentMs);
    return freeUntilMs + spentMs;
  }

  /** Whether to ask again. `mayBeShifted`: the unit's previous frame had this shape, and may have been a copy. */
  doubts(
    { hash, seen, delayMs, isEarly, isLate, pattern }: Candidate,
    mayBeShifted: boolean,
    wireMs: number,
    nowMs: number,
  ): boolean {
    const repeatIsUsual = pattern.answers <= Math.max(1, pattern.repeatsUntil);
    const overlapIsUsual = pattern.answers < pattern.overlapsUntil && !this.makesCopies(nowMs);
    const isSurprising = seen === 'same_request' ? !repeatIsUsual : seen !== 'new' && !overlapIsUsual;
    if (isSurprising || this.#framesWithoutRest >= MAX_FRAMES_WITHOUT_REST) {
      this.#framesWithoutRest = 0;
      return true;
    }
    const isRisky =
      isEarly ||
      isLate ||
      seen === 'other_request' ||
      (seen !== 'new' && this.makesCopies(nowMs)) ||
      (mayBeShifted && hash !== pattern.lastFrame);
    if (!isRisky || this.#askingAgain.creditMs <= 0) return false;
    this.#askingAgain.creditMs -= 2 * Math.max(MIN_MARGIN_MS, wireMs + delayMs);
    return true;
  }

  noteBelieved({ hash, asked, seen, delayMs, pattern }: Candidate): void {
    this.#recent.add(hash, asked);
    if (seen === 'same_request') pattern.repeatsUntil = pattern.answers + USUAL_FOR_ANSWERS;
    if (seen === 'other_request' && pattern.answers > 0) pattern.overlapsUntil = pattern.answers + USUAL_FOR_ANSWERS;
    if (pattern.answers++ % DELAYS_PER_WINDOW === 0)
      [pattern.previousWindow, pattern.window] = [pattern.window, { ...NO_DELAYS }];
    pattern.window.fastestMs = Math.min(pattern.window.fastestMs, delayMs);
    pattern.window.slowestMs = Math.max(pattern.window.slowestMs, delayMs);
    pattern.lastFrame = hash;
  }

  #patternOf(asked: number): ReplyPattern {
    let pattern = this.#patterns.get(asked);
    if (!pattern) {
      if (this.#patterns.size >= MAX_HABITS) this.#patterns.clear();
      pattern = { window: NO_DELAYS, previousWindow: NO_DELAYS, answers: 0, lastFrame: 0, repeatsUntil: 0, overlapsUntil: 0 };
      this.#patterns.set(asked, pattern);
    }
    return pattern;
  }
}
