import { Quality } from '../../shared/records/quality.ts';
import type { SlowGroup } from '../../shared/site/layouts.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Line } from '../modbus/line.ts';
import type { DeviceReading } from './device-reader.ts';
import { nearestPeriod } from './periods.ts';
import type { Reader } from './reader.ts';

/** A group's latest reading. `isNew` only in the poll that read it. */
export interface SlowReading extends DeviceReading {
  group: SlowGroup;
  isNew: boolean;
}

interface Scheduled {
  reader: Reader;
  /** When the poll that last read it was due. Null to have the next poll read it. */
  readAtMs: number | null;
  failures: number;
  latest: DeviceReading | null;
  isNew: boolean;
}

/** After a lost reply the next polls ask again, but a range that is never answered must not cost each of them a timeout. */
const MAX_RETRIES = 2;
const PASSING_FAULTS: number[] = [Quality.timeout, Quality.bad_reply, Quality.disconnected];

/** Reads a device's slow groups as part of the polls at which they fall due. */
export class SlowPoints {
  readonly #groups: Scheduled[];
  #isAnswering = true;

  /** One reader for each of the device's slow groups. */
  constructor(readers: Reader[]) {
    this.#groups = readers.map((reader) => ({ reader, readAtMs: null, failures: 0, latest: null, isNew: false }));
  }

  /** Reads the groups whose period has turned since they were last read. Periods count from `originMs`. */
  read(line: Line, device: Device, dueMs: number, originMs: number, done: () => void): void {
    const due = this.#groups.filter(({ readAtMs }, index) => {
      const { everyMs } = device.slow[index] as SlowGroup;
      const periodOf = (atMs: number): number => nearestPeriod(atMs - originMs, device.everyMs, everyMs);
      return readAtMs === null || periodOf(dueMs) > periodOf(readAtMs);
    });
    const next = (): void => {
      const scheduled = this.#isAnswering ? due.shift() : undefined;
      if (!scheduled) done();
      else {
        scheduled.reader.read(line, (reading) => {
          const mayPass = reading.qualities?.some((quality) => PASSING_FAULTS.includes(quality)) ?? false;
          scheduled.failures = mayPass ? scheduled.failures + 1 : 0;
          scheduled.readAtMs = mayPass && scheduled.failures <= MAX_RETRIES ? null : dueMs;
          scheduled.latest = reading;
          scheduled.isNew = true;
          this.#isAnswering = reading.answered || scheduled.failures > 1;
          next();
        });
      }
    };
    next();
  }

  /** Ends a poll. A device that was away may have been replaced: its groups have no value until they are read again, on its return. */
  finish(device: Device, { answered }: DeviceReading): SlowReading[] {
    this.#isAnswering = answered;
    return this.#groups.flatMap((scheduled, index) => {
      const { latest, isNew } = scheduled;
      scheduled.isNew = false;
      if (!answered) scheduled.readAtMs = scheduled.latest = null;
      return latest && (answered || isNew) ? [{ ...latest, group: device.slow[index] as SlowGroup, isNew }] : [];
    });
  }
}
