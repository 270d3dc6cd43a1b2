// Sites behind real interfaces, whose IP bytes the kernel counts as a carrier would. It needs root and iproute2.
import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { mustRun } from './processes.ts';

const ETHERNET_HEADER_BYTES = 14;
const [NEAR_MAC, FAR_MAC] = ['02:00:00:00:00:01', '02:00:00:00:00:02'];

/** Runs its further arguments with nothing but a loopback interface. Whatever they add is gone when they end. */
export const IN_OWN_NETWORK = [
  ...['unshare', '--net', '--mount', 'sh', '-c'],
  'mkdir -p /run/netns && mount -t tmpfs tmpfs /run/netns && ip link set lo up && exec "$0" "$@"',
];

export interface Sim {
  /** A command that runs its further arguments at the site. */
  launcher: string[];
  /** The carrier's end of the billed link. */
  interfaceName: string;
  /** In both directions, since the link was made. */
  ipBytes(): number;
  /** Resets the site's connections to the cloud. */
  dropConnections(): Promise<unknown>;
}

export interface Carrier {
  /** Sites reach this address over their billed link. */
  cloudHost: string;
  /** They reach this one for free, as they would their meters. */
  meterHost: string;
  addSim(): Promise<Sim>;
}

const ip = (line: string): Promise<string> => mustRun('ip', line.split(' '));

/** No ARP, no IPv6 and no segmentation offload, so that what is counted is the program's own packets at their real size. */
async function join(name: string, namespace: string, near: string, far: string): Promise<void> {
  const end = (mac: string): string => `address ${mac} gso_max_segs 1`;
  await ip(`link add ${name} ${end(NEAR_MAC)} type veth peer name ${name} ${end(FAR_MAC)} netns ${namespace}`);
  for (const [where, own, peer, mac] of [
    ['', near, far, FAR_MAC],
    [`netns exec ${namespace} ip `, far, near, NEAR_MAC],
  ]) {
    await ip(`${where}link set ${name} addrgenmode none`);
    await ip(`${where}address add ${own} peer ${peer} dev ${name}`);
    await ip(`${where}link set ${name} up`);
    await ip(`${where}neighbour add ${peer} lladdr ${mac} dev ${name} nud permanent`);
  }
}

function ipBytesOf(interfaceName: string): number {
  const counters = new RegExp(`${interfaceName}:(.*)`).exec(readFileSync('/proc/self/net/dev', 'utf8'))?.[1] ?? '';
  const [inBytes = 0, inPackets = 0, , , , , , , outBytes = 0, outPackets = 0] = counters.trim().split(/ +/).map(Number);
  return inBytes + outBytes - ETHERNET_HEADER_BYTES * (inPackets + outPackets);
}

/** For a process under `IN_OWN_NETWORK`. Its addresses, from the range that is set aside for benchmarks, exist once it has a SIM. */
export function startCarrier(): Carrier {
  if (Object.keys(networkInterfaces()).some((name) => name !== 'lo')) throw new Error('A carrier needs a network of its own.');
  const [cloudHost, meterHost] = ['198.18.0.1', '198.19.0.1'];
  let sims = 0;

  async function addSim(): Promise<Sim> {
    const number = ++sims + 1;
    const [namespace, interfaceName] = [`site${number}`, `sim${number}`];
    await ip(`netns add ${namespace}`);
    await ip(`-netns ${namespace} link set lo up`);
    await join(interfaceName, namespace, cloudHost, `198.18.0.${number}`);
    await join(`lan${number}`, namespace, meterHost, `198.19.0.${number}`);
    return {
      launcher: ['ip', 'netns', 'exec', namespace],
      interfaceName,
      ipBytes: () => ipBytesOf(interfaceName),
      dropConnections: () => mustRun('ss', ['--kill', '--tcp', 'dst', `198.18.0.${number}`]),
    };
  }

  return { cloudHost, meterHost, addSim };
}
