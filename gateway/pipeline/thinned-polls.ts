// Chooses which polls of one layout are recorded under `record_every`. A regular poll stands for its period. The others are kept
// for what happened around them, under a layout of their own, so that they enter no average.
import { type Layout, periodsOf } from '../../shared/records/layout.ts';
import { isGood, Quality, UNANSWERED } from '../../shared/records/quality.ts';
import type { Values } from '../../shared/records/record.ts';
import { nearestPeriod } from '../poll/periods.ts';

export interface TimedValues extends Values {
  monoMs: number;
}

export type AddReading = (layout: Layout, monoMs: number, values: Values) => void;

interface Held extends TimedValues {
  isRegular: boolean;
  isRecorded: boolean;
}

interface Counter {
  index: number;
  lastGood: Held | null;
  hasJumped: boolean;
}

/** How many polls are kept on each side of an alarm or a command: the most, unless they span more time or hold more values. */
const AROUND = { mostPolls: 30, leastPolls: 2, spanMs: 300_000, values: 8192 };
/** A lost reply at a boundary is made up for by one of the next polls, within this share of the period. */
const RETRIES = { most: 2, share: 0.25 };
const FAILURES_BEFORE_SILENT = 3;

const isUnanswered = (quality: number): boolean => UNANSWERED.includes(quality);

export class ThinnedPolls {
  readonly #extraLayout: Layout;
  readonly #everyMs: number;
  readonly #pollEveryMs: number;
  readonly #pollsAround: number;
  readonly #counters: Counter[];
  /** Oldest first. */
  readonly #recent: Held[] = [];
  readonly #wanted = new Set<Held>();
  #stillToKeep = 0;
  /** When the last regular poll was due. */
  #regularMs: number | null = null;
  /** While the polls at a boundary fail. */
  #retry: { sinceMs: number; count: number } | null = null;
  #failuresInARow = 0;
  #maySaySilent = true;
  #lastRecordedFailed = false;

  constructor(
    private readonly layout: Layout,
    private readonly addReading: AddReading,
  ) {
    const { everyMs, pollEveryMs = everyMs } = periodsOf(layout);
    this.#extraLayout = { ...layout, extra: true };
    this.#everyMs = everyMs;
    this.#pollEveryMs = pollEveryMs;
    const fitting = Math.min(AROUND.mostPolls, AROUND.spanMs / pollEveryMs, AROUND.values / layout.points.length);
    this.#pollsAround = Math.max(AROUND.leastPolls, Math.floor(fitting));
    this.#counters = layout.points.flatMap(({ counter }, index) => (counter ? { index, lastGood: null, hasJumped: false } : []));
  }

  /** Records nothing yet: an alarm on this poll may want earlier ones, which go first. Periods count from `originMs`. */
  take({ monoMs, values, qualities }: TimedValues, dueMs: number, originMs: number, isWanted: boolean): void {
    const isRegular = this.#isRegular(dueMs, monoMs, originMs, qualities?.some(isUnanswered) ?? false);
    const poll = { monoMs, values, qualities, isRegular, isRecorded: false };
    if (this.#recent.push(poll) > this.#pollsAround + 1) this.#recent.shift();
    if (isRegular || isWanted || this.#stillToKeep > 0) this.#want(poll);
    if (this.#stillToKeep > 0) this.#stillToKeep--;
    this.#followSilence(poll);
    for (const counter of this.#counters) this.#followCounter(counter, poll);
  }

  keepLatest(): void {
    this.#want(this.#recent.at(-1));
    this.record();
  }

  keepAround(): void {
    for (const poll of this.#recent) this.#want(poll);
    this.#stillToKeep = this.#pollsAround;
    this.record();
  }

  /** A device's last record is taken for its latest values. So earlier polls are only ever recorded ahead of the newest. */
  record(): void {
    const newest = this.#recent.at(-1);
    if (this.#wanted.size === 0 || !newest || newest.isRecorded) return;
    for (const poll of [...this.#wanted.add(newest)].sort((a, b) => a.monoMs - b.monoMs)) {
      poll.isRecorded = true;
      this.addReading(poll.isRegular ? this.layout : this.#extraLayout, poll.monoMs, poll);
    }
    this.#wanted.clear();
    this.#lastRecordedFailed = newest.qualities?.every(isUnanswered) ?? false;
  }

  #want(poll: Held | null | undefined): void {
    if (poll && !poll.isRecorded) this.#wanted.add(poll);
  }

  #isRegular(dueMs: number, monoMs: number, originMs: number, hasFailed: boolean): boolean {
    const periodOf = (atMs: number): number => nearestPeriod(atMs - originMs, this.#pollEveryMs, this.#everyMs);
    if (this.#regularMs !== null && periodOf(dueMs) <= periodOf(this.#regularMs)) return false;
    const { sinceMs, count } = this.#retry ?? { sinceMs: dueMs, count: 0 };
    const mayRetry = count < RETRIES.most && monoMs + this.#pollEveryMs - sinceMs <= RETRIES.share * this.#everyMs;
    this.#retry = hasFailed && mayRetry ? { sinceMs, count: count + 1 } : null;
    if (this.#retry) return false;
    this.#regularMs = dueMs;
    this.#maySaySilent = true;
    return true;
  }

  /** The cloud tells a device's state by its last record. A bad line must not make it record every other poll, so once a period. */
  #followSilence(poll: Held): void {
    const hasFailed = poll.qualities?.every(isUnanswered) ?? false;
    this.#failuresInARow = hasFailed ? this.#failuresInARow + 1 : 0;
    if (!hasFailed && this.#lastRecordedFailed) this.#want(poll);
    if (this.#failuresInARow < FAILURES_BEFORE_SILENT || this.#lastRecordedFailed || !this.#maySaySilent) return;
    this.#maySaySilent = false;
    this.#want(poll);
  }

  /** Consumption needs the good readings on both sides of a reset, a wrap or a jump. */
  #followCounter(counter: Counter, poll: Held): void {
    const { index, lastGood } = counter;
    const quality = poll.qualities?.[index] ?? Quality.good;
    if (!isGood(quality)) {
      counter.hasJumped ||= quality === Quality.jumped;
      // It may come back only after a power cut, and from zero.
      if (poll.isRegular) this.#want(lastGood);
      return;
    }
    if (lastGood && (counter.hasJumped || (poll.values[index] as number) < (lastGood.values[index] as number))) {
      this.#want(lastGood);
      this.#want(poll);
    }
    counter.lastGood = poll;
    counter.hasJumped = false;
  }
}
