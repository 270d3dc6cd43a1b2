import { startLink } from '../../../demo/link.ts';
import { queryOnce } from '../../rigs/postgres.ts';
import type { Scope } from '../../rigs/processes.ts';
import { spreadOf } from '../../rigs/statistics.ts';
import type { Figure, Settings } from '../figure.ts';
import { addGateway, startCloud } from '../holdfast.ts';
import { millisecondsOf } from '../usage.ts';
import { fillOutbox, pollingOf, startMeters } from '../workload.ts';

const SHAPE = { bytesPerSecond: 64_000, roundTripMs: 300 };
const TARGET_MINUTES_AN_HOUR = 32 / 48;

/** Delivers chunks in order, no faster than the link carries them. */
function narrowLink(deliver: (chunk: Buffer) => void): (chunk: Buffer) => void {
  const PACKET_BYTES = 1400;
  const queue: { atMs: number; packet: Buffer }[] = [];
  let busyUntilMs = 0;
  function deliverDue(): void {
    while (queue[0] && queue[0].atMs <= performance.now()) deliver(queue.shift()?.packet as Buffer);
    if (queue[0]) setTimeout(deliverDue, queue[0].atMs - performance.now()).unref();
  }
  return (chunk) => {
    const wasIdle = queue.length === 0;
    for (let offset = 0; offset < chunk.length; offset += PACKET_BYTES) {
      const packet = chunk.subarray(offset, offset + PACKET_BYTES);
      busyUntilMs = Math.max(busyUntilMs, performance.now()) + (packet.length / SHAPE.bytesPerSecond) * 1000;
      queue.push({ atMs: busyUntilMs + SHAPE.roundTripMs / 2, packet });
    }
    if (wasIdle) deliverDue();
  };
}

/** A backlog over a mobile link, in real time, with live readings flowing. */
export async function slowLink(scope: Scope, { hours }: Settings): Promise<Figure[]> {
  const cloud = await startCloud(scope);
  const link = await startLink(scope, () => cloud.rig.mqttPort, narrowLink);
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
