// The list of epochs and layouts. It is kept in the store and, to survive the loss of that, in a file beside it.
import { readFileSync } from 'node:fs';
import { type Confirmations, confirmationsOf } from '../../shared/clock/timeline.ts';
import type { Layout } from '../../shared/records/layout.ts';
import type { EpochFacts } from '../../shared/wire/messages.ts';
import { offsetOf, type TrueTime } from '../clock/true-time.ts';
import { cataloguePath, replaceFile } from './files.ts';
import { type Notes, type SealedNote, seal, unseal, withPrefix } from './notes.ts';
import type { Position } from './position.ts';

export interface Epoch extends EpochFacts {
  /** True until a stop, or the next start, has settled `lastSeq`. */
  running: boolean;
  /** The cloud's `through`. */
  acked: number;
  /** The id that it is delivered under. */
  gateway: string;
  /** What was acknowledged under an earlier id of this gateway. Sending that again would store it twice. */
  sentElsewhereThrough: number;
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
const TRUE_TIME_PREFIX = 'time/';
const layoutKey = ({ number }: StoredLayout): string => `layout/${number}`;

export function readCatalogueCopy(dataDir: string): Notes {
  let lines: string[];
  try {
    lines = readFileSync(cataloguePath(dataDir), 'utf8').split('\n');
  } catch {
    return new Map();
  }
  return unseal(
    lines.flatMap((line): SealedNote[] => {
      try {
        return [{ ...JSON.parse(line) }];
      } catch {
        return [];
      }
    }),
  );
}

export class Catalogue {
  /** Oldest first. */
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

  /** `sources` come in order of trust, but an epoch's known end beats a note made while it ran. */
  constructor(sources: Notes[]) {
    const epochs = new Map<number, Epoch>();
    for (const notes of sources) {
      for (const [, epoch] of withPrefix<Epoch>(notes, 'epoch/')) {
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
    ]);
  }

  /** Closes any epoch that a crash left running, and adds a new one numbered above `numberInUse`. */
  beginEpoch({ epochId: id, bootId, gateway }: { epochId: string; bootId: string; gateway: string }, numberInUse: number): Epoch {
    for (const epoch of this.epochs) {
      if (epoch.gateway !== gateway) this.changed(Object.assign(epoch, { gateway, sentElsewhereThrough: epoch.acked }));
      if (epoch.running) this.changed(Object.assign(epoch, { running: false }));
    }
    const number = Math.max(this.epochs.at(-1)?.number ?? 0, numberInUse) + 1;
    const empty = { lastSeq: 0, endKnown: false, running: true, acked: 0, sentElsewhereThrough: 0 };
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

  /** What dates the records of an epoch. */
  confirmationsOf({ bootId, trueOffsetMs }: Pick<Epoch, 'bootId' | 'trueOffsetMs'>): Confirmations {
    return confirmationsOf(this.trueTimes.get(bootId), trueOffsetMs);
  }

  /** A confirmation that changes nothing is saved only now and then, to spare the card. */
  setTrueTime(bootId: string, time: TrueTime): void {
    const before = this.trueTimes.get(bootId);
    const isNews = time.revision !== before?.revision || time.basis !== before.basis;
    if (!isNews && time.confirmedAtMs - before.confirmedAtMs < SAVE_CONFIRMATION_EVERY_MS) return;
    this.trueTimes.set(bootId, time);
    this.unsaved.set(TRUE_TIME_PREFIX + bootId, time);
    this.copyIsStale ||= isNews;
  }

  changed(epoch: Epoch): void {
    this.unsaved.set(epochKey(epoch), epoch);
  }

  /** A device's layouts get rising numbers, even when it goes back to an earlier one: the cloud reads their order from that. */
  numberOf(layout: Layout, epoch: Epoch): number {
    let newest = this.#newestOfDevice.get(layout.device);
    if (newest?.layout === layout) return newest.stored.number;
    const text = JSON.stringify(layout);
    if (newest?.stored.text !== text) {
      const stored = { number: this.#lastLayoutNumber + 1, sinceEpoch: epoch.number, device: layout.device, text };
      newest = { stored };
      this.#remember(stored);
      this.unsaved.set(layoutKey(stored), stored);
      this.copyIsStale = true;
    }
    this.#newestOfDevice.set(layout.device, { stored: newest.stored, layout });
    return newest.stored.number;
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

  writeCopy(dataDir: string): void {
    replaceFile(
      cataloguePath(dataDir),
      [...this.allNotes()].map(([key, value]) => `${JSON.stringify(seal(key, value))}\n`).join(''),
    );
    this.copyIsStale = false;
  }

  #remember(stored: StoredLayout): void {
    this.#layouts.set(stored.number, stored);
    this.#lastLayoutNumber = Math.max(this.#lastLayoutNumber, stored.number);
    if (stored.number > (this.#newestOfDevice.get(stored.device)?.stored.number ?? 0))
      this.#newestOfDevice.set(stored.device, { stored });
  }
}
