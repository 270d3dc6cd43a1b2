import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import type { Clock } from './clock.ts';

const BOOT_ID_PATH = '/proc/sys/kernel/random/boot_id';
const FIRST_WAIT_MS = 15_000;
const LONGEST_WAIT_MS = 3_600_000;

export function readBootId(): string | null {
  return existsSync(BOOT_ID_PATH) ? readFileSync(BOOT_ID_PATH, 'utf8').trim() : null;
}

/** The kernel's own verdict, whichever NTP client runs. False too where there is no systemd to ask. */
export function isNtpSynchronized(): Promise<boolean> {
  if (!existsSync('/run/systemd/system')) return Promise.resolve(false);
  return new Promise((resolve) => {
    execFile('timedatectl', ['show', '--property=NTPSynchronized', '--value'], { timeout: 10_000 }, (_, stdout) =>
      resolve(stdout.trim() === 'yes'),
    );
  });
}

/** Returns a function to call about once a second. It asks after each step and then ever more seldom, as asking makes systemd log. */
export function ntpWatch(clock: Clock, askNtp: () => Promise<boolean>): () => void {
  let askedAtMs = Number.NEGATIVE_INFINITY;
  let askedAtStep = -1;
  let waitMs = FIRST_WAIT_MS;
  return () => {
    const { monoMs } = clock.stamp();
    const synced = clock.status().state === 'synced';
    if (clock.steps === askedAtStep && monoMs - askedAtMs < (synced ? LONGEST_WAIT_MS : waitMs)) return;
    waitMs = clock.steps === askedAtStep ? Math.min(LONGEST_WAIT_MS, 2 * waitMs) : FIRST_WAIT_MS;
    const step = clock.steps;
    askedAtMs = monoMs;
    askedAtStep = step;
    askNtp().then(
      (isSynchronized) => {
        clock.stamp();
        if (isSynchronized && clock.steps === step) clock.confirmedByNtp();
      },
      () => {},
    );
  };
}
