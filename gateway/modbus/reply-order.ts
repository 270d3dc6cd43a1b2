// A newly opened line knows nothing of the replies still on their way, which may have any shape, even a fence's.
// So a unit's first answers are probes, and are discarded. Two in a row that differ in shape, come quickly and take equally
// long answer our own requests, and as the unit answers in order, nothing older can follow them. After a slow answer or
// anything unexpected, the line also waits until the older replies have had their time.

import { isRead, type Request } from '../../shared/modbus/request.ts';
import { QUIET_MS, type Timing } from './framing.ts';
import { MissingReplies } from './missing-replies.ts';

/** A unit with an erratic delay, or on a bus full of copies, is in step after this many probes. */
const MAX_PROBES = 5;
const ALIKE = { ms: 5, share: 0.1 };
const SLOW_MS = 100;
/** A long timeout is waited out only as far as the unit's own delay suggests. */
const LONGEST_WAIT = { ms: 1200, timesDelay: 4 };

/** What is known of a unit whose replies are not yet in step. */
interface Probing {
  /** When its first probe was sent, and how long after the line was opened. */
  first: { sentMs: number; sinceOpenMs: number } | null;
  answered: number;
  slowestMs: number;
  hasMissedOne: boolean;
  /** It answered the request and ignored the fence, so the request has to serve as the second probe too. */
  ignoredFence: boolean;
  lastStrayMs: number;
  /** The request that the current probe is for, and one that may go without. */
  fenced: Request | null;
  excused: Request | null;
}

function newProbing(): Probing {
  const lastStrayMs = Number.NEGATIVE_INFINITY;
  return {
    first: null,
    answered: 0,
    slowestMs: 0,
    hasMissedOne: false,
    ignoredFence: false,
    lastStrayMs,
    fenced: null,
    excused: null,
  };
}

function needsLongWait({ slowestMs, hasMissedOne, lastStrayMs }: Probing): boolean {
  return slowestMs >= SLOW_MS || hasMissedOne || Number.isFinite(lastStrayMs);
}

/** By when the replies to earlier requests, and to a first probe that one of them may have passed for, have come. */
function flushedAtMs({ first, slowestMs }: Probing, { wireMs, timeoutMs }: Timing): number {
  const waitMs = wireMs + Math.min(timeoutMs, Math.max(LONGEST_WAIT.ms, LONGEST_WAIT.timesDelay * slowestMs));
  return first && first.sinceOpenMs < waitMs ? first.sentMs + waitMs : Number.NEGATIVE_INFINITY;
}

/** Keeps one unit's replies in step with its requests, from the moment that the line is opened. */
export class ReplyOrder {
  missing = new MissingReplies();
  /** How long the unit took for its latest answer, or NaN. */
  delayMs = Number.NaN;
  #probing: Probing | null = newProbing();

  get isInStep(): boolean {
    return this.#probing === null;
  }

  /** Somebody else may have asked the unit something. If it `wasUnheard` by the unit, what we asked is owed no reply. */
  forget(wasUnheard = false): void {
    if (wasUnheard) this.missing = new MissingReplies();
    this.#probing = newProbing();
  }

  /** A read to send first, when the answer to `request` could be mistaken for another. Its own answer is discarded. */
  fenceFor(request: Request, timing: Timing): Request | null {
    const probing = this.#probing;
    if (!probing) return this.missing.fenceFor(request);
    if (request === probing.excused) return null;
    probing.ignoredFence &&= isRead(request.functionCode);
    if (probing.ignoredFence) return { ...request };
    const isFirst = probing.answered === 0 && !probing.hasMissedOne;
    probing.first ??= { sentMs: timing.sentMs, sinceOpenMs: timing.sentMs - timing.openedMs };
    probing.fenced = request;
    if (!this.missing.includes(request)) {
      // The request itself goes first, since some devices answer nothing else.
      if (isFirst && isRead(request.functionCode)) return { ...request };
      this.missing.add(request);
    }
    const fence = this.missing.fenceFor(request);
    if (!fence) this.#probing = null;
    return fence;
  }

  /** The unit sent a frame that was not awaited. */
  noteStray(nowMs: number): void {
    if (this.#probing) this.#probing.lastStrayMs = nowMs;
  }

  /** A frame has just come. Returns until when the line must stay quiet before it is acted on, or null. */
  quietUntilMs(timing: Timing, nowMs: number): number | null {
    const probing = this.#probing;
    if (!probing) return null;
    const delayMs = nowMs - timing.sentMs - timing.wireMs;
    probing.slowestMs = Math.max(probing.slowestMs, delayMs);
    // A unit that was stuck sends its whole queue back to back.
    const afterQueueMs = nowMs + timing.wireMs + QUIET_MS;
    if (probing.answered >= 1 && needsLongWait(probing)) return Math.max(afterQueueMs, flushedAtMs(probing, timing));
    const isFasterThanWire = delayMs < -timing.gapMs;
    return probing.answered >= (isFasterThanWire ? 1 : 2) ? afterQueueMs : null;
  }

  /** `request` got a frame that fits it, and the quiet has been kept. Returns whether that can have been no missing reply. */
  answered(request: Request, frame: Buffer, delayMs: number, nowMs: number, isSuspect = false): boolean {
    const isCertain = !isSuspect && !this.missing.explain(frame);
    const probing = this.#probing;
    if (probing && request !== probing.excused) {
      const isAlike = Math.abs(delayMs - this.delayMs) <= ALIKE.ms + ALIKE.share * Math.abs(delayMs);
      const isSettled = needsLongWait(probing) ? nowMs - probing.lastStrayMs > QUIET_MS : isAlike;
      if (++probing.answered >= (isSettled ? 2 : MAX_PROBES)) this.#probing = null;
    }
    this.delayMs = delayMs;
    this.missing.answered(request, frame, isCertain && this.isInStep);
    // The last probe's own reply may still come.
    if (probing && !probing.ignoredFence && isCertain && this.isInStep && needsLongWait(probing)) this.missing.add(request);
    return isCertain;
  }

  /** A gateway gave `request` the reply to an earlier one, and the quiet has been kept. */
  displaced(request: Request, timing: Timing): void {
    const probing = this.#probing;
    if (probing && !probing.ignoredFence && probing.answered >= 1 && timing.sentMs < flushedAtMs(probing, timing))
      this.#probing = null;
    this.unanswered(request, timing, false);
  }

  /** `request` got no answer. Returns true if it was a fence that the unit seems to ignore, and is not needed after all. */
  unanswered(request: Request, { sentMs }: Timing, isSilentFence: boolean): boolean {
    const probing = this.#probing;
    this.missing.add(request);
    if (!probing) return false;
    const { fenced, answered, hasMissedOne, lastStrayMs } = probing;
    // A whole timeout of silence shows nearly as well as an answer does that nothing was on its way.
    const wasQuiet = isSilentFence && !hasMissedOne && lastStrayMs < sentMs;
    probing.hasMissedOne = true;
    const isForWrite = fenced !== null && !isRead(fenced.functionCode);
    probing.ignoredFence = wasQuiet && !isForWrite && answered > 0;
    probing.answered = Number(probing.ignoredFence);
    // A write must not depend on a read of its register.
    if (wasQuiet && isForWrite) probing.excused = fenced;
    const isNeedless = probing.ignoredFence || (wasQuiet && isForWrite);
    if (isNeedless) this.missing.giveUpFences();
    return isNeedless;
  }
}
