// What small sites cost on a SIM: IP bytes in both directions over TLS, each site on an interface of its own.
// A program, which scenarios/billed.ts runs in a network namespace. It prints its figures as JSON.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { healthBytesPerHour, sendingPeriodMs } from '../../shared/budget/predict.ts';
import { formatDuration } from '../../shared/text/units.ts';
import { type Sim, startCarrier } from '../rigs/carrier.ts';
import { Scope, untilPrinted } from '../rigs/processes.ts';
import type { GatewayRig } from '../rigs/site.ts';
import { type Bill, billsOf, type Subject } from './billing.ts';
import type { Figure, Settings } from './figure.ts';
import { addGateway, startTlsCloud } from './holdfast.ts';
import { startPlainBroker } from './peers/plain.ts';
import { pollingOf, startMeters, writeProfile } from './workload.ts';

interface Site {
  meters: number;
  everySeconds: number;
  sendEverySeconds?: number;
  recordEverySeconds?: number;
  hasResolution?: true;
  /** A built-in one, in place of the workload's. */
  profile?: string;
  targetMB?: number;
}

const SITES: Site[] = [
  { meters: 3, everySeconds: 10, targetMB: 100 },
  { meters: 3, everySeconds: 10, sendEverySeconds: 300, targetMB: 28 },
  { meters: 3, everySeconds: 10, sendEverySeconds: 300, hasResolution: true, targetMB: 14 },
  { meters: 1, everySeconds: 60, targetMB: 15 },
  { meters: 1, everySeconds: 60, sendEverySeconds: 900, targetMB: 5 },
  { meters: 1, everySeconds: 900, targetMB: 9 },
  { meters: 1, everySeconds: 900, sendEverySeconds: 900, targetMB: 3 },
];

/** These have no targets. They try `holdfast check` on sites unlike the first. */
const OTHER_SITES: Site[] = [
  { meters: 1, everySeconds: 1 },
  { meters: 10, everySeconds: 5 },
  { meters: 8, everySeconds: 2, sendEverySeconds: 60 },
  { meters: 2, everySeconds: 30, hasResolution: true },
  { meters: 5, everySeconds: 1, recordEverySeconds: 60, sendEverySeconds: 120 },
  { meters: 2, everySeconds: 15, profile: 'eastron-sdm630' },
  { meters: 4, everySeconds: 10, sendEverySeconds: 120, profile: 'gavazzi-em340' },
];

/** What a meter's display shows of volts, amperes, watts, vars, power factor, hertz and kilowatt-hours. */
const DISPLAY_DIGITS = [0.1, 0.1, 0.1, 0.01, 0.01, 0.01, 1, 1, 0.001, 0.01, 0.01, 0.01];
const MOST_METERS = 10;

const duration = (seconds?: number): string | undefined => (seconds ? `${seconds}s` : undefined);

function cycleSecondsOf({ everySeconds, sendEverySeconds = 0, recordEverySeconds = 0 }: Site): number {
  return sendEverySeconds ? sendingPeriodMs(sendEverySeconds * 1000) / 1000 : Math.max(60, everySeconds, recordEverySeconds);
}

function nameOf({ meters, everySeconds, sendEverySeconds, recordEverySeconds, hasResolution, profile }: Site): string {
  return [
    `${meters} ${profile ?? (meters > 1 ? 'meters' : 'meter')} every ${formatDuration(everySeconds * 1000)}`,
    recordEverySeconds && `record_every ${formatDuration(recordEverySeconds * 1000)}`,
    sendEverySeconds && `send_every ${formatDuration(sendEverySeconds * 1000)}`,
    hasResolution && 'resolution',
  ]
    .filter(Boolean)
    .join(', ');
}

async function capturePackets(scope: Scope, { interfaceName }: Sim, folder: string, name: string): Promise<void> {
  mkdirSync(folder, { recursive: true });
  const file = join(folder, `${name.replace(/\W+/g, '-')}.pcap`);
  await untilPrinted(scope.start('tcpdump', ['-i', interfaceName, '-Z', 'root', '-U', '-w', file]), 'listening');
}

async function measure(scope: Scope, settings: Settings, all: Site[], withPeers: boolean): Promise<Figure[]> {
  const carrier = startCarrier();
  const sites = all.filter(
    (site) => 2 * cycleSecondsOf(site) <= settings.billedMinutes * 60 && new RegExp(settings.sites ?? '').test(nameOf(site)),
  );
  async function addSim(name: string): Promise<Sim> {
    const sim = await carrier.addSim();
    if (settings.capture) await capturePackets(scope, sim, settings.capture, name);
    return sim;
  }
  const refusedSim = await addSim('refused token');
  const cloud = await startTlsCloud(scope, carrier.cloudHost);
  const workload = await startMeters(scope, MOST_METERS, undefined, carrier.meterHost);
  const startPlainClient = withPeers ? await startPlainBroker(scope, carrier.cloudHost) : null;

  const gateways: (Subject & { site: Site; rig: GatewayRig; predictedBytes: number })[] = [];
  const peers = new Map<string, Subject>();
  const peerNameOf = ({ meters, everySeconds }: Site): string => `plain client, ${nameOf({ meters, everySeconds })}`;
  for (const site of sites) {
    const meters = site.profile ? await startMeters(scope, site.meters, site.profile, carrier.meterHost) : workload;
    const profile = site.hasResolution ? writeProfile(scope, DISPLAY_DIGITS) : meters.profile;
    const { buses, devices } = pollingOf({ ...meters, profile }, site.meters, duration(site.everySeconds));
    const config = { buses, devices: devices.map((device) => ({ ...device, record_every: duration(site.recordEverySeconds) })) };
    const rig = await addGateway(scope, cloud, cloud.rig.mqttPort, config, { send_every: duration(site.sendEverySeconds) });
    const predictedBytes = JSON.parse((await rig.cli('check', '--json')).stdout).data.month_bytes;
    const hourlyBytes = healthBytesPerHour({ gateway: rig.id, isTls: true });
    gateways.push({
      site,
      rig,
      predictedBytes,
      hourlyBytes,
      sim: await addSim(nameOf(site)),
      cycleSeconds: cycleSecondsOf(site),
    });
    if (!startPlainClient || peers.has(peerNameOf(site))) continue;
    const peer = { sim: await addSim(peerNameOf(site)), cycleSeconds: Math.max(60, site.everySeconds) };
    peers.set(peerNameOf(site), peer);
    await startPlainClient(peer.sim.launcher, site.meters, site.everySeconds * 1000);
  }
  const refused = await addGateway(scope, cloud, cloud.rig.mqttPort, {}, { token: 'not its token' });
  await refused.start({}, refusedSim.launcher);
  const refusedAtMs = performance.now();
  for (const { rig, sim } of gateways) await rig.start({}, sim.launcher);
  for (const { rig } of gateways) await rig.until('it is connected', ({ link }) => link.state === 'connected');

  const bills = await billsOf([...gateways, ...peers.values()], settings);
  const figures: Figure[] = [];
  const ofOwnCount = async (rig: GatewayRig, sim: Sim): Promise<Figure> => ({
    what: "  its own count against the interface's, % off",
    holdfast: percentOff((await rig.status()).data?.used_bytes ?? 0, sim.ipBytes()),
    atLeast: -5,
    atMost: 5,
  });
  for (const gateway of gateways) {
    const { site, rig, sim, predictedBytes } = gateway;
    const { monthBytes, reconnectionBytes } = bills.get(gateway) as Bill;
    const plain = bills.get(peers.get(peerNameOf(site)) as Subject);
    const beside = (value?: number): Figure['peers'] => (value === undefined ? undefined : { 'plain MQTT client': value });
    figures.push(
      {
        what: `${nameOf(site)}: MB in 30 days`,
        holdfast: monthBytes / 1e6,
        peers: beside(plain && plain.monthBytes / 1e6),
        atMost: site.targetMB,
      },
      { what: '  each of its 30 reconnections, bytes', holdfast: reconnectionBytes, peers: beside(plain?.reconnectionBytes) },
      await troubleOf(rig),
      await ofOwnCount(rig, sim),
      { what: '  `check` against the month, % off', holdfast: percentOff(predictedBytes, monthBytes), atLeast: -20, atMost: 20 },
    );
  }
  const days = (performance.now() - refusedAtMs) / 86_400_000;
  // Its waits are still growing, so a real day costs less.
  figures.push({ what: 'A refused token: MB a day, at the pace of this run', holdfast: refusedSim.ipBytes() / 1e6 / days });
  return [...figures, await ofOwnCount(refused, refusedSim)];
}

function percentOff(value: number, truth: number): number {
  return 100 * (value / truth - 1);
}

/** A gateway that reads nothing or delivers nothing would be cheap. Two polls of each meter may be on their way. */
async function troubleOf(rig: GatewayRig): Promise<Figure> {
  const { devices, outbox, link } = await rig.status();
  const late = Math.max(0, outbox.pending - (link.sending?.waiting ?? 0) - 2 * devices.length);
  return {
    what: '  silent meters and late records at the end',
    holdfast: late + devices.filter(({ state }) => state !== 'ok').length,
    atMost: 0,
  };
}

const [which, given = '{}'] = process.argv.slice(2);
const settings: Settings = { ...JSON.parse(given), progress: console.error };
const isTargets = which === 'targets';
console.log(JSON.stringify(await Scope.within((scope) => measure(scope, settings, isTargets ? SITES : OTHER_SITES, isTargets))));
