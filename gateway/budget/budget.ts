// Counts the month's bytes across restarts, and tells the uplink what `data_budget` allows.

import { budgetWarningOf } from '../../shared/budget/warning.ts';
import type { Log } from '../../shared/log.ts';
import type { Sending } from '../../shared/site/sending.ts';
import { formatDataSize } from '../../shared/text/units.ts';
import { MAX_IDLE_MS } from '../../shared/wire/cadence.ts';
import { type DataUse, RESERVE_SHARE } from '../../shared/wire/data-use.ts';
import type { Clock } from '../clock/clock.ts';
import type { Config } from '../config/load.ts';
import type { Fill } from '../outbox/gauge.ts';
import type { Journal } from '../outbox/journal.ts';
import type { Allowance } from '../uplink/allowance.ts';
import type { OpenUplink } from '../uplink/connect.ts';
import { nextEvenShare } from './even-share.ts';
import { metered, type Purpose } from './meter.ts';
import { type Plan, planOf, roomBytesOf } from './plan.ts';
import { Spacing } from './spacing.ts';
import { type SavedUsage, USAGE_KEY, Usage } from './usage.ts';

export interface BudgetParts {
  journal: Pick<Journal, 'saveState' | 'loadState'> & { fill: Fill };
  clock: Pick<Clock, 'trueNow' | 'trueOffsetMs'>;
  log: Log;
  monoMs(): number;
  config(): Pick<Config, 'outbox'> & { cloud: Sending | null };
}

type Saved = SavedUsage & { spacingMs: number; budgetBytes?: number; evenShareBytes?: number | null };
type State = NonNullable<DataUse['budget']>['state'];

const HOUR_MS = 3_600_000;
/** The count is saved when this share of the run's bytes is unsaved, or after this long. So a crash loses little, however often it comes. */
const UNSAVED_SHARE = 0.02;
const SAVE_EVERY_MS = 600_000;
/** Above the share at which `thin` begins. */
const NEARLY_FULL_SHARE = 1 / 3;
/** While sending is spaced, changes of health are reported no more often than this. */
const HEALTH_EVERY_MS = 60_000;
/** Connections may take this share of the bytes, and half a day's worth at once. */
const CONNECTING_SHARE = 0.25;
const CONNECTING_BURST_MS = 12 * HOUR_MS;
const MAX_RECONNECT_WAIT_MS = 6 * HOUR_MS;
/** What packets add to a transfer's bytes. */
const TRANSFER_OVERHEAD = 1.08;
/** A frame's worth. */
const OVERRUN_BYTES = 16_384;
/** Readings stop at a credit of 0, so only keep-alives and health can have taken it this low. */
const OVERDRAWN_CREDIT = -0.05;
/** The handshakes, the hello and the layouts. They would weigh far too much in the pace of a first hour. */
const START_BYTES = 8000;
const START_MS = 60_000;
/** Longer than any keep-alive. */
const OUTAGE_AFTER_MS = 1_260_000;

export class Budget implements Allowance {
  readonly #usage: Usage;
  readonly #spacing: Spacing;
  /** Null without a budget. It is made anew at each tick, and `#spentSincePlan` keeps it true in between. */
  #plan: Plan | null = null;
  /** Without transfers, which have asked for their room. */
  #spentSincePlan = 0;
  #evenShareBytes: number | null;
  #tickedAtMs: number;
  #activeAtMs = Number.NEGATIVE_INFINITY;
  #run = { startedAtMs: 0, bytes: 0, unsavedBytes: 0, savedAtMs: 0 };
  /** When the connections so far will have been paid for, out of their share. */
  #connectionsPaidAtMs = 0;
  #keepAlive = { everyMs: 0, sinceMs: Number.NEGATIVE_INFINITY };
  #heldAtMs = Number.NEGATIVE_INFINITY;
  #overranAtMs = Number.NEGATIVE_INFINITY;
  #loggedState: State = 'within';
  #budgetBytes: number | undefined;

  constructor(private readonly parts: BudgetParts) {
    const saved = parts.journal.loadState(USAGE_KEY).get(USAGE_KEY) as Saved | undefined;
    this.#tickedAtMs = this.#run.startedAtMs = this.#run.savedAtMs = parts.monoMs();
    this.#usage = new Usage(saved, parts.clock.trueNow().wallMs);
    this.#spacing = new Spacing(saved?.spacingMs ?? 0, this.#tickedAtMs);
    this.#budgetBytes = saved?.budgetBytes;
    this.#evenShareBytes = saved?.evenShareBytes ?? null;
    this.tick();
  }

  meter(open: OpenUplink): OpenUplink {
    return metered(open, (bytes, purpose) => this.spend(bytes, purpose), this.parts.monoMs);
  }

  spend(bytes: number, purpose: Purpose): void {
    const nowMs = this.parts.monoMs();
    const isStart = this.#run.bytes < START_BYTES && nowMs - this.#run.startedAtMs < START_MS;
    const isUsual = (purpose === 'usual' || purpose === 'connecting') && !isStart;
    if (purpose !== 'attempt') this.#activeAtMs = nowMs;
    this.#usage.add(bytes, isUsual);
    if (isUsual) this.#spacing.spent(bytes);
    if (purpose !== 'transfer') this.#spentSincePlan += bytes;
    this.#run.bytes += bytes;
    this.#run.unsavedBytes += bytes;
    if ((purpose !== 'connecting' && purpose !== 'attempt') || !this.#plan) return;
    const paidAtMs =
      Math.max(this.#connectionsPaidAtMs, nowMs) + bytes / (CONNECTING_SHARE * this.#plan.bytesPerMs || Number.MIN_VALUE);
    this.#connectionsPaidAtMs = Math.min(paidAtMs, nowMs + CONNECTING_BURST_MS + MAX_RECONNECT_WAIT_MS);
  }

  /** About once a second. */
  tick(): void {
    const { clock, monoMs, config } = this.parts;
    const nowMs = monoMs();
    const { trueOffsetMs } = clock;
    const plannedAtMs = this.#usage.nowMs;
    this.#usage.pass(nowMs - this.#tickedAtMs, trueOffsetMs === null ? null : Math.floor(nowMs) + trueOffsetMs);
    // An outage says nothing of what the site costs.
    if (nowMs - this.#activeAtMs < OUTAGE_AFTER_MS) this.#usage.measure(nowMs - this.#tickedAtMs);
    else this.#spacing.beginTrial(nowMs);
    this.#tickedAtMs = nowMs;
    const { budget = null, sendEveryMs = null } = config().cloud ?? {};
    this.#plan = budget && planOf(this.#usage, budget);
    this.#evenShareBytes =
      this.#plan && nextEvenShare(this.#evenShareBytes, this.#plan, this.#usage.nowMs - plannedAtMs, this.#spentSincePlan);
    this.#spentSincePlan = 0;
    if (budget && this.#plan) this.#review(this.#plan, budget.bytes, sendEveryMs ?? 0, nowMs);
    const { bytes, unsavedBytes, savedAtMs } = this.#run;
    if (unsavedBytes > 0 && (unsavedBytes >= UNSAVED_SHARE * bytes || nowMs - savedAtMs >= SAVE_EVERY_MS)) this.save();
  }

  /** With the next commit. */
  save(): void {
    if (this.#run.unsavedBytes === 0) return;
    this.parts.journal.saveState(USAGE_KEY, {
      ...this.#usage.saved,
      spacingMs: this.#spacing.everyMs,
      budgetBytes: this.#budgetBytes,
      evenShareBytes: this.#evenShareBytes && this.#evenShareBytes - this.#spentSincePlan,
    });
    Object.assign(this.#run, { unsavedBytes: 0, savedAtMs: this.parts.monoMs() });
  }

  status(): DataUse {
    const budget = this.parts.config().cloud?.budget;
    const use = this.#usage.report(budget?.renewsOn ?? 1);
    if (!budget || !this.#plan) return use;
    const state = this.#stateOf(this.#plan, budget.bytes);
    // The pace remembers the days before the spacing, which keeps the rest of the month within the budget.
    const isKeptWithin = state === 'spacing' || state === 'holding' || state === 'spent';
    const most = Math.round(use.used_bytes + Math.max(this.#plan.leftBytes, this.#plan.idleBytes));
    const forecast_bytes = isKeptWithin ? Math.min(use.forecast_bytes ?? most, most) : use.forecast_bytes;
    return { ...use, forecast_bytes, budget: { bytes: budget.bytes, state, send_every_ms: this.#spacing.everyMs } };
  }

  sendEveryMs(): number {
    return this.#plan && !this.isOutboxNearlyFull() ? this.#spacing.everyMs : 0;
  }

  roomBytes(): number {
    if (!this.#plan) return Number.POSITIVE_INFINITY;
    const bytes = Math.floor((roomBytesOf(this.#plan, this.#evenShareBytes) - this.#spentSincePlan) / TRANSFER_OVERHEAD);
    if (bytes > 0) return bytes;
    if (this.isOutboxNearlyFull()) {
      this.#overranAtMs = this.parts.monoMs();
      return OVERRUN_BYTES;
    }
    this.#heldAtMs = this.parts.monoMs();
    this.#spacing.held();
    return 0;
  }

  keepAliveMs(): number {
    if (!this.#plan) return 0;
    if (this.#keepAlive.everyMs > MAX_IDLE_MS) return this.#keepAlive.everyMs;
    if (!this.#isLimiting()) return 0;
    return this.#plan.credit < OVERDRAWN_CREDIT ? MAX_IDLE_MS : HEALTH_EVERY_MS;
  }

  reconnectAfterMs(): number {
    return this.#plan ? Math.max(0, this.#connectionsPaidAtMs - CONNECTING_BURST_MS - this.parts.monoMs()) : 0;
  }

  isOutboxNearlyFull(): boolean {
    const { free_bytes, used_bytes } = this.parts.journal.fill;
    return free_bytes < NEARLY_FULL_SHARE * Math.min(this.parts.config().outbox.maxBytes, free_bytes + used_bytes);
  }

  refusalOf(bytes: number): string | null {
    if (!this.#plan) return null;
    // The other half is for the readings.
    const spare = Math.max(0, this.#plan.leftBytes - this.#plan.idleBytes) / 2;
    if (bytes * TRANSFER_OVERHEAD <= spare) return null;
    const needed = formatDataSize(bytes * TRANSFER_OVERHEAD);
    return `it needs ${needed}, and data_budget can spare ${formatDataSize(spare)} until ${this.status().renews_on}`;
  }

  #review(plan: Plan, budgetBytes: number, ownMs: number, nowMs: number): void {
    // What was learnt under another budget no longer holds.
    if (this.#budgetBytes !== budgetBytes) {
      this.#budgetBytes = budgetBytes;
      this.#spacing.everyMs = 0;
      this.#spacing.beginTrial(nowMs);
      this.#connectionsPaidAtMs = 0;
      this.#heldAtMs = this.#overranAtMs = this.#keepAlive.sinceMs = Number.NEGATIVE_INFINITY;
    }
    this.#spacing.review(plan, budgetBytes, ownMs, nowMs);
    if (plan.keepAliveMs !== this.#keepAlive.everyMs && nowMs - this.#keepAlive.sinceMs >= HOUR_MS)
      this.#keepAlive = { everyMs: plan.keepAliveMs, sinceMs: nowMs };
    const state = this.#stateOf(plan, budgetBytes);
    if (state === this.#loggedState) return;
    this.#loggedState = state;
    const warning = budgetWarningOf(this.status());
    if (warning) this.parts.log.warn(warning);
  }

  #isLimiting(): boolean {
    return this.#spacing.everyMs > 0 || this.#isRecent(this.#heldAtMs);
  }

  /** Whether this happened at the last sending or the one before. */
  #isRecent(atMs: number): boolean {
    const everyMs = Math.max(this.#spacing.everyMs, this.parts.config().cloud?.sendEveryMs ?? 0);
    return this.parts.monoMs() - atMs < 2 * everyMs + HEALTH_EVERY_MS;
  }

  #stateOf(plan: Plan, budgetBytes: number): State {
    const { leftBytes, leftMs } = plan;
    const roomBytes = roomBytesOf(plan, this.#evenShareBytes);
    if (this.parts.monoMs() - this.#overranAtMs < 24 * HOUR_MS && roomBytes < OVERRUN_BYTES) return 'overrun';
    if (leftBytes <= 0) return 'spent';
    if (this.#isRecent(this.#heldAtMs)) return 'holding';
    if (this.#spacing.everyMs > 0) return 'spacing';
    // Once raised, the warning stays until the forecast is clearly lower.
    const margin = this.#loggedState === 'at_risk' ? RESERVE_SHARE * budgetBytes : 0;
    return (this.#usage.bytesPerMs ?? 0) * leftMs > Math.max(leftBytes - margin, leftBytes / 2) ? 'at_risk' : 'within';
  }
}
