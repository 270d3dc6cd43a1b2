// Holdfast and its peers side by side on the workload, with the uplink up.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Link, startLink } from '../../../demo/link.ts';
import type { Scope } from '../../rigs/processes.ts';
import type { Figure, Settings } from '../figure.ts';
import { addGateway, type Cloud, startCloud, wireBytes } from '../holdfast.ts';
import { installPeers } from '../peers/install.ts';
import { connectTo, startBridge, startCentral } from '../peers/mosquitto.ts';
import { startConsumer, startJetStream } from '../peers/nats.ts';
import { startNodeRed } from '../peers/node-red.ts';
import { cpuPercent, megabytesAnHour, usageOf } from '../usage.ts';
import { DEVICES, jsonPoll, meterValues, pollingOf, startMeters, VALUES_PER_POLL } from '../workload.ts';

export interface Subject {
  pid: number;
  link: Link;
  /** Polls that have reached the far end. */
  polls(): number | Promise<number>;
}

export interface Costs {
  wireBytesAValue: number;
  megabytesAnHour: number;
  cpuPercent: number;
  peakMiB: number;
  pollsASecond: number;
}

/** Long enough for the compilers to settle, and for a `keep_acked` of one minute to start deleting. */
export const WARM_UP_SECONDS = 130;

export async function costsOf({ pid, link, polls }: Subject, seconds: number, valuesAPoll = VALUES_PER_POLL): Promise<Costs> {
  const [pollsBefore, bytesBefore, before] = [await polls(), wireBytes(link), usageOf(pid)];
  await sleep(seconds * 1000);
  const [after, bytes, delivered] = [usageOf(pid), wireBytes(link) - bytesBefore, (await polls()) - pollsBefore];
  if (delivered === 0) throw new Error(`Process ${pid} delivered nothing.`);
  return {
    wireBytesAValue: bytes / (delivered * valuesAPoll),
    megabytesAnHour: megabytesAnHour(before, after),
    cpuPercent: cpuPercent(before, after),
    peakMiB: after.peakMiB,
    pollsASecond: delivered / seconds,
  };
}

export async function holdfastSubject(scope: Scope, cloud: Cloud, config: object): Promise<Subject> {
  const link = await startLink(scope, () => cloud.rig.mqttPort);
  const gateway = await (await addGateway(scope, cloud, link.port, config)).start();
  const polls = async (): Promise<number> => {
    const { outbox } = await gateway.status();
    return outbox.accepted_seq - outbox.pending;
  };
  return { pid: gateway.process.pid, link, polls };
}

function feedEverySecond(scope: Scope, publish: (device: number, poll: string) => unknown): void {
  const valuesOf = meterValues();
  const timer = setInterval(() => {
    for (let device = 0; device < DEVICES; device++) publish(device, jsonPoll(device, Date.now(), valuesOf(device, Date.now())));
  }, 1000);
  scope.defer(() => clearInterval(timer));
}

export async function nodeRedSubject(scope: Scope, everyMs: number): Promise<Subject> {
  await installPeers();
  const central = await startCentral(scope);
  const link = await startLink(scope, () => central.port);
  return { pid: (await startNodeRed(scope, await startMeters(scope), link.port, everyMs)).pid, link, polls: central.polls };
}

async function mosquittoSubject(scope: Scope): Promise<Subject> {
  const central = await startCentral(scope);
  const link = await startLink(scope, () => central.port);
  const bridge = await startBridge(scope, scope.folder(), link.port, true);
  const client = await connectTo(scope, bridge);
  feedEverySecond(scope, (device, poll) => client.publish(`m/${device}`, poll, { qos: 1 }));
  return { pid: bridge.process.pid, link, polls: central.polls };
}

async function natsSubject(scope: Scope, cloud: Cloud): Promise<Subject> {
  const stream = await startJetStream(scope, scope.folder(), true);
  const link = await startLink(scope, () => stream.port);
  const polls = await startConsumer(scope, link.port, cloud.postgres);
  feedEverySecond(scope, (device, poll) => stream.publish(device, poll).catch(() => {}));
  return { pid: stream.process.pid, link, polls };
}

export async function live(scope: Scope, { seconds }: Settings): Promise<Figure[]> {
  const cloud = await startCloud(scope);
  const subjects = [
    await nodeRedSubject(scope, 1000),
    await mosquittoSubject(scope),
    await natsSubject(scope, cloud),
    await holdfastSubject(scope, cloud, pollingOf(await startMeters(scope))),
    // What any gateway does from its second day on.
    await holdfastSubject(scope, cloud, { ...pollingOf(await startMeters(scope)), outbox: { keep_acked: '1m' } }),
  ];
  await sleep(WARM_UP_SECONDS * 1000);
  const costs = await Promise.all(subjects.map((subject) => costsOf(subject, seconds)));
  const [nodeRed, mosquitto, nats, holdfast, deleting] = costs as [Costs, Costs, Costs, Costs, Costs];
  const stores = (key: keyof Costs): Record<string, number> => ({ Mosquitto: mosquitto[key], NATS: nats[key] });
  const of = (key: keyof Costs): Omit<Figure, 'what'> => ({
    holdfast: holdfast[key],
    peers: { 'Node-RED': nodeRed[key], ...stores(key) },
  });
  const written = { peers: stores('megabytesAnHour'), atMost: 45 };
  return [
    { what: 'Polls delivered a second', ...of('pollsASecond'), moreIsBetter: true },
    { what: 'Wire, both directions, bytes a value', ...of('wireBytesAValue'), atMost: 4.8 },
    { what: 'Written, MB an hour', holdfast: holdfast.megabytesAnHour, ...written },
    { what: 'Written while deleting as much as it adds, MB an hour', holdfast: deleting.megabytesAnHour, ...written },
    { what: 'CPU, % of a core', ...of('cpuPercent'), atMost: nodeRed.cpuPercent / 2 },
    { what: 'Peak resident memory, MiB', ...of('peakMiB'), atMost: 64 },
  ];
}
