import { uptime } from 'node:os';

const MIN_SLEEP_MS = 1000;

let originMs = Number(process.hrtime.bigint()) / 1e6 - performance.now();

/** Milliseconds since the kernel booted, with a fraction. It never goes back, and all processes of one boot agree on it. */
export function monotonicMs(): number {
  return originMs + performance.now();
}

/** Node's clock stands still while the machine is suspended, and the kernel's uptime does not. */
export function catchUpWithSleep(): void {
  const sleptMs = uptime() * 1000 - monotonicMs();
  if (sleptMs > MIN_SLEEP_MS) originMs += sleptMs;
}

catchUpWithSleep();
