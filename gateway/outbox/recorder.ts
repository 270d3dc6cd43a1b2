// Holds what has been measured until its commit, and carries on in memory whatever the disk does.
import { messageOf, UsageError } from '../../shared/errors.ts';
import type { Log } from '../../shared/log.ts';
import type { RefusalReason, StoreEvent } from '../../shared/records/events.ts';
import type { Layout } from '../../shared/records/layout.ts';
import type { EventKind, GatewayEvent, Reading, Stamp, Values } from '../../shared/records/record.ts';
import type { OutboxConfig } from '../config/load.ts';
import { type Fill, Gauge } from './gauge.ts';
import type { Journal } from './journal.ts';
import { type Notes, withPrefix } from './notes.ts';
import { NoRoom, Outbox, type OutboxOptions } from './outbox.ts';
import { countRefusal, REFUSALS_KEY, type Refusals, takeRefusals } from './refusals.ts';

export interface RecorderOptions extends Omit<OutboxOptions, 'onDamage'> {
  log: Log;
  stamp(monoMs?: number): Stamp;
  /** Something now waits for a commit, where nothing did. */
  onWaiting(): void;
  onAccepted(): void;
  isLinkUp(): boolean;
}

interface Measured extends Reading {
  meaning: Layout;
}

const STATE_PREFIX = 'state/';
/** A commit comes early rather than let this many values pile up. */
const COMMIT_AT_VALUES = 32_768;
/** What is held while the disk fails. Beyond it polls are refused, and counted. */
const MAX_HELD_VALUES = 131_072;
const MAX_HELD_EVENTS = 4096;
const MAX_RETRY_MS = 8000;
const GAUGE_EVERY_MS = 10_000;
const REPORT_REFUSALS_ONLINE_MS = 10_000;
const REPORT_REFUSALS_OFFLINE_MS = 3_600_000;

export class Recorder implements Journal {
  /** Null while the store cannot be opened. */
  outbox: Outbox | null = null;
  fill: Fill = { used_bytes: 0, free_bytes: 0, hours_left: null, keep_one_in: 1 };
  /** Why readings are being refused, if they are. */
  noRoom: NoRoom | null = null;
  /** Why commits are failing, if they are. */
  failure: string | null = null;
  damage: StoreEvent | null = null;
  refusedPolls = 0;
  /** Since when something has waited without even an attempt to commit it. */
  waitingSinceMs: number | null = null;
  #waiting: (Measured | GatewayEvent)[] = [];
  #waitingValues = 0;
  #waitingEvents = 0;
  readonly #notes: Notes = new Map();
  readonly #refusals: Refusals = {};
  readonly #pollsSeen = new WeakMap<Layout, number>();
  readonly #gauge: Gauge;
  #gaugedAtMs = Number.NEGATIVE_INFINITY;
  #retryMs = 0;
  #retryAtMs = 0;

  /** Throws only for the store of a newer version. */
  constructor(private readonly options: RecorderOptions) {
    this.#gauge = new Gauge(options.monoMs());
    try {
      this.#open();
    } catch (error) {
      if (error instanceof UsageError) throw error;
      this.#fail(error);
    }
  }

  configure(config: OutboxConfig): void {
    this.options.config = config;
    if (this.outbox) this.outbox.config = config;
    this.#gaugedAtMs = Number.NEGATIVE_INFINITY;
  }

  /** Never commits by itself, so that what the rules make of a reading is committed with it. */
  addReading(meaning: Layout, monoMs: number, { values, qualities }: Values): void {
    const stamp = this.options.stamp(monoMs);
    if (this.#waitingValues >= MAX_HELD_VALUES || this.#isThinnedOut(meaning)) {
      this.#refuse(this.#waitingValues >= MAX_HELD_VALUES ? 'write_failed' : 'thinned', stamp);
      return;
    }
    const { wallMs, synced } = stamp;
    this.#waiting.push({ kind: 'reading', monoMs: stamp.monoMs, wallMs, synced, layout: 0, values, qualities, meaning });
    this.#waitingValues += values.length;
    this.#nowWaiting();
  }

  get isBrimming(): boolean {
    return this.#waitingValues >= COMMIT_AT_VALUES;
  }

  record(kind: EventKind, body: object): void {
    const stamp = this.options.stamp();
    if (this.#waitingEvents >= MAX_HELD_EVENTS && !this.commitUnlessFailing()) {
      this.#refuse('write_failed', stamp);
      return;
    }
    this.#waiting.push({ kind, ...stamp, body: JSON.stringify(body) });
    this.#waitingEvents++;
    this.#nowWaiting();
  }

  saveState(key: string, value: unknown): void {
    this.#notes.set(STATE_PREFIX + key, value);
    this.#nowWaiting();
  }

  /** As it was when the daemon started. */
  loadState(prefix: string): Map<string, unknown> {
    return stateIn(this.outbox?.history.notes ?? new Map(), prefix);
  }

  commit(): boolean {
    this.waitingSinceMs = null;
    try {
      const outbox = this.outbox ?? this.#open();
      this.#append(outbox);
      if (this.failure) this.options.log.info('The outbox can be written again');
      this.failure = null;
      this.#retryMs = this.#retryAtMs = 0;
    } catch (error) {
      this.#fail(error);
      return false;
    }
    this.options.onAccepted();
    return true;
  }

  /** The commit of each interval. After a failure it backs off. */
  commitUnlessFailing(): boolean {
    if (this.options.monoMs() >= this.#retryAtMs) return this.commit();
    this.waitingSinceMs = null;
    return false;
  }

  /** Housekeeping, about once a second. */
  tick(): void {
    const nowMs = this.options.monoMs();
    if (this.failure) this.commitUnlessFailing();
    if (!this.outbox) return;
    try {
      if (!this.failure && this.outbox.tidy()) this.#nowWaiting();
      const isLow = this.fill.keep_one_in > 1 || this.noRoom !== null || (this.fill.hours_left ?? 0) < 1;
      if (isLow || nowMs - this.#gaugedAtMs >= GAUGE_EVERY_MS) {
        this.fill = this.#gauge.read(this.outbox, nowMs);
        this.#gaugedAtMs = nowMs;
      }
    } catch (error) {
      if (!this.failure) this.#fail(error);
    }
  }

  close(): void {
    this.#reportRefusals(() => 0);
    if (!this.commit()) this.options.log.error(`${this.#waiting.length} records could not be committed before stopping`);
    try {
      this.outbox?.close();
    } catch (error) {
      this.options.log.warn(`Could not note the end of this run, which the next start will find: ${messageOf(error)}`);
    }
  }

  #open(): Outbox {
    const outbox = new Outbox({ ...this.options, onDamage: (event) => this.#reportDamage(event) });
    this.outbox = outbox;
    // What the last run refused, and had not yet put into the stream.
    this.#reportRefusals(() => 0, (outbox.history.notes.get(REFUSALS_KEY) ?? {}) as Refusals);
    return outbox;
  }

  #append(outbox: Outbox): void {
    const spanMs = this.options.isLinkUp() ? REPORT_REFUSALS_ONLINE_MS : REPORT_REFUSALS_OFFLINE_MS;
    const isGoingOn = (reason: RefusalReason): boolean =>
      reason === 'thinned' ? this.fill.keep_one_in > 1 : this.noRoom !== null;
    if (!this.failure) this.#reportRefusals((reason) => (isGoingOn(reason) ? spanMs : 0));
    for (const record of this.#waiting) {
      if (record.kind === 'reading') record.layout = outbox.catalogue.numberOf(record.meaning, outbox.current);
    }
    try {
      this.#flush(outbox);
    } catch (error) {
      if (!(error instanceof NoRoom) || this.#waitingValues === 0) throw error;
      if (!this.noRoom) this.options.log.error(`Refusing new readings, because ${error.message}. All that was accepted is kept.`);
      this.noRoom = error;
      for (const record of this.#waiting) if (record.kind === 'reading') this.#refuse(error.reason, record);
      this.#waiting = this.#waiting.filter(({ kind }) => kind !== 'reading');
      this.#waitingValues = 0;
      this.#flush(outbox);
    }
  }

  #flush(outbox: Outbox): void {
    // Damage found on the way adds its event to the next commit.
    const records = this.#waiting.slice();
    if (records.length + this.#notes.size + outbox.catalogue.unsaved.size > 0) outbox.append(records, this.#notes);
    if (this.noRoom && this.#waitingValues > 0) {
      this.options.log.info('There is room again: accepting readings');
      this.noRoom = null;
    }
    this.#waiting = this.#waiting.slice(records.length);
    this.#waitingValues = 0;
    this.#waitingEvents = this.#waiting.length;
    if (this.#notes.size > 0) this.#notes.clear();
    if (this.#waiting.length === 0) this.waitingSinceMs = null;
  }

  #isThinnedOut(meaning: Layout): boolean {
    if (this.fill.keep_one_in === 1) return false;
    const seen = this.#pollsSeen.get(meaning) ?? 0;
    this.#pollsSeen.set(meaning, seen + 1);
    return seen % this.fill.keep_one_in !== 0;
  }

  #reportRefusals(ageMs: (reason: RefusalReason) => number, refusals = this.#refusals): void {
    const trueOffsetOf = (boot: string): number | null => this.outbox?.catalogue.trueOffsetOf(boot) ?? null;
    for (const event of takeRefusals(refusals, ageMs, { now: this.options.stamp(), bootId: this.options.bootId, trueOffsetOf })) {
      this.#waiting.push(event);
      this.#notes.set(REFUSALS_KEY, this.#refusals);
    }
  }

  #refuse(reason: RefusalReason, stamp: Stamp): void {
    this.refusedPolls++;
    countRefusal(this.#refusals, reason, stamp, this.options.bootId);
    this.#notes.set(REFUSALS_KEY, this.#refusals);
    this.#nowWaiting();
  }

  #reportDamage(event: StoreEvent): void {
    const kept = event.setAsideAs ? `It is kept as ${event.setAsideAs}, and what can be read of it will be sent. ` : '';
    this.options.log.error(`The outbox is damaged (${event.problem}). ${kept}Measuring goes on in a new one.`);
    this.damage = event;
    this.record('store', event);
  }

  #nowWaiting(): void {
    if (this.waitingSinceMs !== null) return;
    this.waitingSinceMs = this.options.monoMs();
    this.options.onWaiting();
  }

  #fail(error: unknown): void {
    if (!this.failure)
      this.options.log.error(`Cannot write to the outbox: ${messageOf(error)}. Holding records in memory and retrying.`);
    this.failure = messageOf(error);
    this.#retryMs = Math.min(MAX_RETRY_MS, this.#retryMs * 2 || 500);
    this.#retryAtMs = this.options.monoMs() + this.#retryMs;
  }
}

/** What modules saved through the journal, among a store's notes. */
export function stateIn(notes: Notes, prefix: string): Map<string, unknown> {
  return new Map(withPrefix(notes, STATE_PREFIX + prefix).map(([key, value]) => [key.slice(STATE_PREFIX.length), value]));
}
