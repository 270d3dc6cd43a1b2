// How a part of the daemon has the whole of it stopped in order and started again.

let onRequest: (() => void) | null = null;

/** For `holdfast run`, which does the stopping and starting. */
export function restartRequested(): Promise<void> {
  return new Promise((resolve) => {
    onRequest = resolve;
  });
}

/** False in a process that `holdfast run` did not start. */
export function canRestart(): boolean {
  return onRequest !== null;
}

export function requestRestart(): void {
  onRequest?.();
}

/** Only a supervisor that says so is relied on to start the daemon again. A wrong guess would leave a remote site dead. */
export function isSupervised(): boolean {
  return process.env.HOLDFAST_SUPERVISED === '1';
}
