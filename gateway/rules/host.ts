import type { Log } from '../../shared/log.ts';
import type { Stamp } from '../../shared/records/record.ts';
import type { Ratios } from '../../shared/records/values.ts';
import type { Timers } from '../clock/timers.ts';
import type { Device } from '../config/site.ts';
import type { Journal } from '../outbox/journal.ts';
import type { Site } from '../poll/site.ts';

/** What rules and commands need from the daemon. */
export interface RuleHost {
  log: Log;
  journal: Journal;
  site: Pick<Site, 'write'>;
  /** The kernel's boot id. Monotonic times are comparable only within one boot. */
  bootId: string;
  timers: Timers;
  /** True time where it is known, and else the system clock's. */
  now(): Stamp;
  /** The latest that the cloud's clock can be showing now, or null before the cloud has been heard in this run. */
  latestCloudTimeMs(): number | null;
  /** The ratios in force now: the cloud's if it has set any, else the file's. */
  ratiosOf(device: Device): Ratios;
}
