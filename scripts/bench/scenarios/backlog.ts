// The same outage, queued and then drained by Holdfast, a Mosquitto bridge and NATS JetStream, one after the other.
import { startLink } from '../../../demo/link.ts';
import { queryOnce, startPostgres } from '../../rigs/postgres.ts';
import { freePort, HOLDFAST, mustRun, Scope, until } from '../../rigs/processes.ts';
import { spreadOf } from '../../rigs/statistics.ts';
import type { Figure, Settings } from '../figure.ts';
import { addGateway, startCloud, wireBytes } from '../holdfast.ts';
import { installPeers } from '../peers/install.ts';
import { connectTo, startBridge, startCentral } from '../peers/mosquitto.ts';
import { startConsumer, startJetStream } from '../peers/nats.ts';
import { folderBytes, millisecondsOf, usageOf } from '../usage.ts';
import { DEVICES, fillOutbox, jsonPoll, meterValues, pollingOf, startMeters, VALUES_PER_SECOND } from '../workload.ts';

export interface Drain {
  queuedBytes: number;
  drainMs: number;
  peakMiB: number;
  /** Counted only when asked: the counting link would slow a peer that sends ten times the bytes. */
  wireBytes: number;
}

type Drainer = (scope: Scope, seconds: number, countsBytes: boolean) => Promise<Drain>;

const TIMEOUT_MS = 3_600_000;
const WIRE_SAMPLE_SECONDS = 3600;
const PUBLISH_AHEAD_SECONDS = 50;

async function portOf(scope: Scope, port: number, countsBytes: boolean): Promise<{ port: number; bytes(): number }> {
  if (!countsBytes) return { port, bytes: () => Number.NaN };
  const link = await startLink(scope, () => port);
  return { port: link.port, bytes: () => wireBytes(link) };
}

async function publishOutage(seconds: number, publish: (device: number, poll: string) => Promise<unknown>): Promise<void> {
  const valuesOf = meterValues();
  const startMs = Date.now() - seconds * 1000;
  const unanswered: Promise<unknown>[] = [];
  for (let second = 0; second < seconds; second++) {
    for (let device = 0; device < DEVICES; device++) {
      unanswered.push(publish(device, jsonPoll(device, startMs + second * 1000, valuesOf(device, second * 1000))));
    }
    if (second % PUBLISH_AHEAD_SECONDS === 0) await Promise.all(unanswered.splice(0));
  }
  await Promise.all(unanswered);
}

export async function drainHoldfast(
  scope: Scope,
  seconds: number,
  countsBytes: boolean,
): Promise<Drain & { startMs: number; statusMs: number; databaseBytes: number; cpuShares: Figure[] }> {
  const cloud = await startCloud(scope);
  const uplink = await portOf(scope, cloud.rig.mqttPort, countsBytes);
  const polling = pollingOf(await startMeters(scope));
  const gateway = await addGateway(scope, cloud, uplink.port, { ...polling, cloud: null });
  fillOutbox(gateway, seconds);
  await mustRun('sync', []);
  const queuedBytes = folderBytes(gateway.dataDir);
  const startMs = await millisecondsOf(async () => (await gateway.start()).until('it polls', ({ devices }) => devices[0]?.polls));
  const statusTimes: number[] = [];
  while (statusTimes.length < 5)
    statusTimes.push(await millisecondsOf(() => mustRun(HOLDFAST, ['status', '--config', gateway.configPath])));
  await gateway.process.stop();
  gateway.configure(polling);
  await gateway.start();
  await gateway.until('it connects', ({ link }) => link.state === 'connected');
  const parts = {
    'the gateway': () => [gateway.process.pid],
    ingest: () => [cloud.rig.process.pid],
    PostgreSQL: cloud.postgres.pids,
  };
  const cpuMs = (): number[] => Object.values(parts).map((pids) => pids().reduce((sum, pid) => sum + usageOf(pid).cpuMs, 0));
  const before = cpuMs();
  const drainMs = await millisecondsOf(() => gateway.drained(TIMEOUT_MS));
  const cpuShares = cpuMs().map((ms, part) => ({
    what: `CPU of ${Object.keys(parts)[part]} in the drain, % of a core`,
    holdfast: (100 * (ms - (before[part] as number))) / drainMs,
  }));
  const [{ polls, bytes } = { polls: 0, bytes: 0 }] = await queryOnce<{ polls: number; bytes: number }>(
    cloud.postgres.url,
    "select count(*)::float8 as polls, pg_total_relation_size('holdfast.polls')::float8 as bytes from holdfast.polls",
  );
  if (polls < seconds * DEVICES) throw new Error(`Only ${polls} polls were stored.`);
  const { peakMiB } = usageOf(gateway.process.pid);
  return {
    queuedBytes,
    drainMs,
    peakMiB,
    wireBytes: uplink.bytes(),
    startMs,
    statusMs: spreadOf(statusTimes).median,
    databaseBytes: bytes,
    cpuShares,
  };
}

const drainMosquitto: Drainer = async (scope, seconds, countsBytes) => {
  const folder = scope.folder();
  const offline = await startBridge(scope, folder, await freePort(), false);
  const client = await connectTo(scope, offline);
  await publishOutage(seconds, (device, poll) => client.publishAsync(`m/${device}`, poll, { qos: 1 }));
  await offline.process.stop();
  const queuedBytes = folderBytes(folder);
  const central = await startCentral(scope);
  const uplink = await portOf(scope, central.port, countsBytes);
  const bridge = await startBridge(scope, folder, uplink.port, false);
  await until('the bridge delivers', () => central.polls() > 0, TIMEOUT_MS);
  const drainMs = await millisecondsOf(() => until('it has drained', () => central.polls() >= seconds * DEVICES, TIMEOUT_MS));
  return { queuedBytes, drainMs, peakMiB: usageOf(bridge.process.pid).peakMiB, wireBytes: uplink.bytes() };
};

const drainNats: Drainer = async (scope, seconds, countsBytes) => {
  const folder = scope.folder();
  // Syncing each message would only make the filling take hours. It plays no part in the drain.
  const filling = await startJetStream(scope, folder, false);
  await publishOutage(seconds, filling.publish);
  await filling.process.stop();
  await mustRun('sync', []);
  const queuedBytes = folderBytes(folder);
  const stream = await startJetStream(scope, folder, true);
  const uplink = await portOf(scope, stream.port, countsBytes);
  const stored = await startConsumer(scope, uplink.port, await startPostgres(scope));
  const drainMs = await millisecondsOf(() => until('it has drained', () => stored() >= seconds * DEVICES, TIMEOUT_MS));
  return { queuedBytes, drainMs, peakMiB: usageOf(stream.process.pid).peakMiB, wireBytes: uplink.bytes() };
};

export async function backlog(_: Scope, { hours, progress }: Settings): Promise<Figure[]> {
  await installPeers();
  const seconds = hours * 3600;
  const values = seconds * VALUES_PER_SECOND;
  async function measure<Result extends Drain>(
    name: string,
    drain: (...args: Parameters<Drainer>) => Promise<Result>,
  ): Promise<Result> {
    progress(name);
    const sample = await Scope.within((scope) => drain(scope, WIRE_SAMPLE_SECONDS, true));
    return { ...(await Scope.within((scope) => drain(scope, seconds, false))), wireBytes: sample.wireBytes };
  }
  const holdfast = await measure('Holdfast', drainHoldfast);
  const nats = await measure('NATS', drainNats);
  const mosquitto = await measure('Mosquitto', drainMosquitto);
  const of = (read: (drain: Drain) => number): Omit<Figure, 'what'> => ({
    holdfast: read(holdfast),
    peers: { Mosquitto: read(mosquitto), NATS: read(nats) },
  });
  const rate = ({ drainMs }: Drain): number => values / drainMs / 1000;
  return [
    { what: `Queue of ${hours} h on disk, bytes a value`, ...of(({ queuedBytes }) => queuedBytes / values), atMost: 4.2 },
    { what: 'Wire, bytes a value', ...of(({ wireBytes }) => wireBytes / (WIRE_SAMPLE_SECONDS * VALUES_PER_SECOND)), atMost: 2.5 },
    { what: 'Drained, million values a second (Mosquitto: into memory)', ...of(rate), atLeast: 2 },
    { what: 'Drained into PostgreSQL, times the rate of NATS', holdfast: rate(holdfast) / rate(nats), atLeast: 2 },
    ...holdfast.cpuShares,
    { what: 'Peak resident memory, MiB', ...of(({ peakMiB }) => peakMiB), atMost: 64 },
    { what: 'PostgreSQL with indexes, bytes a value', holdfast: holdfast.databaseBytes / values, atMost: 22 },
    { what: 'Start to first poll, ms', holdfast: holdfast.startMs, atMost: 2000 },
    { what: '`holdfast status`, ms', holdfast: holdfast.statusMs, atMost: 300 },
  ];
}
