export interface GapTimer {
  /** Makes sure of a call no later than this monotonic time. Infinity asks for nothing. */
  wakeBy(deadlineMs: number): void;
  cancel(): void;
}

// setTimeout fires at once when given more than 24 days.
const MAX_SLEEP_MS = 86_400_000;

/** One timer for all stream_gap rules. Good readings do not move it: it wakes, finds nothing due, and is set again. */
export function createGapTimer(nowMs: () => number, onWake: () => void): GapTimer {
  let timer: NodeJS.Timeout | undefined;
  let wakesAtMs = Number.POSITIVE_INFINITY;

  function cancel(): void {
    clearTimeout(timer);
    wakesAtMs = Number.POSITIVE_INFINITY;
  }

  function wake(): void {
    cancel();
    onWake();
  }

  return {
    wakeBy(deadlineMs): void {
      if (deadlineMs >= wakesAtMs) return;
      cancel();
      wakesAtMs = deadlineMs;
      timer = setTimeout(wake, Math.min(Math.max(Math.ceil(deadlineMs - nowMs()), 1), MAX_SLEEP_MS)).unref();
    },
    cancel,
  };
}
