import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type LinkState, startLink } from '../../../demo/link.ts';
import { storePath } from '../../../gateway/outbox/files.ts';
import { queryOnce } from '../../rigs/postgres.ts';
import type { Scope } from '../../rigs/processes.ts';
import type { Figure, Settings } from '../figure.ts';
import { addGateway, startCloud } from '../holdfast.ts';
import { usageOf } from '../usage.ts';
import { DEVICES, pollingOf, startMeters } from '../workload.ts';

const FAULTS: LinkState[] = ['down', 'blackhole', 'one_way'];
/** The last quarter may be this much above the second, and still count as flat. */
const FLAT = 1.1;

/** A hundred times the workload's rate, on a link that fails every few seconds. */
export async function soak(scope: Scope, { soakMinutes }: Settings): Promise<Figure[]> {
  const cloud = await startCloud(scope);
  const link = await startLink(scope, () => cloud.rig.mqttPort);
  const config = { ...pollingOf(await startMeters(scope), DEVICES, '10ms'), outbox: { keep_acked: '1m' } };
  const gateway = await (await addGateway(scope, cloud, link.port, config)).start();
  const store = storePath(gateway.dataDir);
  const gauges: Record<string, () => number> = {
    'Gateway memory, MiB': () => usageOf(gateway.process.pid).residentMiB,
    'Gateway descriptors': () => usageOf(gateway.process.pid).descriptors,
    'WAL, KiB': () => statSync(`${store}-wal`).size / 1024,
    'Cloud memory, MiB': () => usageOf(cloud.rig.process.pid).residentMiB,
    'Cloud descriptors': () => usageOf(cloud.rig.process.pid).descriptors,
  };
  const samples: number[][] = [];
  let flaps = 0;
  for (const endMs = performance.now() + soakMinutes * 60_000; performance.now() < endMs; flaps++) {
    for (const state of ['up', FAULTS[flaps % FAULTS.length]] as LinkState[]) {
      link.set(state);
      await sleep(1000 + Math.random() * (state === 'up' ? 14_000 : 8000));
      samples.push(Object.values(gauges).map((read) => read()));
    }
  }
  link.set('up');
  const { outbox } = await gateway.drained();
  const [{ stored } = { stored: 0 }] = await queryOnce<{ stored: number }>(
    cloud.postgres.url,
    'select count(*)::float8 as stored from records where seq <= $1',
    [outbox.accepted_seq],
  );
  const highest = (gauge: number, quarter: number): number =>
    Math.max(
      ...samples.slice((samples.length * quarter) / 4, (samples.length * (quarter + 1)) / 4).map((row) => row[gauge] as number),
    );
  return [
    { what: `Records accepted in ${soakMinutes} minutes, with ${flaps} failures of the link`, holdfast: outbox.accepted_seq },
    { what: 'Of those, not stored exactly once', holdfast: Math.abs(outbox.accepted_seq - stored), atMost: 0 },
    ...Object.keys(gauges).flatMap((name, gauge) => [
      { what: `${name}, highest in the second quarter`, holdfast: highest(gauge, 1) },
      { what: `${name}, highest in the last quarter`, holdfast: highest(gauge, 3), atMost: FLAT * highest(gauge, 1) },
    ]),
  ];
}
