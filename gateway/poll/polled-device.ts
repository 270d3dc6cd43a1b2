import type { Log } from '../../shared/log.ts';
import { hasValue, isGood, Quality, qualityName } from '../../shared/records/quality.ts';
import type { Values } from '../../shared/records/record.ts';
import type { Device } from '../../shared/site/site.ts';
import type { DeviceReading } from './device-reader.ts';
import type { Reader } from './reader.ts';
import type { DeviceStatus } from './site.ts';
import type { SlowPoints, SlowReading } from './slow-points.ts';
import { describeFaults, type ValueFault } from './value-faults.ts';

const FAILURES_BEFORE_SILENT = 2;
const MAX_BACKOFF_MS = 30_000;
/** A silent unit waits up to this many times as long as asking it took. With no neighbour to protect, it waits less. */
const MAX_BACKOFF_FACTOR = { shared: 16, alone: 2 };

/** To get back on the grid, the time between two polls may be this much of a period. */
const INTERVAL = { least: 0.5, most: 1.05 };
/** A poll that was on no boundary of the clock must not cost a slow device its next one. */
const LEAST_AFTER_UNALIGNED_MS = 10_000;

/** All schedules count from `originMs`, so that equal periods fall due together. */
export interface Grid {
  originMs: number;
  /** Whether the origin is that of the true time, and not just the daemon's start. */
  isAligned: boolean;
}

/** Unlike a point that a device does not have, this is something to repair. */
function hasSensorFault({ qualities }: Values): boolean {
  return qualities?.includes(Quality.sensor_fault) ?? false;
}

function faultsOf(points: { name: string }[], { qualities }: Values): ValueFault[] {
  return points.flatMap(({ name }, index): ValueFault[] => {
    const quality = qualities?.[index] ?? Quality.good;
    return isGood(quality) ? [] : [[name, qualityName(quality)]];
  });
}

/** One device's schedule and health. */
export class PolledDevice {
  /** When it was last given the bus. Of two devices that are due together, the one that has waited longer goes first. */
  askedMs = Number.NEGATIVE_INFINITY;
  retryAtMs = 0;
  skipped = 0;
  state: DeviceStatus['state'] = 'starting';
  #lastDueMs: number | null = null;
  #wasOnBoundary = false;
  #unansweredPolls = 0;
  #polls = 0;
  #failedPolls = 0;
  #lastGoodMs: number | null = null;
  /** Or the reading whose values were at fault, which is put into words only when someone asks. */
  #lastError: string | Values | null = null;
  #lastErrorSlow: SlowReading[] | undefined;

  constructor(
    public device: Device,
    readonly reader: Reader,
    readonly slow: SlowPoints | null,
    public dueMs: number,
  ) {}

  /** Whether its last poll went unanswered. */
  get suspect(): boolean {
    return this.#unansweredPolls > 0;
  }

  /** Takes the latest slot that has come, skipping older ones, and returns its time. */
  takeSlot(nowMs: number, grid: Grid): number {
    const { everyMs } = this.device;
    const slotMs = grid.originMs + Math.floor((nowMs - grid.originMs) / everyMs) * everyMs;
    const dueMs = Math.max(slotMs, this.dueMs);
    this.skipped += Math.round((dueMs - this.dueMs) / everyMs);
    this.#lastDueMs = dueMs;
    this.#wasOnBoundary = grid.isAligned && (dueMs - slotMs) / everyMs < INTERVAL.most - 1;
    this.dueMs = dueMs === slotMs ? slotMs + everyMs : this.#backOnGrid(dueMs, nowMs, grid);
    this.#polls++;
    return dueMs;
  }

  /** A poll that is already due stays so. */
  reschedule(nowMs: number, grid: Grid): void {
    if (this.#lastDueMs !== null && this.dueMs > nowMs) this.dueMs = this.#backOnGrid(this.#lastDueMs, nowMs, grid);
  }

  /** The next slot that is not too close to the last poll. If waiting for it would leave a gap, one poll comes halfway. */
  #backOnGrid(lastMs: number, nowMs: number, { originMs }: Grid): number {
    const { everyMs } = this.device;
    const leastMs = Math.min(INTERVAL.least * everyMs, this.#wasOnBoundary ? everyMs : LEAST_AFTER_UNALIGNED_MS);
    const slotMs = originMs + Math.ceil((Math.max(nowMs, lastMs + leastMs) - originMs) / everyMs) * everyMs;
    return slotMs - lastMs <= INTERVAL.most * everyMs ? slotMs : Math.ceil(Math.max(nowMs, (lastMs + slotMs) / 2));
  }

  noteBackedOff(): void {
    this.#failedPolls++;
  }

  /** `linkIsDown`: the unit could not be asked at all, which says nothing about the unit and cost no bus time. */
  noteReading(reading: DeviceReading, slow: SlowReading[] | undefined, linkIsDown: boolean, log: Log): void {
    const { qualities, answered, error } = reading;
    const gotValues = qualities === null || qualities.some(hasValue);
    const gotGoodValues = qualities === null || qualities.some(isGood);
    if (gotGoodValues) this.#lastGoodMs = reading.monoMs;
    if (!gotValues) this.#failedPolls++;
    const isFaulty = !gotGoodValues || hasSensorFault(reading) || slow?.some(hasSensorFault);
    if (error !== null || isFaulty) {
      this.#lastError = error ?? reading;
      this.#lastErrorSlow = slow;
    }
    this.#unansweredPolls = answered || linkIsDown ? 0 : this.#unansweredPolls + 1;
    const before = this.state;
    if (this.#unansweredPolls >= FAILURES_BEFORE_SILENT) this.state = 'silent';
    else if (error !== null) this.state = gotValues ? 'partial' : 'failing';
    else this.state = !isFaulty ? 'ok' : gotGoodValues ? 'partial' : 'no_value';
    if (this.state === before || linkIsDown) return;
    const { name, unit } = this.device;
    if (this.state === 'silent') log.warn(`Device ${name} (unit ${unit}) is silent and will be asked less often: ${error}`);
    else if (this.state !== 'ok') log.warn(`Device ${name} (unit ${unit}): ${this.#describeLastError()}`);
    else if (before !== 'starting') log.info(`Device ${name} ${before === 'no_value' ? 'has good values' : 'answers'} again`);
  }

  #describeLastError(): string | null {
    const error = this.#lastError;
    if (error === null || typeof error === 'string') return error;
    const slow = (this.#lastErrorSlow ?? []).filter(hasSensorFault).flatMap((reading) => faultsOf(reading.group.points, reading));
    return `answers, but has ${describeFaults([...faultsOf(this.device.layout.points, error), ...slow])}`;
  }

  backOff(nowMs: number, hasNeighbours: boolean): void {
    const doubled = 2 ** Math.min(8, this.#unansweredPolls - FAILURES_BEFORE_SILENT);
    const factor = Math.min(doubled, hasNeighbours ? MAX_BACKOFF_FACTOR.shared : MAX_BACKOFF_FACTOR.alone);
    this.retryAtMs = nowMs + Math.min(MAX_BACKOFF_MS, factor * (nowMs - this.askedMs));
  }

  status(nowMs: number): DeviceStatus {
    const { name, id, bus } = this.device;
    return {
      ...{ name, id, bus, state: this.state },
      polls: this.#polls,
      failed_polls: this.#failedPolls,
      skipped_polls: this.skipped,
      last_good_age_ms: this.#lastGoodMs === null ? null : Math.round(nowMs - this.#lastGoodMs),
      last_error: this.#describeLastError(),
    };
  }
}
