// What a process has used, by the kernel's account.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

export interface Usage {
  atMs: number;
  cpuMs: number;
  writtenBytes: number;
  residentMiB: number;
  peakMiB: number;
  descriptors: number;
}

function field(path: string, name: string): number {
  return Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(readFileSync(path, 'utf8'))?.[1]);
}

export function usageOf(pid: number): Usage {
  const threads = readdirSync(`/proc/${pid}/task`);
  // In nanoseconds. The usual ticks of 10 ms are too coarse for a process that is nearly idle.
  const cpuNs = threads.reduce(
    (sum, id) => sum + Number.parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, 'utf8'), 10),
    0,
  );
  return {
    atMs: performance.now(),
    cpuMs: cpuNs / 1e6,
    writtenBytes: field(`/proc/${pid}/io`, 'write_bytes'),
    residentMiB: field(`/proc/${pid}/status`, 'VmRSS') / 1024,
    peakMiB: field(`/proc/${pid}/status`, 'VmHWM') / 1024,
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
  };
}

export function cpuPercent(before: Usage, after: Usage): number {
  return (100 * (after.cpuMs - before.cpuMs)) / (after.atMs - before.atMs);
}

export function megabytesAnHour(before: Usage, after: Usage): number {
  return (3.6 * (after.writtenBytes - before.writtenBytes)) / (after.atMs - before.atMs);
}

export function folderBytes(folder: string): number {
  const entries = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => statSync(join(folder, name)));
  return entries.reduce((sum, entry) => sum + (entry.isFile() ? entry.size : 0), 0);
}

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}
