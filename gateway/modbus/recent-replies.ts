// A repeater or converter can deliver a reply twice. On RTU only the memory of the first tells the copy from an answer.

const SLOTS = 16_384;
/** Linear probing slows down in a fuller table. */
const ENTRIES_PER_GENERATION = 12_288;
/** Stands for the request of a frame that was not believed. */
export const NO_REQUEST = 0;

/** FNV-1a, never 0. Two frames that collide cost a needless doubt, no more. */
export function hashOf(frame: Buffer): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < frame.length; at++) hash = Math.imul(hash ^ (frame[at] as number), 0x01000193);
  return hash || 1;
}

/** Whether a frame has come before: as an answer to this request, only to another, only as nobody's answer, or never. */
export type Seen = (typeof SEEN)[number];
const SEEN = ['same_request', 'other_request', 'stray', 'new'] as const;

/** Pairs of a frame's hash and its request's, in an open-addressed table. */
class Generation {
  readonly #pairs = new Int32Array(2 * SLOTS);
  size = 0;

  find(frame: number, request: number, adds: boolean): Seen {
    const pairs = this.#pairs;
    let seen: Seen = 'new';
    let slot = (frame ^ (frame >>> 16)) & (SLOTS - 1);
    for (; pairs[2 * slot] !== 0; slot = (slot + 1) & (SLOTS - 1)) {
      if (pairs[2 * slot] !== frame) continue;
      if (pairs[2 * slot + 1] === request) return 'same_request';
      if (seen !== 'other_request') seen = pairs[2 * slot + 1] === NO_REQUEST ? 'stray' : 'other_request';
    }
    if (adds) {
      pairs[2 * slot] = frame;
      pairs[2 * slot + 1] = request;
      this.size++;
    }
    return seen;
  }

  clear(): void {
    this.#pairs.fill(0);
    this.size = 0;
  }
}

/** At least the last 12,288 different frames on a line, however old, in 256 KiB. Frames and requests are given as hashes. */
export class RecentReplies {
  #newer = new Generation();
  #older = new Generation();

  seen(frame: number, request: number): Seen {
    const lately = this.#newer.find(frame, request, false);
    if (lately === 'same_request') return lately;
    const earlier = this.#older.find(frame, request, false);
    return SEEN.indexOf(earlier) < SEEN.indexOf(lately) ? earlier : lately;
  }

  add(frame: number, request: number): void {
    if (this.#newer.size >= ENTRIES_PER_GENERATION) {
      [this.#newer, this.#older] = [this.#older, this.#newer];
      this.#newer.clear();
    }
    this.#newer.find(frame, request, true);
  }
}
