// Decides what time it is from clocks that may each be wrong: this process's, the database's and the gateways'.
// Every clock is held as an offset from this process's monotonic time, which is what shows that one has stepped.
import { LARGE_STEP_MS } from '../../../shared/clock/timeline.ts';

/** How far the cloud trusts its time: not at all, by its own two clocks, or confirmed by a gateway or the operator too. */
export type Assurance = 'none' | 'likely' | 'certain';

/** Clocks further apart than this disagree. */
export const AGREE_WITHIN_MS = 5000;
/** A restart within this time carries the trust over. After a longer stop, the clocks may have been set meanwhile. */
const SHORT_STOP_MS = 120_000;
/** With no gateway to ask, both clocks are trusted once they have agreed for this long. */
export const PROBATION_MS = 900_000;
/** A gateway's time is as far behind as its message was delayed. */
const WITNESS_DELAY_MS = 30_000;
const WITNESS_LASTS_MS = 180_000;

export interface Remembered {
  knownMs: number | null;
  confirmed: boolean;
  earliestMs: number | null;
}

export interface Readings {
  process: number;
  database: number;
}

/** What a gateway's clocks showed, as offsets. `firm` is a time that two clocks had agreed on, carried on by its monotonic clock. */
export interface Witness {
  system: number | null;
  firm: number | null;
  /** How often it is heard, if it has said so. Its word stands until it has missed a turn. */
  everyMs?: number;
}

const isNear = (a: number, b: number, withinMs = AGREE_WITHIN_MS): boolean => Math.abs(a - b) <= withinMs;

export class TimeJudge {
  /** The best knowledge of the time. */
  offsetMs: number;
  assurance: Assurance = 'none';
  /** Gateways whose clocks show that time, and gateways that are sure of another. */
  votes = { agreeing: 0, disagreeing: 0 };
  #readings: Readings;
  #steadySinceMs: number;
  /** False while `offsetMs` is only a guess. */
  #isSettled = false;
  #isConfirmed = false;
  /** What the time would be had the stop taken none. Null for a new cloud. */
  readonly #beforeStop: { offsetMs: number | null; confirmed: boolean };
  #hasOperatorsWord = false;
  #earliestOffsetMs: number | null;
  readonly #witnesses = new Map<string, Witness & { atMs: number }>();

  constructor({ knownMs, confirmed, earliestMs }: Remembered, readings: Readings, monoMs: number) {
    const offsetMs = knownMs === null ? null : knownMs - monoMs;
    // Time does not run backwards, and of two later times the nearer needs the shorter stop.
    const possible = [readings.process, readings.database].filter(
      (shown) => offsetMs !== null && shown >= offsetMs - LARGE_STEP_MS,
    );
    const agree = isNear(readings.process, readings.database);
    this.offsetMs = agree || possible.length === 0 ? readings.process : Math.min(...possible);
    this.#beforeStop = { offsetMs, confirmed };
    this.#earliestOffsetMs = earliestMs === null ? null : earliestMs - monoMs;
    this.#readings = readings;
    this.#steadySinceMs = monoMs;
    this.judge(readings, monoMs);
  }

  get readings(): Readings {
    return this.#readings;
  }

  /** What cannot be undone goes by this, so that no unconfirmed step makes anything old. Null in doubt. */
  get earliestOffsetMs(): number | null {
    return this.assurance === 'none' ? null : this.#earliestOffsetMs;
  }

  /** In doubt, and some clock speaks against the best guess. After a long stop alone, none does. */
  get isContradicted(): boolean {
    const isBehind = this.offsetMs < (this.#beforeStop.offsetMs ?? this.offsetMs) - LARGE_STEP_MS;
    const isGuess = !this.#isSettled && (isBehind || !isNear(this.#readings.process, this.#readings.database));
    return this.assurance === 'none' && (isGuess || this.votes.disagreeing > 0);
  }

  hear(gateway: string, witness: Witness, monoMs: number): void {
    this.#witnesses.set(gateway, { ...witness, atMs: monoMs });
    // A settled fleet is counted at the next check. Counting at every heartbeat would grow with its square.
    if (this.assurance !== 'certain') this.judge(this.#readings, monoMs);
  }

  /** The operator has looked at the cloud's clocks, and says that they are right. */
  confirm(): void {
    this.#adopt(this.#readings.process, true);
    this.#hasOperatorsWord = true;
  }

  judge(readings: Readings, monoMs: number): void {
    const before = this.#readings;
    this.#readings = readings;
    if (!isNear(readings.process, before.process) || !isNear(readings.database, before.database)) {
      // Had this machine been paused, what was heard before would be out by as much as its monotonic clock.
      this.#witnesses.clear();
      this.#steadySinceMs = monoMs;
      this.#hasOperatorsWord = false;
    }
    const agree = isNear(readings.process, readings.database);
    if (!this.#isSettled) this.#carryOn(agree);
    // When both clocks move a little, as NTP makes them, they are followed without asking.
    if (agree && isNear(readings.process, this.offsetMs, LARGE_STEP_MS)) this.offsetMs = readings.process;
    const winner = this.#countVotes(monoMs);
    const isUnopposed = this.#hasOperatorsWord || this.votes.disagreeing === 0;
    if (winner !== null && !this.#hasOperatorsWord) this.#adopt(winner, true);
    else if (agree && isUnopposed && monoMs - this.#steadySinceMs >= PROBATION_MS && !this.#follows(readings.process))
      this.#adopt(readings.process, false);
    const isTrusted = (winner !== null && !this.#hasOperatorsWord) || (agree && isUnopposed && this.#follows(readings.process));
    this.assurance = !isTrusted ? 'none' : this.#isConfirmed ? 'certain' : 'likely';
    if (!isTrusted) return;
    this.#earliestOffsetMs = this.#isConfirmed ? this.offsetMs : Math.min(this.#earliestOffsetMs ?? this.offsetMs, this.offsetMs);
  }

  /** Takes up a clock that shows the time from before the stop. A machine may start with a wrong one, and be set soon after. */
  #carryOn(agree: boolean): void {
    const { offsetMs, confirmed } = this.#beforeStop;
    const fits = (shown: number): boolean =>
      offsetMs === null ? agree : shown >= offsetMs - LARGE_STEP_MS && shown <= offsetMs + SHORT_STOP_MS;
    const shown = [this.#readings.process, this.#readings.database].find(fits);
    if (shown !== undefined) this.#adopt(shown, confirmed);
  }

  #follows(offsetMs: number): boolean {
    return this.#isSettled && isNear(this.offsetMs, offsetMs);
  }

  #adopt(offsetMs: number, isConfirmed: boolean): void {
    this.offsetMs = offsetMs;
    this.#isSettled = true;
    this.#isConfirmed = isConfirmed;
  }

  /** The time that more gateways show than any other, if there is one. Gateways choose among the cloud's clocks, and add none. */
  #countVotes(monoMs: number): number | null {
    const { process, database } = this.#readings;
    const candidates = [this.offsetMs, process, database]
      .filter((offsetMs, index, all) => all.findIndex((other) => isNear(other, offsetMs)) === index)
      .map((offsetMs) => ({ offsetMs, votes: 0 }));
    let opposed = 0;
    for (const [gateway, { system, firm, everyMs = 0, atMs }] of this.#witnesses) {
      if (monoMs - atMs > Math.max(WITNESS_LASTS_MS, 2 * everyMs)) {
        this.#witnesses.delete(gateway);
        continue;
      }
      const shown = firm ?? system;
      const choice = shown === null ? undefined : candidateShowing(candidates, shown);
      if (choice) choice.votes++;
      // Against a confirmed time, a gateway that is behind was itself paused. One that is ahead shows that the cloud was.
      else if (firm !== null && (this.#isConfirmed ? firm - this.offsetMs : Math.abs(firm - this.offsetMs)) > SHORT_STOP_MS)
        opposed++;
    }
    const [first, second] = candidates.toSorted((a, b) => b.votes - a.votes);
    const winner = first && first.votes > Math.max(second?.votes ?? 0, opposed) ? first : null;
    const total = candidates.reduce((sum, { votes }) => sum + votes, opposed);
    const agreeing = (winner ?? candidates[0])?.votes ?? 0;
    this.votes = { agreeing, disagreeing: total - agreeing };
    return winner?.offsetMs ?? null;
  }
}

function candidateShowing<Candidate extends { offsetMs: number }>(candidates: Candidate[], shown: number): Candidate | undefined {
  return candidates
    .filter(({ offsetMs }) => shown >= offsetMs - WITNESS_DELAY_MS && shown <= offsetMs + AGREE_WITHIN_MS)
    .sort((a, b) => Math.abs(a.offsetMs - shown) - Math.abs(b.offsetMs - shown))[0];
}
