// Keeps rollups and retention up to date in the background, in short steps, on one replica at a time.
import { setTimeout as sleep } from 'node:timers/promises';
import { Counter, Gauge } from 'prom-client';
import { messageOf } from '../../shared/errors.ts';
import type { Database, Sql } from '../db/database.ts';
import type { CloudContext, CloudModule } from '../module.ts';
import { holdBackForDrains } from './hold-back.ts';
import { expireOldHours } from './retention.ts';
import { rollStaleHours } from './roll.ts';
import { noticeCorrection, noticeStored } from './stale.ts';

const LOCK_KEY = 0x726f6c6c;
const IDLE_MS = 5000;
/** A gateway that sends all the time is looked at this often. */
const NOTICE_EVERY_MS = 60_000;

/** One bounded step of each kind. `elsewhere` means that another replica is at it. */
export async function rollupRound(db: Database, noticeEveryMs = 0): Promise<'worked' | 'idle' | 'elsewhere'> {
  const steps = [noticeCorrection, (tx: Sql) => noticeStored(tx, noticeEveryMs), rollStaleHours, expireOldHours];
  let worked = false;
  for (const step of steps) {
    const found = await db.transaction(async (tx) => {
      // The planner cannot tell that a step has few groups and many values, and would sort them all.
      const [lock] = await tx.query<{ held: boolean }>(
        `select pg_try_advisory_xact_lock($1) as held, set_config('work_mem', '32MB', true)`,
        [LOCK_KEY],
      );
      return lock?.held ? step(tx) : null;
    });
    if (found === null) return 'elsewhere';
    worked ||= found;
  }
  return worked ? 'worked' : 'idle';
}

export function startRollups({ db, log, metrics }: CloudContext): CloudModule {
  const registers = [metrics];
  const failures = new Counter({
    name: 'holdfast_rollup_failures_total',
    help: 'Rounds of rollups and retention that failed',
    registers,
  });
  const lastRound = new Gauge({
    name: 'holdfast_rollup_last_round_seconds',
    help: 'When a round last ended well, in Unix time',
    registers,
  });
  const stopping = new AbortController();
  const rest = (ms: number): Promise<void> => sleep(ms, undefined, { signal: stopping.signal }).catch(() => {});
  const holdBack = holdBackForDrains(() => performance.now(), rest);

  async function run(): Promise<void> {
    for (let restMs = IDLE_MS; ; ) {
      await rest(restMs);
      await holdBack.wait();
      if (stopping.signal.aborted) return;
      const startedMs = performance.now();
      try {
        restMs = (await rollupRound(db, NOTICE_EVERY_MS)) === 'worked' ? (performance.now() - startedMs) / 4 : IDLE_MS;
        lastRound.setToCurrentTime();
      } catch (error) {
        failures.inc();
        log.warn(`Rollups will be tried again: ${messageOf(error)}`);
        restMs = IDLE_MS;
      }
    }
  }

  const running = run();
  return {
    onStored({ fresh }) {
      for (const { records } of fresh) holdBack.noteStored(records, Date.now());
    },
    async stop() {
      stopping.abort();
      await running;
    },
  };
}
