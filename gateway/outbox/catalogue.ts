// The list of epochs and layouts. It is kept in the store and, to survive the loss of that, in a file beside it.
import { type Confirmations, confirmationsOf } from '../../shared/clock/timeline.ts';
import { countOf, gaps, includes, intersection, type RangeSet, union } from '../../shared/ranges.ts';
import type { Layout } from '../../shared/records/layout.ts';
import type { EpochFacts } from '../../shared/wire/messages.ts';
import { offsetOf, type TrueTime } from '../clock/true-time.ts';
import { cataloguePath } from './files.ts';
import { readNoteFile, saveNotes } from './note-file.ts';
import { type Notes, withPrefix } from './notes.ts';
import type { Position } from './position.ts';
import { NONE_RETIRED, numbersOf, RETIRED_KEY, type Retired, readRetired, writeRetired } from './retired.ts';

export interface Epoch extends EpochFacts {
  /** True until a stop, or the next start, has settled `lastSeq`. */
  running: boolean;
  /** The cloud's `through`. */
  acked: number;
  /** The id that it is delivered under. */
  gateway: string;
  /** What was acknowledged under an earlier id of this gateway. A 0.1.0 cloud would store that twice. */
  sentElsewhereThrough: number;
  /** The numbers of the layouts that its readings name. 0.1.0 kept none. */
  layouts?: RangeSet;
}

interface StoredLayout {
  number: number;
  /** The first epoch that could use it. Should a number ever be given twice, older blocks never take the new meaning. */
  sinceEpoch: number;
  device: string;
  text: string;
}

const epochKey = ({ number }: Epoch): string => `epoch/${number}`;
const SAVE_CONFIRMATION_EVERY_MS = 3_600_000;
/** This many epochs always stay, and the others leave as many at a time, to spare the card. */
const KEPT_EPOCHS = 16;
const TRUE_TIME_PREFIX = 'time/';
const layoutKey = ({ number }: StoredLayout): string => `layout/${number}`;

export function readCatalogueCopy(dataDir: string): Notes {
  return readNoteFile(cataloguePath(dataDir));
}

export class Catalogue {
  /** Oldest first, without those that are retired. */
  readonly epochs: Epoch[];
  /** Notes to go with the next commit. */
  readonly unsaved: Notes = new Map();
  /** Whether the copy lacks something that matters after a loss of the store. */
  copyIsStale = true;
  /** By boot id. */
  readonly trueTimes = new Map<string, TrueTime>();
  readonly #layouts = new Map<number, StoredLayout>();
  readonly #newestOfDevice = new Map<string, { stored: StoredLayout; layout?: Layout }>();
  #lastLayoutNumber = 0;
  #retired: Retired;

  /** `sources` come in order of trust, but an epoch's known end beats a note made while it ran. */
  constructor(sources: Notes[]) {
    const epochs = new Map<number, Epoch>();
    this.#retired = (sources.find((notes) => notes.has(RETIRED_KEY))?.get(RETIRED_KEY) as Retired | undefined) ?? NONE_RETIRED;
    for (const notes of sources) {
      for (const [, epoch] of withPrefix<Epoch>(notes, 'epoch/')) {
        if (notes !== sources[0] && includes(this.#retired.numbers, epoch.number)) continue;
        const known = epochs.get(epoch.number);
        if (!known || (known.running && known.id === epoch.id && !epoch.running)) epochs.set(epoch.number, epoch);
      }
      for (const [key, time] of withPrefix<TrueTime>(notes, TRUE_TIME_PREFIX)) {
        const bootId = key.slice(TRUE_TIME_PREFIX.length);
        if (time.revision > (this.trueTimes.get(bootId)?.revision ?? -1)) this.trueTimes.set(bootId, time);
      }
      for (const [, layout] of withPrefix<StoredLayout>(notes, 'layout/'))
        if (!this.#layouts.has(layout.number)) this.#remember(layout);
    }
    this.epochs = [...epochs.values()].sort((a, b) => a.number - b.number);
    for (const [key, value] of this.allNotes()) if (sources[0]?.get(key) !== value) this.unsaved.set(key, value);
  }

  allNotes(): Notes {
    return new Map<string, unknown>([
      ...this.epochs.map((epoch) => [epochKey(epoch), epoch] as const),
      ...[...this.trueTimes].map(([bootId, time]) => [TRUE_TIME_PREFIX + bootId, time] as const),
      ...[...this.#layouts.values()].map((layout) => [layoutKey(layout), layout] as const),
      ...(this.#retired === NONE_RETIRED ? [] : [[RETIRED_KEY, this.#retired] as const]),
    ]);
  }

  /** Closes any epoch that a crash left running, and adds a new one numbered above `numberInUse`. */
  beginEpoch({ epochId: id, bootId, gateway }: { epochId: string; bootId: string; gateway: string }, numberInUse: number): Epoch {
    for (const epoch of this.epochs) {
      if (epoch.gateway !== gateway) this.changed(Object.assign(epoch, { gateway, sentElsewhereThrough: epoch.acked }));
      if (epoch.running) this.changed(Object.assign(epoch, { running: false }));
    }
    const number = Math.max(this.epochs.at(-1)?.number ?? 0, this.#retired.numbers.at(-1)?.[1] ?? 0, numberInUse) + 1;
    const empty = { lastSeq: 0, endKnown: false, running: true, acked: 0, sentElsewhereThrough: 0, layouts: [] };
    const epoch = { id, number, bootId, trueOffsetMs: null, gateway, ...empty };
    this.epochs.push(epoch);
    this.changed(epoch);
    return epoch;
  }

  trueOffsetOf(bootId: string): number | null {
    return (
      offsetOf(this.trueTimes.get(bootId) ?? null) ??
      this.epochs.findLast((epoch) => epoch.bootId === bootId)?.trueOffsetMs ??
      null
    );
  }

  /** After an upgrade with no reboot, the single offset that 0.1.0 saved is where the boot's timeline starts. */
  trueTimeOf(bootId: string, monoMs: number): TrueTime | null {
    const offsetMs = this.trueTimes.has(bootId)
      ? null
      : this.epochs.findLast((epoch) => epoch.bootId === bootId && epoch.trueOffsetMs !== null)?.trueOffsetMs;
    if (offsetMs)
      this.setTrueTime(bootId, { revision: monoMs, basis: 'cloud', confirmedAtMs: monoMs, confirmations: [[monoMs, offsetMs]] });
    return this.trueTimes.get(bootId) ?? null;
  }

  /** When two clocks last agreed in a boot other than this one, or 0. */
  lastAgreedMs(bootId: string): number {
    const time = this.epochs
      .map((epoch) => (epoch.bootId === bootId ? undefined : this.trueTimes.get(epoch.bootId)))
      .findLast((time) => time?.basis === 'agreed');
    return time ? time.confirmedAtMs + (offsetOf(time) ?? 0) : 0;
  }

  /** What dates the records of an epoch. */
  confirmationsOf({ bootId, trueOffsetMs }: Pick<Epoch, 'bootId' | 'trueOffsetMs'>): Confirmations {
    return confirmationsOf(this.trueTimes.get(bootId), trueOffsetMs);
  }

  /** A confirmation that changes nothing is saved only now and then, to spare the card. */
  setTrueTime(bootId: string, time: TrueTime): void {
    const before = this.trueTimes.get(bootId);
    const hasChanged = time.revision !== before?.revision || time.basis !== before.basis;
    if (!hasChanged && time.confirmedAtMs - before.confirmedAtMs < SAVE_CONFIRMATION_EVERY_MS) return;
    this.trueTimes.set(bootId, time);
    this.unsaved.set(TRUE_TIME_PREFIX + bootId, time);
    this.copyIsStale ||= hasChanged;
  }

  changed(epoch: Epoch): void {
    this.unsaved.set(epochKey(epoch), epoch);
  }

  /** A device's layouts get rising numbers, even when it goes back to an earlier one: the cloud reads their order from that. */
  numberOf(layout: Layout, epoch: Epoch): number {
    // Slow and extra layouts take turns with the device's own, so each has its own succession.
    const regular = layout.slowEveryMs ? `${layout.device} ${layout.slowEveryMs}` : layout.device;
    const device = layout.extra ? `${regular} extra` : regular;
    let newest = this.#newestOfDevice.get(device);
    if (newest?.layout === layout) return this.#noteUse(newest.stored.number, epoch);
    const text = JSON.stringify(layout);
    if (newest?.stored.text !== text) {
      const stored = { number: this.#lastLayoutNumber + 1, sinceEpoch: epoch.number, device, text };
      newest = { stored };
      this.#remember(stored);
      this.unsaved.set(layoutKey(stored), stored);
      this.copyIsStale = true;
    }
    this.#newestOfDevice.set(device, { stored: newest.stored, layout });
    return this.#noteUse(newest.stored.number, epoch);
  }

  layoutText(number: number, epoch: Epoch): string | undefined {
    const stored = this.#layouts.get(number);
    return stored && stored.sinceEpoch <= epoch.number ? stored.text : undefined;
  }

  /** Everything up to here is acknowledged. */
  acknowledgedThrough(): Position {
    const epoch = this.epochs.find(({ acked, lastSeq }) => acked < lastSeq) ?? this.epochs.at(-1);
    return epoch ? [epoch.number, epoch.acked] : [0, 0];
  }

  pending(): number {
    return this.epochs.reduce((sum, { lastSeq, acked }) => sum + lastSeq - acked, 0);
  }

  epochNumbered(number: number): Epoch | undefined {
    const guess = this.epochs.at(number - (this.epochs.at(-1)?.number ?? 0) - 1);
    return guess?.number === number ? guess : this.epochs.findLast((epoch) => epoch.number === number);
  }

  /** The start numbers of all epochs, the retired ones too. */
  numbers(): RangeSet {
    return union(this.#retired.numbers, numbersOf(this.epochs));
  }

  /** How many records were accepted after this position. For retired epochs it is an estimate. */
  recordsAfter([number, seq]: Position): number {
    const { numbers, held } = this.#retired;
    const retired = countOf(intersection(numbers, [[number, (this.epochs[0]?.number ?? 0) - 1]]));
    return this.epochs.reduce(
      (sum, epoch) => sum + (epoch.number < number ? 0 : epoch.lastSeq - (epoch.number === number ? seq : 0)),
      held.records * Math.min(1, retired / Math.max(1, held.epochs)),
    );
  }

  /** Retires the oldest epochs if enough are acknowledged whole. Those below `heldFrom` have no blocks left. */
  retire(dataDir: string, heldFrom: number): void {
    const { epochs } = this;
    if (epochs.length < 2 * KEPT_EPOCHS) return;
    const limit = epochs.length - KEPT_EPOCHS;
    const finished = epochs.findIndex(({ acked, lastSeq }, index) => acked < lastSeq || index >= limit);
    if (finished < KEPT_EPOCHS) return;
    // The newest with an ack stays: the next hello names it, to say how much the cloud should know.
    const newestAcked = epochs.findLastIndex(({ acked, running }) => acked > 0 && !running);
    const leaving = epochs.slice(0, newestAcked < 0 ? finished : Math.min(finished, newestAcked));
    if (leaving.length < KEPT_EPOCHS) return;
    const { numbers, held } = this.#retired;
    const fresh = leaving.filter(({ number }) => !includes(numbers, number));
    const withBlocks = fresh.filter(({ number }) => number >= heldFrom);
    const withTimes = fresh.map((epoch) => ({ ...epoch, time: this.trueTimes.get(epoch.bootId) }));
    this.#setRetired({
      numbers: fresh.length > 0 ? writeRetired(dataDir, numbers, withTimes, heldFrom) : numbers,
      held: {
        epochs: held.epochs + withBlocks.length,
        records: withBlocks.reduce((sum, { lastSeq }) => sum + lastSeq, held.records),
        layouts: union(
          held.layouts,
          fresh.flatMap((epoch) => (epoch.number < heldFrom ? [] : this.#layoutsOf(epoch))),
        ),
      },
    });
    for (const epoch of epochs.splice(0, leaving.length)) this.unsaved.set(epochKey(epoch), undefined);
    const boots = new Set(epochs.map(({ bootId }) => bootId));
    for (const bootId of this.trueTimes.keys()) {
      if (boots.has(bootId)) continue;
      this.trueTimes.delete(bootId);
      this.unsaved.set(TRUE_TIME_PREFIX + bootId, undefined);
    }
  }

  /** Brings back those of these epochs that are retired, as acknowledged. Any that the file has lost are forgotten. */
  recall(dataDir: string, numbers: RangeSet): void {
    const retired = intersection(this.#retired.numbers, numbers);
    if (retired.length === 0) return;
    const present = numbersOf(this.epochs);
    const absent = retired.flatMap((range) => gaps(present, range));
    if (absent.length === 0) return;
    const found = readRetired(dataDir, absent);
    const gateway = this.epochs.at(-1)?.gateway ?? '';
    for (const { time, ...facts } of found) {
      this.epochs.push({ ...facts, gateway, running: false, acked: facts.lastSeq, sentElsewhereThrough: 0 });
      if (time && time.revision > (this.trueTimes.get(facts.bootId)?.revision ?? -1)) this.trueTimes.set(facts.bootId, time);
    }
    this.epochs.sort((a, b) => a.number - b.number);
    if (found.length === countOf(absent)) return;
    const others = this.#retired.numbers.flatMap((range) => gaps(absent, range));
    this.#retired = { ...this.#retired, numbers: union(others, numbersOf(found)) };
  }

  /** Forgets the layouts that no epoch from `heldFrom` on names. The newest stays, so that no number is given twice. */
  pruneLayouts(heldFrom: number): void {
    const { numbers, held } = this.#retired;
    if (held.epochs > 0 && (numbers.at(-1)?.[1] ?? 0) < heldFrom) this.#setRetired({ numbers, held: NONE_RETIRED.held });
    const needed = union(
      this.#retired.held.layouts,
      this.epochs.flatMap((epoch) => (epoch.number < heldFrom ? [] : this.#layoutsOf(epoch))),
    );
    for (const stored of this.#layouts.values()) {
      if (stored.number === this.#lastLayoutNumber || includes(needed, stored.number)) continue;
      this.#layouts.delete(stored.number);
      if (this.#newestOfDevice.get(stored.device)?.stored === stored) this.#newestOfDevice.delete(stored.device);
      this.unsaved.set(layoutKey(stored), undefined);
      this.copyIsStale = true;
    }
  }

  writeCopy(dataDir: string): void {
    saveNotes(cataloguePath(dataDir), this.allNotes());
    this.copyIsStale = false;
  }

  #setRetired(retired: Retired): void {
    this.#retired = retired;
    this.unsaved.set(RETIRED_KEY, retired);
    this.copyIsStale = true;
  }

  /** A note that did not see its epoch's end may not have seen all of its layouts either. */
  #layoutsOf({ layouts, endKnown, running, number }: Epoch): RangeSet {
    return layouts && (endKnown || running)
      ? layouts
      : numbersOf([...this.#layouts.values()].filter(({ sinceEpoch }) => sinceEpoch <= number));
  }

  #noteUse(number: number, epoch: Epoch): number {
    if (epoch.layouts && !includes(epoch.layouts, number)) {
      epoch.layouts = union(epoch.layouts, [[number, number]]);
      this.changed(epoch);
    }
    return number;
  }

  #remember(stored: StoredLayout): void {
    this.#layouts.set(stored.number, stored);
    this.#lastLayoutNumber = Math.max(this.#lastLayoutNumber, stored.number);
    if (stored.number > (this.#newestOfDevice.get(stored.device)?.stored.number ?? 0))
      this.#newestOfDevice.set(stored.device, { stored });
  }
}
