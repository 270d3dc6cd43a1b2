const ORIGIN_MS = Number(process.hrtime.bigint()) / 1e6 - performance.now();

/** Milliseconds since the kernel booted, with a fraction. It never steps, and all processes of one boot agree on it. */
export function monotonicMs(): number {
  return ORIGIN_MS + performance.now();
}
