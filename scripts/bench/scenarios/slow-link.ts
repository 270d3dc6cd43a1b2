import { queryOnce } from '../../rigs/postgres.ts';
import type { Scope } from '../../rigs/processes.ts';
import { spreadOf } from '../../rigs/statistics.ts';
import type { Figure, Settings } from '../figure.ts';
import { addGateway, countedLink, startCloud } from '../holdfast.ts';
import { millisecondsOf } from '../usage.ts';
import { fillOutbox, pollingOf, startMeters } from '../workload.ts';

const SHAPE = { bytesPerSecond: 64_000, roundTripMs: 300 };
const TARGET_MINUTES_AN_HOUR = 32 / 48;

/** A backlog over a mobile link, in real time, with live readings flowing. */
export async function slowLink(scope: Scope, { hours }: Settings): Promise<Figure[]> {
  const cloud = await startCloud(scope);
  const link = await countedLink(scope, cloud.rig.mqttPort, SHAPE);
  const gateway = await addGateway(scope, cloud, link.port, pollingOf(await startMeters(scope)));
  fillOutbox(gateway, hours * 3600);
  await gateway.start();
  const drainMs = await millisecondsOf(() => gateway.drained(hours * 3_600_000));
  const { epoch } = await gateway.status();
  const delays = await queryOnce<{ seconds: number }>(
    cloud.postgres.url,
    "select extract(epoch from received_time - event_time)::float8 as seconds from records where epoch = $1 and kind = 'reading'",
    [epoch],
  );
  return [
    {
      what: `${hours} h over 64 kB/s with 300 ms round trips, minutes`,
      holdfast: drainMs / 60_000,
      atMost: hours * TARGET_MINUTES_AN_HOUR,
    },
    { what: 'Link busy, %', holdfast: (100_000 * link.bytes.up) / drainMs / SHAPE.bytesPerSecond, atLeast: 90 },
    {
      what: 'Live reading to the cloud meanwhile, 99th percentile, s',
      holdfast: spreadOf(delays.map(({ seconds }) => seconds)).p99,
      atMost: 3,
    },
  ];
}
