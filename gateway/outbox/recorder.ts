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
import { RefusalCounts } from './refusal-counts.ts';
import { type Tally, tallyOf } from './refusals.ts';

export interface RecorderOptions extends Omit<OutboxOptions, 'onDamage'> {
  log: Log;
  stamp(monoMs?: number): Stamp;
  /** Something now waits for a commit, where nothing did. */
  onWaiting(): void;
  onAccepted(): void;
  onEventRefused?(): void;
  isLinkUp(): boolean;
}

interface Measured extends Reading {
  definition: Layout;
}

const STATE_PREFIX = 'state/';
/** A commit comes early rather than let this many values pile up. */
const COMMIT_AT_VALUES = 32_768;
/** What is held while the disk fails. Beyond it polls are refused, and counted. */
const MAX_HELD_VALUES = 131_072;
const MAX_HELD_EVENTS = 4096;
const MAX_RETRY_MS = 8000;
const TRY_ALL_EVERY_MS = 1000;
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
  readonly #refusals: RefusalCounts;
  /** At a start and a stop, no count waits for its interval. */
  #reportsAllRefusals = true;
  #saveRefusalsAtMs = 0;
  #triedAllAtMs = 0;
  /** Set while even the reserve has no room for the events that wait. */
  #noRoomForEvents: NoRoom | null = null;
  readonly #pollsSeen = new WeakMap<Layout, number>();
  readonly #gauge: Gauge;
  #gaugedAtMs = Number.NEGATIVE_INFINITY;
  #retryMs = 0;
  #retryAtMs = 0;

  /** Throws only for the store of a newer version. */
  constructor(private readonly options: RecorderOptions) {
    this.#gauge = new Gauge(options.monoMs());
    this.#refusals = new RefusalCounts(options.dataDir, {
      bootId: options.bootId,
      stamp: () => options.stamp(),
      trueOffsetOf: (bootId) => this.outbox?.catalogue.trueOffsetOf(bootId) ?? null,
    });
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
  addReading(definition: Layout, monoMs: number, { values, qualities }: Values): void {
    const stamp = this.options.stamp(monoMs);
    if (this.#waitingValues >= MAX_HELD_VALUES || this.#isThinnedOut(definition)) {
      this.#refuse(this.#waitingValues >= MAX_HELD_VALUES ? 'write_failed' : 'thinned', stamp);
      return;
    }
    const { wallMs, synced } = stamp;
    this.#waiting.push({ kind: 'reading', monoMs: stamp.monoMs, wallMs, synced, layout: 0, values, qualities, definition });
    this.#waitingValues += values.length;
    this.#nowWaiting();
  }

  get isCommitDue(): boolean {
    return this.#waitingValues >= COMMIT_AT_VALUES;
  }

  record(kind: EventKind, body: object): void {
    const stamp = this.options.stamp();
    if (this.#waitingEvents >= MAX_HELD_EVENTS && !this.commitUnlessFailing()) {
      this.#refuse('events_refused', stamp);
      this.options.onEventRefused?.();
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
      this.#saveRefusals();
      return false;
    }
    this.options.onAccepted();
    return true;
  }

  /** The commit of each interval. After a failure it backs off. */
  commitUnlessFailing(): boolean {
    if (this.options.monoMs() >= this.#retryAtMs) return this.commit();
    this.waitingSinceMs = null;
    if (this.options.monoMs() >= this.#saveRefusalsAtMs) this.#saveRefusals();
    return false;
  }

  /** Housekeeping, about once a second. */
  tick(): void {
    const nowMs = this.options.monoMs();
    if (this.failure) this.commitUnlessFailing();
    if (!this.outbox) return;
    try {
      if (!this.failure && this.outbox.deleteExpired()) this.#nowWaiting();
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
    this.#reportsAllRefusals = true;
    if (!this.commit()) {
      const listed = this.#saveRefusals() ? 'They will be listed as lost' : 'Not even their count could be saved';
      this.options.log.error(`${this.#waiting.length} records could not be committed before stopping. ${listed}`);
    }
    try {
      this.outbox?.close();
    } catch (error) {
      this.options.log.warn(`Could not note the end of this run, which the next start will find: ${messageOf(error)}`);
    }
  }

  #open(): Outbox {
    const outbox = new Outbox({ ...this.options, onDamage: (event) => this.#reportDamage(event) });
    this.outbox = outbox;
    this.#refusals.load(outbox.history.notes, this.#held(0));
    return outbox;
  }

  #append(outbox: Outbox): void {
    const nowMs = this.options.monoMs();
    for (const record of this.#waiting) {
      if (record.kind === 'reading') record.layout = outbox.catalogue.numberOf(record.definition, outbox.current);
    }
    try {
      // A flapping rule commits at each transition, and encoding all that has piled up each time would stall the buses.
      if (this.#noRoomForEvents && nowMs - this.#triedAllAtMs < TRY_ALL_EVERY_MS) throw this.#noRoomForEvents;
      this.#triedAllAtMs = nowMs;
      this.#flush(outbox, this.#waiting.length);
    } catch (error) {
      if (!(error instanceof NoRoom)) throw error;
      this.#refuseReadings(error);
      this.#flushEvents(outbox);
    }
  }

  #refuseReadings(noRoom: NoRoom): void {
    if (this.#waitingValues === 0) return;
    if (!this.noRoom) this.options.log.error(`Refusing new readings, because ${noRoom.message}. All that was accepted is kept.`);
    this.noRoom = noRoom;
    for (const record of this.#waiting) if (record.kind === 'reading') this.#refuse(noRoom.reason, record);
    this.#waiting = this.#waiting.filter(({ kind }) => kind !== 'reading');
    this.#waitingValues = 0;
  }

  /** Events that piled up may need more than the whole store, so they go in growing portions for as long as those fit. */
  #flushEvents(outbox: Outbox): void {
    let portion = this.#noRoomForEvents ? 1 : this.#waiting.length;
    this.#noRoomForEvents = null;
    try {
      for (; portion < this.#waiting.length; portion *= 2) this.#flush(outbox, portion);
      this.#flush(outbox, this.#waiting.length);
    } catch (error) {
      if (error instanceof NoRoom) this.#noRoomForEvents = error;
      throw error;
    }
  }

  /** Commits the first `count` records. State goes with the last, so it never tells of an event that was not saved. */
  #flush(outbox: Outbox, count: number): void {
    // Damage found on the way adds its event to the next commit.
    const records = this.#waiting.slice(0, count);
    const isAll = count === this.#waiting.length;
    this.#refusals.commitWith(
      (tally) => this.#isDue(tally),
      this.#held(count),
      (events, counts) => {
        const notes = isAll ? new Map([...this.#notes, ...counts]) : counts;
        if (count + events.length + notes.size + outbox.catalogue.unsaved.size > 0) outbox.append([...records, ...events], notes);
      },
    );
    this.#reportsAllRefusals = false;
    this.#noRoomForEvents = null;
    if (this.noRoom && this.#waitingValues > 0) {
      this.options.log.info('There is room again: accepting readings');
      this.noRoom = null;
    }
    this.#waiting = this.#waiting.slice(count);
    this.#waitingValues = 0;
    this.#waitingEvents = this.#waiting.length;
    if (isAll && this.#notes.size > 0) this.#notes.clear();
    if (this.#waiting.length === 0) this.waitingSinceMs = null;
  }

  #isThinnedOut(layout: Layout): boolean {
    if (this.fill.keep_one_in === 1) return false;
    const seen = this.#pollsSeen.get(layout) ?? 0;
    this.#pollsSeen.set(layout, seen + 1);
    return seen % this.fill.keep_one_in !== 0;
  }

  /** A count goes into the stream when its cause has ended, and at intervals until then. */
  #isDue({ reason, first, bootId }: Tally): boolean {
    const isGoingOn = reason === 'thinned' ? this.fill.keep_one_in > 1 : this.noRoom !== null;
    if (!isGoingOn || this.#reportsAllRefusals || bootId !== this.options.bootId) return true;
    const everyMs = this.options.isLinkUp() ? REPORT_REFUSALS_ONLINE_MS : REPORT_REFUSALS_OFFLINE_MS;
    return this.options.monoMs() - first.monoMs >= everyMs;
  }

  /** What a crash would lose of the waiting records, from index `from` on. */
  #held(from: number): Tally[] {
    const tallies = new Map<RefusalReason, { count: number; first: Stamp; last: Stamp }>();
    for (const record of this.#waiting.slice(from)) {
      const reason = record.kind === 'reading' ? (this.#noRoomForEvents?.reason ?? 'write_failed') : 'events_refused';
      const tally = tallies.get(reason) ?? { count: 0, first: record, last: record };
      tally.count++;
      tally.last = record;
      tallies.set(reason, tally);
    }
    return [...tallies].map(([reason, { count, first, last }]) => tallyOf(reason, count, first, last, this.options.bootId));
  }

  #saveRefusals(): boolean {
    // A store that replaced a damaged one must get its inherited notes first, and only a commit brings those.
    const store = this.#noRoomForEvents && !this.damage ? (this.outbox?.history.store ?? null) : null;
    const isSaved = this.#refusals.save(this.#held(0), store);
    this.#saveRefusalsAtMs = isSaved ? this.options.monoMs() + this.options.config.commitEveryMs : this.#retryAtMs;
    return isSaved;
  }

  #refuse(reason: RefusalReason, stamp: Stamp): void {
    if (reason !== 'events_refused') this.refusedPolls++;
    this.#refusals.add(tallyOf(reason, 1, stamp, stamp, this.options.bootId));
    this.#nowWaiting();
  }

  #reportDamage(event: StoreEvent): void {
    const kept = event.setAsideAs ? `It is kept as ${event.setAsideAs}, and what can be read of it will be sent. ` : '';
    this.options.log.error(`The outbox is damaged (${event.problem}). ${kept}Measuring goes on in a new one.`);
    this.damage = event;
    this.#refusals.markUnsaved();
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
