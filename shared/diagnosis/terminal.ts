// Where a diagnosis prints: on this process's terminal, or on one at the other end of the uplink.
import { formatDuration } from '../text/units.ts';

export interface Progress {
  done: number;
  total: number;
  found: number;
  left_ms: number;
}

export interface Terminal {
  /** A line of standard output. */
  print(text: string): void;
  /** A line of standard error. */
  note(text: string): void;
  /** It is shown until the next line or progress. */
  progress(progress: Progress): void;
}

const BAR_WIDTH = 24;
const CLEAR_LINE = '\r\x1b[K';

export function timeLeft({ left_ms }: Pick<Progress, 'left_ms'>): string {
  return formatDuration(1000 * Math.ceil(left_ms / 1000));
}

export function describeProgress(progress: Progress): string {
  return `${progress.done}/${progress.total}, ${progress.found} found, about ${timeLeft(progress)} left`;
}

export function resultText<T>({ json }: { json?: boolean }, result: T, forPeople: (result: T) => string): string {
  return json ? JSON.stringify(result, null, 2) : forPeople(result);
}

export function thisTerminal(withBar = process.stderr.isTTY): Terminal {
  let hasBar = false;
  function clearBar(): void {
    if (hasBar) process.stderr.write(CLEAR_LINE);
    hasBar = false;
  }
  return {
    print(text): void {
      clearBar();
      console.log(text);
    },
    note(text): void {
      clearBar();
      console.error(text);
    },
    progress(progress): void {
      clearBar();
      if (!withBar || progress.done >= progress.total) return;
      const bar = '#'.repeat(Math.round((BAR_WIDTH * progress.done) / progress.total)).padEnd(BAR_WIDTH, '.');
      process.stderr.write(`[${bar}] ${describeProgress(progress)}`);
      hasBar = true;
    },
  };
}
