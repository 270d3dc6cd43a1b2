import { setTimeout as sleep } from 'node:timers/promises';
import { Scope } from '../../rigs/processes.ts';
import type { Figure } from '../figure.ts';
import { startCloud } from '../holdfast.ts';
import { DEVICES, pollingOf, startMeters } from '../workload.ts';
import { type Costs, costsOf, holdfastSubject, nodeRedSubject, type Subject } from './live.ts';

const WARM_UP_MS = 8000;
const SECONDS = 15;
/** Node-RED is tried at several rates, since polls that it cannot keep up with pile up and slow it down. */
const NODE_RED_EVERY_MS = [10, 5, 3];

function alone(start: (scope: Scope) => Promise<Subject>): Promise<Costs> {
  return Scope.within(async (scope) => {
    const subject = await start(scope);
    await sleep(WARM_UP_MS);
    return costsOf(subject, SECONDS);
  });
}

const perCpuSecond = ({ pollsASecond, cpuPercent }: Costs): number => (100 * pollsASecond) / cpuPercent;

export async function flatOut(): Promise<Figure[]> {
  const tries: Costs[] = [];
  for (const everyMs of NODE_RED_EVERY_MS) tries.push(await alone((scope) => nodeRedSubject(scope, everyMs)));
  const nodeRed = tries.reduce((best, next) => (perCpuSecond(next) > perCpuSecond(best) ? next : best));
  const holdfast = await alone(async (scope) =>
    holdfastSubject(scope, await startCloud(scope), pollingOf(await startMeters(scope), DEVICES, '1ms')),
  );
  const of = (read: (costs: Costs) => number): Omit<Figure, 'what'> => ({
    holdfast: read(holdfast),
    peers: { 'Node-RED': read(nodeRed) },
  });
  return [
    { what: 'Polls per CPU-second, all stored', ...of(perCpuSecond), atLeast: 2 * perCpuSecond(nodeRed) },
    { what: 'Polls a second', ...of(({ pollsASecond }) => pollsASecond), moreIsBetter: true },
    { what: 'Peak resident memory, MiB', ...of(({ peakMiB }) => peakMiB) },
  ];
}
