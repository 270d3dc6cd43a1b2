// A repeater or converter can deliver a reply twice. On RTU only the memory of the first tells the copy from an answer.
import { shapeOf } from './missing-replies.ts';

const MAX_REMEMBERED = 64;
/** How long after a reply an identical frame may be a copy of it. Shorter than the usual period of one second. */
export const COPY_WINDOW_MS = 900;

/** What one unit has sent lately, and in answer to which requests. */
export class RecentReplies {
  readonly #replies: { frame: Buffer; asked: Buffer; atMs: number }[] = [];

  /** Remembers a frame, and tells whether the unit has just sent the same: to this same request, or to another. */
  note(frame: Buffer, asked: Buffer, nowMs: number): 'new' | 'same_request' | 'other_request' {
    this.#forgetOld(nowMs);
    const twins = this.#replies.filter((earlier) => earlier.frame.equals(frame));
    this.#replies.push({ frame, asked, atMs: nowMs });
    if (twins.length === 0) return 'new';
    return twins.every((twin) => twin.asked.equals(asked)) ? 'same_request' : 'other_request';
  }

  shapes(nowMs: number): number[] {
    this.#forgetOld(nowMs);
    return this.#replies.map(({ frame }) => shapeOf(frame[1] as number, frame.length));
  }

  #forgetOld(nowMs: number): void {
    const replies = this.#replies;
    while (replies.length >= MAX_REMEMBERED || nowMs - (replies[0]?.atMs ?? nowMs) >= COPY_WINDOW_MS) replies.shift();
  }
}
