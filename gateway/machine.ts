// All that the daemon takes from the machine it runs on. The simulation passes in another.
import { closeSync, openSync, readSync } from 'node:fs';
import type { OpenLink } from '../shared/modbus/transport.ts';
import { catchUpWithSleep } from './clock/monotonic.ts';
import { isNtpSynchronized, readBootId } from './clock/system.ts';
import { systemTimers, type Timers } from './clock/timers.ts';
import { openLink } from './modbus/open-link.ts';
import { type DiskSpace, diskSpaceOf } from './outbox/space.ts';
import { type OpenUplink, openUplink } from './uplink/connect.ts';

export interface Machine {
  /** Their time is the monotonic one. */
  timers: Timers;
  wallMs(): number;
  catchUpWithSleep(): void;
  isNtpSynchronized(): Promise<boolean>;
  /** Null where the kernel names no boot. */
  bootId: string | null;
  newEpochId(): string;
  /** For jitter and message ids, from 0 to below 1. */
  random(): number;
  diskSpace(dataDir: string): DiskSpace;
  openLink: OpenLink;
  openUplink: OpenUplink;
}

/** Straight from the kernel: loading node:crypto for eight bytes would cost megabytes of memory. */
function newEpochId(): string {
  const bytes = Buffer.alloc(8);
  const source = openSync('/dev/urandom', 'r');
  readSync(source, bytes);
  closeSync(source);
  return bytes.toString('hex');
}

export function thisMachine(): Machine {
  return {
    timers: systemTimers(),
    wallMs: Date.now,
    catchUpWithSleep,
    isNtpSynchronized,
    bootId: readBootId(),
    newEpochId,
    random: Math.random,
    diskSpace: diskSpaceOf,
    openLink,
    openUplink,
  };
}
