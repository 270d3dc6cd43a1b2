// A power cut restarts the gateway together with its meters, which is just when a meter reports 0.

import type { Point } from '../../shared/profiles/points.ts';
import type { Stamp } from '../../shared/records/record.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Journal } from '../outbox/journal.ts';
import { CounterWatch, type SavedCounter } from './counter-watch.ts';

export type SavedState = Pick<Journal, 'saveState' | 'loadState'>;

export type Now = () => Pick<Stamp, 'monoMs' | 'wallMs'>;
type Pace = [wallMs: number | null, peakRate: number, leastStep: number];

const VALUE_PREFIX = 'counter/';
/** A note of its own, as 0.1.0 expects a bare number in the other. */
const PACE_PREFIX = 'counter-pace/';
/** The clock may not be set yet at the start, so it is believed only this far about how long the daemon was away. */
const AWAY_MS = { least: 60_000, most: 86_400_000 };

/** A point that is read from elsewhere, or in another way, is another counter. */
function keyOf(
  { id, unit }: Device,
  { name, table, address, addresses, wireType, encoding, order, bits, scaleFactor }: Point,
): string {
  return [id, name, unit, table, addresses ?? address, wireType + (encoding ?? ''), order, bits, scaleFactor].join('/');
}

/** Each counter's last trusted value and its pace, kept through reloads and, given a journal, restarts. */
export class CounterMemory {
  readonly #watches = new Map<string, CounterWatch>();

  constructor(
    private readonly journal: SavedState | undefined,
    private readonly now: Now,
  ) {
    const paces = journal?.loadState(PACE_PREFIX) as Map<string, Pace> | undefined;
    for (const [note, value] of journal?.loadState(VALUE_PREFIX) ?? []) {
      const key = note.slice(VALUE_PREFIX.length);
      const [readMs, peakRate, leastStep] = paces?.get(PACE_PREFIX + key) ?? [null, 0, 0];
      const { monoMs, wallMs } = now();
      const atMs = readMs === null ? null : monoMs - Math.min(AWAY_MS.most, Math.max(AWAY_MS.least, wallMs - readMs));
      this.#watch(key, { value: value as number, atMs, peakRate, leastStep });
    }
  }

  /** In the order of the points; null for those that are no counters. */
  watchesOf(device: Device, points = device.points): (CounterWatch | null)[] {
    return points.map((point) => (point.counter ? this.#watch(keyOf(device, point)) : null));
  }

  keepOnly(devices: Device[]): void {
    const wanted = new Set(devices.flatMap((device) => this.watchesOf(device)));
    for (const [key, watch] of this.#watches) {
      if (wanted.has(watch)) continue;
      this.#watches.delete(key);
      for (const prefix of [VALUE_PREFIX, PACE_PREFIX]) this.journal?.saveState(prefix + key, undefined);
    }
  }

  saveAll(): void {
    for (const watch of this.#watches.values()) watch.saveIfRead();
  }

  #watch(key: string, saved?: SavedCounter): CounterWatch {
    const watch = this.#watches.get(key) ?? new CounterWatch(saved, (trusted) => this.#save(key, trusted));
    this.#watches.set(key, watch);
    return watch;
  }

  #save(key: string, { value, atMs, peakRate, leastStep }: SavedCounter): void {
    const { monoMs, wallMs } = this.now();
    const pace: Pace = [atMs === null ? null : Math.round(atMs + wallMs - monoMs), peakRate, leastStep];
    this.journal?.saveState(VALUE_PREFIX + key, value);
    this.journal?.saveState(PACE_PREFIX + key, pace);
  }
}
