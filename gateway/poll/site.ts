import type { Values } from '../../shared/records/record.ts';
import type { Target } from '../../shared/site/lookup.ts';
import type { Device, SiteConfig } from '../../shared/site/site.ts';
import type { Line, Tracer } from '../modbus/line.ts';
import type { SlowReading } from './slow-points.ts';

export interface Poll extends Values {
  device: Device;
  /** When the values were read, by `monotonicMs`. */
  monoMs: number;
  /** When the poll was scheduled, by `monotonicMs`. */
  dueMs: number;
  /** The latest readings of the device's slow groups, for as long as it answers. */
  slow?: SlowReading[];
}

export interface WritePolicy {
  /** No attempt begins after this `monotonicMs`. */
  deadlineMs: number;
  /** Further attempts after the first. A command that is not idempotent gets none. */
  maxRetry: number;
}

export interface WriteResult {
  /** `failed`: the register certainly does not hold the value. `unknown`: the write may or may not have happened. */
  outcome: 'done' | 'failed' | 'unknown';
  /** With `unknown`: the unit took the write and was still working on it. */
  accepted?: true;
  /** Whether reading the register back confirmed the value. */
  verified: boolean;
  attempts: number;
  detail: string;
}

export interface DeviceStatus {
  name: string;
  id: string;
  bus: string;
  /** `no_value`: it answers, but no value is good. */
  state: 'starting' | 'ok' | 'partial' | 'no_value' | 'failing' | 'silent';
  polls: number;
  failed_polls: number;
  skipped_polls: number;
  last_good_age_ms: number | null;
  last_error: string | null;
}

/** Above this load, one timeout is enough to make polls late. */
export const TIGHT_LOAD = 0.85;

export interface BusStatus {
  name: string;
  open: boolean;
  /** The share of recent time spent on requests, 0 to 1. */
  load: number;
  /** Whether polls were skipped recently because the bus could not keep up. */
  overloaded: boolean;
  /** How long ago that was last so. A bus that is barely too slow skips a poll only now and then. */
  overloaded_age_ms: number | null;
  requests: number;
  timeouts: number;
  /** Those of them that came in the first seconds of a connection which then answered. */
  deaf_timeouts: number;
  bad_replies: number;
  noise_bytes: number;
  last_error: string | null;
}

/** All the buses of a gateway, and the polling on them. */
export interface Site {
  /** Starts polling, or changes it. Buses and devices that did not change carry on undisturbed. */
  apply(config: SiteConfig): void;
  /** Moves polls onto the clock's boundaries. `originMs` is the start of 1970 by `monotonicMs`. */
  alignTo(originMs: number): void;
  /** Where all periods count from: what `alignTo` was given, or until then the first poll. */
  originMs(): number;
  /**
   * Runs one of the device's declared commands, ahead of any waiting poll. Never rejects.
   * Once it is `superseded` by a later write, its first attempt is still made, but no other.
   */
  write(target: Target, policy: WritePolicy, superseded?: AbortSignal): Promise<WriteResult>;
  /** Lends a bus to `job` between two polls, which wait until it ends. Rejects when there is no such bus. */
  borrow<T>(bus: string, job: (line: Line) => Promise<T>): Promise<T>;
  /** When the next poll on a bus is due, by `monotonicMs`. */
  nextPollMs(bus: string): number;
  /** Shows `tracer` all bytes on a bus, until the returned function is called. */
  trace(bus: string, tracer: Tracer): () => void;
  status(): { buses: BusStatus[]; devices: DeviceStatus[] };
  /** False when a bus is stuck past all its timeouts. A dead meter or an unplugged port still counts as progress. */
  isProgressing(): boolean;
  stop(): Promise<void>;
}
