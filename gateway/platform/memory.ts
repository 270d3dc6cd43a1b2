// V8 trades memory for speed by default. A gateway that is nearly idle needs the opposite: an optimising compiler,
// a growing young generation and lazy collection would cost it 20 MiB and save no time. One that proves busy gets them back.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const LOW_MEMORY_FLAGS = [
  '--no-opt',
  '--no-maglev',
  '--no-parallel-scavenge',
  '--semi-space-growth-factor=1',
  '--optimize-for-size',
  '--expose-gc',
];
const FAST_FLAGS = ['--opt', '--parallel-scavenge', '--semi-space-growth-factor=2', '--no-optimize-for-size'];
const LOOK_EVERY_MS = 3000;
const BUSY_SHARE = 0.25;
const MAX_BUFFER_GARBAGE_BYTES = 256 * 1024;
/** The heap may grow by this share between full collections. V8 by itself allows at least 8 MiB. */
const HEAP_GROWTH = 0.2;

let collect: ((options?: { type: 'minor' }) => void) | null = null;
let heapLimitBytes = Number.POSITIVE_INFINITY;
let bufferGarbageBytes = 0;
/** At the last look, or undefined if the time since then does not count. */
let before: NodeJS.CpuUsage | undefined;

export function collectGarbage(): void {
  collect?.();
  heapLimitBytes = getHeapStatistics().used_heap_size * (1 + HEAP_GROWTH);
}

function collectIfGrown(): void {
  if (getHeapStatistics().used_heap_size > heapLimitBytes) collectGarbage();
}

/** Buffers are freed only by a collection, and a drain makes megabytes of them with too few objects to cause one. */
export function doneWithBuffer({ length }: Buffer): void {
  bufferGarbageBytes += length;
  if (!collect || bufferGarbageBytes < MAX_BUFFER_GARBAGE_BYTES) return;
  bufferGarbageBytes = 0;
  collect({ type: 'minor' });
  collectIfGrown();
}

/** For work that will not recur, such as a scan or a drain. It must not make an idle gateway count as busy for good, nor grow its heap. */
export function noteOneOffWork(): void {
  before = undefined;
  if (collect) collectIfGrown();
}

export function saveMemoryUntilBusy(): void {
  for (const flag of LOW_MEMORY_FLAGS) setFlagsFromString(flag);
  collect = runInNewContext('gc');
  const watch = setInterval(() => {
    collectIfGrown();
    // The first look does not count, as starting up is always busy.
    const { user, system } = before ? process.cpuUsage(before) : { user: 0, system: 0 };
    before = process.cpuUsage();
    if ((user + system) / 1000 < BUSY_SHARE * LOOK_EVERY_MS) return;
    for (const flag of FAST_FLAGS) setFlagsFromString(flag);
    collect = null;
    clearInterval(watch);
  }, LOOK_EVERY_MS).unref();
}
