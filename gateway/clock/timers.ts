import { monotonicMs } from './monotonic.ts';

export interface Timer {
  /** Replaces any earlier setting. Infinity turns it off. */
  set(atMs: number): void;
  dispose(): void;
}

/** Time as the daemon sees it. Tests supply a virtual one. */
export interface Timers {
  nowMs(): number;
  /** With `afterInput`, input that is waiting is read first, so a stalled thread does not look like a silent meter. */
  create(onDue: () => void, afterInput?: boolean): Timer;
}

export const NEVER = Number.POSITIVE_INFINITY;
const MAX_SYSTEM_TIMER_MS = 2 ** 31 - 1;

/**
 * All timers share one system timer, which is moved only to an earlier time. So buses with equal periods wake the
 * process once, and a timeout that is set and cleared for every request costs two assignments.
 */
export function systemTimers(): Timers {
  const entries = new Set<{ atMs: number; afterInput: boolean; onDue(): void }>();
  let handle: NodeJS.Timeout | undefined;
  let armedMs = NEVER;

  function arm(atMs: number): void {
    if (atMs >= armedMs) return;
    clearTimeout(handle);
    armedMs = atMs;
    const delayMs = Math.ceil(atMs) - Math.floor(monotonicMs());
    handle = setTimeout(wake, Math.max(1, Math.min(delayMs, MAX_SYSTEM_TIMER_MS)));
  }

  function runDue(nowMs: number, inputWasRead: boolean): void {
    // Nothing is armed while timers run; the earliest is found once, afterwards.
    clearTimeout(handle);
    armedMs = -NEVER;
    let waitsForInput = false;
    for (const entry of entries) {
      if (entry.atMs > nowMs) continue;
      if (entry.afterInput && !inputWasRead) waitsForInput = true;
      else {
        entry.atMs = NEVER;
        entry.onDue();
      }
    }
    if (waitsForInput) {
      setImmediate(runDue, nowMs, true);
      return;
    }
    let earliestMs = NEVER;
    for (const entry of entries) earliestMs = Math.min(earliestMs, entry.atMs);
    armedMs = NEVER;
    arm(earliestMs);
  }

  function wake(): void {
    runDue(monotonicMs(), false);
  }

  return {
    nowMs: monotonicMs,
    create(onDue, afterInput = false): Timer {
      const entry = { atMs: NEVER, afterInput, onDue };
      entries.add(entry);
      return {
        set(atMs): void {
          entry.atMs = atMs;
          arm(atMs);
        },
        dispose(): void {
          entries.delete(entry);
          if (entries.size > 0 || armedMs === -NEVER) return;
          clearTimeout(handle);
          armedMs = NEVER;
        },
      };
    },
  };
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(timers: Timers, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = timers.create(wake);
    function wake(): void {
      timer.dispose();
      signal?.removeEventListener('abort', wake);
      resolve();
    }
    timer.set(timers.nowMs() + ms);
    signal?.addEventListener('abort', wake);
    if (signal?.aborted) wake();
  });
}
