import { execFile } from 'node:child_process';

/** Node cannot write to systemd's datagram socket, so its own tool does. Outside systemd this does nothing. */
export function notifySystemd(...assignments: string[]): void {
  if (!process.env.NOTIFY_SOCKET) return;
  try {
    execFile('systemd-notify', assignments, () => {});
  } catch {
    // Out of memory or processes. The next attempt comes well within the watchdog's limit.
  }
}

/** Feeds the watchdog, if there is one, for as long as `isProgressing` holds. */
export function feedWatchdog(isProgressing: () => boolean): void {
  const limitMs = Number(process.env.WATCHDOG_USEC) / 1000;
  if (limitMs > 0) setInterval(() => isProgressing() && notifySystemd('WATCHDOG=1'), limitMs / 3).unref();
}
