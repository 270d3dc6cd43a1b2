/** For one task at a time that also waits on real files: each sleep ends at once, and moves the time on. */
export function skippingTimers() {
  let nowMs = 0;
  return {
    nowMs: () => nowMs,
    skip(ms) {
      nowMs += ms;
    },
    create: (onDue) => ({
      set(atMs) {
        nowMs = atMs;
        queueMicrotask(onDue);
      },
      dispose() {},
    }),
  };
}
