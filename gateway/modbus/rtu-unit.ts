import { isRead, type Request } from '../../shared/modbus/request.ts';
import type { Candidate, CopyWatch } from './copy-watch.ts';
import type { Timing } from './framing.ts';
import { couldAnswer, shapeOfAnswer } from './missing-replies.ts';
import { ReplyOrder } from './reply-order.ts';

/** Decides which of one unit's frames are answers, given the replies that it still owes and those that it has sent. */
export class RtuUnit {
  readonly order = new ReplyOrder();
  /** How many bytes its byte count takes, once an answer has shown it. */
  countBytes: 1 | 2 | null = null;
  /** Its latest answer. If that was a copy, the true reply is still to come. */
  #last: { request: Request; wasRepeat: boolean; atMs: number } | null = null;
  /** A frame that is believed if asking again brings it too. */
  #doubted: Candidate | null = null;
  #doubtsInARow = 0;
  /** How many of the latest of those were of frames that had come before. */
  #repeatsInARow = 0;
  #doubtedLastFence = false;

  constructor(private readonly copies: CopyWatch) {}

  /** Returns whether the frame was a missing reply or a copy. Anything else may be a damaged answer. */
  explainStray(frame: Buffer, nowMs: number): boolean {
    const { order, copies } = this;
    const hadCome = copies.noteStray(frame);
    order.noteStray(nowMs);
    // A frame that has come before may be the missing reply, but does not prove that this is no longer missing.
    if (hadCome ? order.missing.couldBe(frame) : order.missing.explain(frame)) return true;
    if (!order.isInStep) return true;
    const last = this.#last?.request;
    const mayBeLastReply = last !== undefined && couldAnswer(frame, shapeOfAnswer(last));
    // Unless copies are usual here, the unit may be running behind, and what passed for its latest answer was an older one.
    if (last && !mayBeLastReply && !(hadCome && copies.makesCopies(nowMs))) order.missing.add(last);
    if (hadCome || mayBeLastReply) copies.noteCopy(nowMs);
    return hadCome;
  }

  /** `request` was a precaution, whose values nobody wants. */
  noteFence(request: Request, candidate: Candidate, nowMs: number): void {
    const { order, copies } = this;
    const mayBeCopy = candidate.seen !== 'new' && (candidate.isEarly || candidate.isLate || copies.makesCopies(nowMs));
    // Out of its time, or where copies occur, a fence's reply that has come before proves nothing until a second fence is answered.
    this.#doubtedLastFence = !this.#doubtedLastFence && mayBeCopy;
    if (order.isInStep) copies.noteBelieved(candidate);
    else {
      copies.noteStray(candidate.frame);
      this.#doubted ??= candidate;
    }
    order.answered(request, candidate.frame, candidate.delayMs, nowMs, this.#doubtedLastFence);
    this.#last = { request, wasRepeat: false, atMs: nowMs };
  }

  wasAskedAgain({ asked }: Candidate): boolean {
    return this.#doubted?.asked === asked;
  }

  /** A frame `isContested` when something else came that may have been the true reply. */
  believes(request: Request, candidate: Candidate, isContested: boolean, timing: Timing, nowMs: number): boolean {
    const { order, copies } = this;
    const { frame, hash, seen } = candidate;
    const wasAskedAgain = this.wasAskedAgain(candidate);
    const isConfirmed = wasAskedAgain && !isContested && this.#doubted?.hash === hash;
    // Values that flicker may never come twice in a row. Three copies in a row are unlikely on a bus that has shown none.
    const isFlicker = !copies.makesCopies(nowMs) && (seen === 'same_request' || this.#repeatsInARow >= 2);
    const isExempt =
      !isRead(request.functionCode) || (wasAskedAgain && ((seen === 'new' && this.#doubtsInARow > 0) || isFlicker));
    const isDoubted =
      !isConfirmed &&
      (isContested ||
        order.missing.couldBe(frame) ||
        (!isExempt && copies.doubts(candidate, this.#mayBeShifted(request, timing, nowMs), timing.wireMs, nowMs)));
    this.#doubted = isDoubted && isRead(request.functionCode) ? candidate : null;
    this.#doubtsInARow = isDoubted ? this.#doubtsInARow + 1 : 0;
    this.#repeatsInARow = isDoubted && seen !== 'new' ? this.#repeatsInARow + 1 : 0;
    if (isDoubted) {
      copies.noteStray(frame);
      order.missing.add(request);
      return false;
    }
    copies.noteBelieved(candidate);
    order.answered(request, frame, candidate.delayMs, nowMs);
    this.#last = { request, wasRepeat: seen !== 'new' && !wasAskedAgain, atMs: nowMs };
    return true;
  }

  #mayBeShifted(request: Request, { wireMs, timeoutMs }: Timing, nowMs: number): boolean {
    const last = this.#last;
    if (!last?.wasRepeat || last.request === request || this.order.missing.ignoresFences) return false;
    return nowMs - last.atMs < wireMs + timeoutMs && shapeOfAnswer(last.request) === shapeOfAnswer(request);
  }
}
