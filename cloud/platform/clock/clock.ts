// The one source of time in the cloud. Nothing that is stored or decided goes by Date.now() or by SQL's now().
import type { Log } from '../../../shared/log.ts';
import type { Sql } from '../db/database.ts';
import { AGREE_WITHIN_MS, type Assurance, type Remembered, TimeJudge } from './judge.ts';
import { type ClockStatus, statusOf } from './status.ts';

export interface Clock {
  /** The best knowledge of the time. It can be wrong while `assurance` is 'none', and steps when that ends. */
  nowMs(): number;
  now(): Date;
  readonly assurance: Assurance;
  /** Some clock speaks against it, so nothing that lasts may be dated by it. */
  readonly isContradicted: boolean;
  /** It is certainly this late. Whatever deletes by age goes by this, and deletes nothing while it is null. */
  earliestMs(): number | null;
  /** What a gateway's system clock showed a moment ago, and the time that it was sure of. It speaks again within `everyMs`. */
  hear(gateway: string, systemMs: number | null, firmMs: number | null, everyMs?: number): void;
}

export interface ClockSources {
  monoMs(): number;
  processMs(): number;
  /** Turns what the database's clock shows into what the simulation wants it to show. */
  databaseMs(shownMs: number): number;
}

export const SYSTEM_CLOCKS: ClockSources = {
  monoMs: () => performance.now(),
  processMs: () => Date.now(),
  databaseMs: (shownMs) => shownMs,
};

interface Stored extends Remembered {
  operatorConfirmations: number;
}

/** The answer to a slower query says too little about when it was given. */
const MAX_QUERY_MS = AGREE_WITHIN_MS;

async function readStored(sql: Sql, sources: ClockSources): Promise<Stored & { database: number; tookMs: number }> {
  const askedAtMs = sources.monoMs();
  const [row] = await sql.query<Stored & { shownMs: number }>(
    `select holdfast.to_ms(clock_timestamp()) as "shownMs", holdfast.to_ms(known_time) as "knownMs", confirmed,
       holdfast.to_ms(earliest_time) as "earliestMs", operator_confirmations as "operatorConfirmations"
     from holdfast.clock`,
  );
  const { shownMs, ...stored } = row as Stored & { shownMs: number };
  const monoMs = sources.monoMs();
  // A wait for a connection comes before the query, so the end of the wait is the better guess.
  return { ...stored, database: sources.databaseMs(shownMs) - monoMs, tookMs: monoMs - askedAtMs };
}

export class CloudClock implements Clock {
  #operatorConfirmations: number;
  #loggedProblem: string | null = null;

  private constructor(
    private readonly sql: Sql,
    private readonly log: Log,
    private readonly sources: ClockSources,
    private readonly judge: TimeJudge,
    operatorConfirmations: number,
  ) {
    this.#operatorConfirmations = operatorConfirmations;
  }

  /** Writes nothing. A process that runs for long calls `check` every few seconds. */
  static async read(sql: Sql, log: Log, sources = SYSTEM_CLOCKS): Promise<CloudClock> {
    const stored = await readStored(sql, sources);
    const monoMs = sources.monoMs();
    const judge = new TimeJudge(stored, { process: sources.processMs() - monoMs, database: stored.database }, monoMs);
    return new CloudClock(sql, log, sources, judge, stored.operatorConfirmations);
  }

  nowMs(): number {
    return Math.round(this.sources.monoMs() + this.#current().offsetMs);
  }

  now(): Date {
    return new Date(this.nowMs());
  }

  get assurance(): Assurance {
    return this.#current().assurance;
  }

  get isContradicted(): boolean {
    return this.#current().isContradicted;
  }

  earliestMs(): number | null {
    const { earliestOffsetMs } = this.#current();
    return earliestOffsetMs === null ? null : Math.round(this.sources.monoMs() + earliestOffsetMs);
  }

  status(): ClockStatus {
    return statusOf(this.#current(), this.sources.monoMs());
  }

  hear(gateway: string, systemMs: number | null, firmMs: number | null, everyMs?: number): void {
    const monoMs = this.sources.monoMs();
    const offsetOf = (shownMs: number | null): number | null => (shownMs === null ? null : shownMs - monoMs);
    this.#current().hear(gateway, { system: offsetOf(systemMs), firm: offsetOf(firmMs), everyMs }, monoMs);
  }

  /** Reads the database's clock, tells the operator of a change, and leaves the verdict for the next start and the CLI. */
  async check(): Promise<void> {
    const { judge, sources } = this;
    const { database, tookMs, operatorConfirmations } = await readStored(this.sql, sources);
    const readings = { ...this.#current().readings, ...(tookMs <= MAX_QUERY_MS && { database }) };
    judge.judge({ ...readings, process: sources.processMs() - sources.monoMs() }, sources.monoMs());
    if (operatorConfirmations > this.#operatorConfirmations) {
      judge.confirm();
      judge.judge(judge.readings, sources.monoMs());
    }
    this.#operatorConfirmations = operatorConfirmations;
    const status = this.status();
    this.#logChange(status.problem);
    const earliestMs = this.earliestMs();
    await this.sql.query(
      `update holdfast.clock set status = $1::text::jsonb, known_time = coalesce($2, known_time), confirmed = coalesce($3, confirmed),
         earliest_time = coalesce($4, earliest_time)`,
      [
        JSON.stringify(status),
        ...(earliestMs === null ? [null, null, null] : [this.now(), status.confirmed, new Date(earliestMs)]),
      ],
    );
  }

  /** A step of this process's clock is seen at once, before any gateway is given the time. */
  #current(): TimeJudge {
    const { judge, sources } = this;
    const monoMs = sources.monoMs();
    const process = sources.processMs() - monoMs;
    if (Math.abs(process - judge.readings.process) > AGREE_WITHIN_MS) judge.judge({ ...judge.readings, process }, monoMs);
    return judge;
  }

  #logChange(problem: string | null): void {
    if (problem === this.#loggedProblem) return;
    if (problem) this.log.warn(problem);
    else this.log.info('The clocks agree');
    this.#loggedProblem = problem;
  }
}
