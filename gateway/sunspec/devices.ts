// Gives the configuration's SunSpec devices the points that have been found on them, and keeps those across restarts.
import type { Log } from '../../shared/log.ts';
import type { Point } from '../../shared/profiles/points.ts';
import { withLayouts } from '../../shared/site/layouts.ts';
import type { Device, SiteConfig } from '../../shared/site/site.ts';
import { pointsOf } from '../../shared/site/sunspec/model-points.ts';
import type { Journal } from '../outbox/journal.ts';
import type { CreateReader } from '../poll/reader.ts';
import { type UnitMap, variablesOf } from './map.ts';
import { SunSpecReader } from './reader.ts';
import { SunSpecUnit } from './unit.ts';

export const STATE_PREFIX = 'sunspec/';

export interface SunSpecDevice extends Device {
  createReader: CreateReader;
  map: UnitMap | null;
  /** The points that the file gives it. */
  ownNames: Set<string>;
  /** The device as it is now, since reading it may have changed what is known. */
  latest(): SunSpecDevice;
}

export interface SunSpecContext {
  journal: Pick<Journal, 'saveState' | 'loadState' | 'commit'>;
  log: Log;
  /** A device's points have changed, and `expand` gives the new ones. */
  onChange(): void;
}

/** A poll needs a number, even to say that it failed. This one is in no map, so it is never read. */
function placeholder(): Point[] {
  return pointsOf({ id: 103, address: 0, length: 50 }).filter(({ name }) => name === 'P_TOTAL');
}

export function isSunSpecDevice(device: Device): device is SunSpecDevice {
  return 'latest' in device;
}

export class SunSpecDevices {
  readonly #units = new Map<string, SunSpecUnit>();
  readonly #names = new Map<string, string>();

  constructor(private readonly context: SunSpecContext) {
    for (const [key, map] of context.journal.loadState(STATE_PREFIX))
      this.#unitOf(key.slice(STATE_PREFIX.length), map as UnitMap);
  }

  /** What is known of devices that `config` no longer has is dropped. */
  expand<Site extends SiteConfig>(config: Site): Site {
    this.#names.clear();
    for (const { id, name, isSunSpec } of config.devices) if (isSunSpec) this.#names.set(id, name);
    for (const id of this.#units.keys()) {
      if (this.#names.has(id)) continue;
      this.#units.delete(id);
      this.context.journal.saveState(STATE_PREFIX + id, undefined);
    }
    // Expanded twice, a device's found points would pass for its own, and be read unchecked.
    const needsPoints = (device: Device): boolean => device.isSunSpec === true && !isSunSpecDevice(device);
    return { ...config, devices: config.devices.map((device) => (needsPoints(device) ? this.#withPoints(device) : device)) };
  }

  /** After a reload, a device may lead to another unit. */
  doubtAll(): void {
    for (const unit of this.#units.values()) unit.doubt();
  }

  /** A walk that is still under way must not start the buses again. */
  stop(): void {
    this.#units.clear();
  }

  #withPoints(declared: Device): SunSpecDevice {
    const unit = this.#unitOf(declared.id);
    const { map } = unit;
    const ownNames = new Set(declared.points.map(({ name }) => name));
    const found = unit.points();
    const hasMeasurement = found.some(({ everyMs }) => everyMs === null);
    const points = [...(hasMeasurement ? [] : placeholder()), ...found].filter(({ name }) => !ownNames.has(name));
    const device: SunSpecDevice = {
      ...withLayouts({ ...declared, points: [...points, ...declared.points] }),
      map,
      ownNames,
      createReader: (...args) => new SunSpecReader(unit, ownNames, ...args),
      latest: () => (unit.map === map ? device : this.#withPoints(declared)),
    };
    return device;
  }

  #unitOf(id: string, saved: UnitMap | null = null): SunSpecUnit {
    const unit: SunSpecUnit =
      this.#units.get(id) ?? new SunSpecUnit(saved, (map) => this.#units.get(id) === unit && this.#save(id, map));
    this.#units.set(id, unit);
    return unit;
  }

  #save(id: string, map: UnitMap): void {
    const { journal, log, onChange } = this.context;
    const models = map.models.map(({ id, isMissing }) => (isMissing ? `${id} (missing)` : id)).join(', ') || 'none';
    log.info(`Device ${this.#names.get(id)} has ${variablesOf(map).size} SunSpec points, from models ${models}`);
    journal.saveState(STATE_PREFIX + id, map);
    onChange();
    journal.commit();
  }
}
