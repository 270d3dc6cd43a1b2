// Keeps rollups and retention up to date in the background, in short steps, on one replica at a time.

import { Counter, Gauge } from 'prom-client';
import { type Log, silentLog } from '../../../shared/log.ts';
import type { Clock } from '../../platform/clock/clock.ts';
import type { Database } from '../../platform/db/database.ts';
import type { CloudContext } from '../../platform/feature.ts';
import type { IngestHooks } from '../../platform/hooks.ts';
import { ALL_OR_NOTHING, type Items, itemsNamed } from '../../platform/workers/isolation.ts';
import { startPeriodicWorker } from '../../platform/workers/periodic.ts';
import { releaseQuietEpochs } from '../follower.ts';
import { expireOldHours } from '../retention/expire.ts';
import { whyHeldBack } from '../retention/retention.ts';
import { holdBackForDrains } from './hold-back.ts';
import { rollLargeHours, rollSmallHours } from './roll.ts';
import { findStaleHours } from './stale.ts';
import type { Step } from './step.ts';

const LOCK_KEY = 0x726f6c6c;
const IDLE_MS = 5000;
/** A gateway that sends all the time is looked at this often. */
const REST_MS = 60_000;

/** `elsewhere` means that another replica is at it. */
type Outcome = 'worked' | 'idle' | 'elsewhere';

export interface UpdateOptions {
  items?: Items;
  log?: Log;
  /** How long an epoch is left alone once it has been caught up with. */
  restMs?: number;
}

async function takeStep(db: Database, step: Step, items: Items, log: Log): Promise<Outcome> {
  let outcome: Outcome = 'idle';
  await items.run(await step.find(db, items.setAside()), async (ids) => {
    const report = await db.transaction(async (tx) => {
      // The planner cannot tell that a step has few groups and many values, and would sort them all.
      const [lock] = await tx.query<{ held: boolean }>(
        `select pg_try_advisory_xact_lock($1) as held, set_config('work_mem', '32MB', true)`,
        [LOCK_KEY],
      );
      outcome = lock?.held ? 'worked' : 'elsewhere';
      return lock?.held && step.run(tx, ids);
    });
    if (typeof report === 'string') log.info(report);
  });
  return outcome;
}

/** One bounded step of each kind. */
export async function updateHistory(db: Database, clock: Clock, options: UpdateOptions = {}): Promise<Outcome> {
  const { items = ALL_OR_NOTHING, log = silentLog, restMs = 0 } = options;
  const now = clock.now();
  let worked = false;
  for (const step of [findStaleHours(now, restMs), rollSmallHours(now), rollLargeHours(), expireOldHours(clock)]) {
    const outcome = await takeStep(db, step, itemsNamed(step.name, items), log);
    if (outcome === 'elsewhere') return outcome;
    worked ||= outcome === 'worked';
  }
  await releaseQuietEpochs(db, now);
  return worked ? 'worked' : 'idle';
}

export function startRollups({ db, log, metrics, clock, workers }: CloudContext): IngestHooks {
  const registers = [metrics];
  const failures = new Counter({
    name: 'holdfast_rollup_failures_total',
    help: 'Runs of rollups and retention that failed',
    registers,
  });
  const lastRun = new Gauge({
    name: 'holdfast_rollup_last_round_seconds',
    help: 'When a run of rollups and retention last ended well, in Unix time',
    registers,
  });
  const paused = new Gauge({
    name: 'holdfast_retention_paused',
    help: '1 while retention is on, and is held back by doubt about the time',
    registers,
  });
  const holdBack = holdBackForDrains(() => performance.now());

  const updates = startPeriodicWorker('update history', workers, async (items) => {
    const waitMs = holdBack.waitMs();
    if (waitMs > 0) return waitMs;
    const startedMs = performance.now();
    try {
      const outcome = await updateHistory(db, clock, { items, log, restMs: REST_MS });
      lastRun.set(clock.nowMs() / 1000);
      return outcome === 'worked' ? (performance.now() - startedMs) / 4 : IDLE_MS;
    } catch (error) {
      failures.inc();
      throw error;
    }
  });

  let lastReason: string | null = null;
  const pauseWatch = startPeriodicWorker('see whether retention is held back', workers, async () => {
    const reason = await whyHeldBack(db, clock);
    if (reason && reason !== lastReason) log.warn(reason);
    if (!reason && lastReason) log.info('Retention is no longer held back');
    lastReason = reason;
    paused.set(reason ? 1 : 0);
    return IDLE_MS;
  });

  updates.wake();
  pauseWatch.wake();
  return {
    onStored({ fresh }) {
      for (const { records } of fresh) holdBack.noteStored(records, clock.nowMs());
    },
  };
}
