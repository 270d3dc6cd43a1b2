// From the counters of a few links to what a month of each would cost.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Sim } from '../rigs/carrier.ts';
import { spreadOf } from '../rigs/statistics.ts';
import type { Settings } from './figure.ts';

export interface Subject {
  sim: Sim;
  /** Its traffic repeats itself after this long. */
  cycleSeconds: number;
  /** What it sends once an hour, counted from its start. It is added for the part of an hour that the run does not see. */
  hourlyBytes?: number;
}

export interface Bill {
  /** For 30 days, with one start and one reconnection a day. */
  monthBytes: number;
  reconnectionBytes: number;
}

const DAYS = 30;
const SETTLE_SECONDS = 20;
/** The window is tried at each second of this margin, as one whose edge falls on a sending has one too many or too few. */
const MARGIN_SECONDS = 21;

/** The first cycle is left out, since its sending may carry less than a whole cycle's readings. */
function bytesPerSecond(counts: number[], { cycleSeconds, hourlyBytes = 0 }: Subject): number {
  const last = counts.length - 1;
  const window = (Math.floor((last - MARGIN_SECONDS) / cycleSeconds) - 1) * cycleSeconds;
  const windows = Array.from({ length: MARGIN_SECONDS }, (_, back) => {
    return (counts[last - back] as number) - (counts[last - back - window] as number);
  });
  const hoursAt = (second: number): number => Math.floor((second + SETTLE_SECONDS) / 3600);
  const unseenHours = window / 3600 - (hoursAt(last) - hoursAt(last - window));
  return (spreadOf(windows).median + unseenHours * hourlyBytes) / window;
}

/** Call it once all have connected. */
export async function billsOf(subjects: Subject[], { billedMinutes }: Settings): Promise<Map<Subject, Bill>> {
  await sleep(SETTLE_SECONDS * 1000);
  const counts = subjects.map((): number[] => []);
  const startMs = performance.now();
  for (let second = 0; second <= billedMinutes * 60 + MARGIN_SECONDS; second++) {
    await sleep(startMs + second * 1000 - performance.now());
    for (const [index, { sim }] of subjects.entries()) counts[index]?.push(sim.ipBytes());
  }
  // Last, because the first batch of a connection carries layouts, and in a window of one sending they would count for every batch.
  for (const { sim } of subjects) await sim.dropConnections();
  await sleep(SETTLE_SECONDS * 1000);
  return new Map(
    subjects.map((subject, index) => {
      const own = counts[index] ?? [];
      const startBytes = own[0] as number;
      const rate = bytesPerSecond(own, subject);
      const reconnectionBytes = subject.sim.ipBytes() - (own.at(-1) as number) - rate * SETTLE_SECONDS;
      return [subject, { monthBytes: startBytes + DAYS * (reconnectionBytes + rate * 86_400), reconnectionBytes }];
    }),
  );
}
