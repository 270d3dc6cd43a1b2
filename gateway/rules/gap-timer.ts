import { NEVER, type Timers } from '../clock/timers.ts';

export interface GapTimer {
  /** Makes sure of a call no later than this monotonic time. Infinity asks for nothing. */
  wakeBy(deadlineMs: number): void;
  cancel(): void;
  dispose(): void;
}

/** One timer for all stream_gap rules. Good readings do not move it: it wakes, finds nothing due, and is set again. */
export function createGapTimer(timers: Timers, onWake: () => void): GapTimer {
  let wakesAtMs = NEVER;
  const timer = timers.create(() => {
    wakesAtMs = NEVER;
    onWake();
  });

  function set(atMs: number): void {
    wakesAtMs = atMs;
    // Rules count whole milliseconds.
    timer.set(Math.ceil(atMs));
  }

  return {
    wakeBy(deadlineMs): void {
      if (deadlineMs < wakesAtMs) set(deadlineMs);
    },
    cancel: () => set(NEVER),
    dispose: timer.dispose,
  };
}
