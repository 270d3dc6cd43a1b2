/** Rejects if `work` takes longer than `ms`. The work goes on. */
export function withDeadline<T>(ms: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // After a busy spell timers run before sockets are read, and an answer that is already here must win.
    const timer = setTimeout(() => setImmediate(reject, new Error(`it does not answer in ${ms} ms`)), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
