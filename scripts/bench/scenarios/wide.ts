// Gateways unlike the reference workload.
import { setTimeout as sleep } from 'node:timers/promises';
import { Simulator } from '../../../gateway/simulate/simulator.ts';
import { HOLDFAST, mustRun, Scope } from '../../rigs/processes.ts';
import { GatewayRig } from '../../rigs/site.ts';
import type { Figure, Settings } from '../figure.ts';
import { startCloud, startTlsCloud } from '../holdfast.ts';
import { folderBytes, millisecondsOf } from '../usage.ts';
import { DEVICES, fillOutbox, pollingOf, startMeters, VALUES_PER_POLL, VALUES_PER_SECOND } from '../workload.ts';
import { drainHoldfast } from './backlog.ts';
import { serialSite } from './bus.ts';
import { costsOf, holdfastSubject, WARM_UP_SECONDS } from './live.ts';

const LONG_OUTAGE_DAYS = 20;
const SIZING_POLLS = 50_000;

function rulesFor(count: number): object[] {
  return Array.from({ length: count }, (_, index) => ({
    name: `Rule ${index}`,
    device: `m${(index % DEVICES) + 1}`,
    when: [
      {
        type: index % 2 ? 'duration' : 'threshold',
        variable: 'VRMS_R',
        operator: '>',
        value: 300 + index,
        duration: index % 2 ? '1m' : undefined,
      },
    ],
  }));
}

/** Status words and setpoints: twelve registers a unit, of which one changes now and then. */
async function mostlyConstant(scope: Scope): Promise<object> {
  const simulator = new Simulator();
  for (let id = 1; id <= DEVICES; id++) {
    const unit = simulator.addUnit(id);
    unit.setWords(
      'holding',
      0,
      Array.from({ length: VALUES_PER_POLL }, (_, word) => (word % 2 ? 100 * word : id * word)),
    );
    unit.beforeRead = (): undefined => void unit.set('holding', 0, unit.requests >> 4);
  }
  const port = await simulator.listen();
  scope.defer(() => simulator.close());
  const { buses, devices } = pollingOf({ port, profile: '' });
  const points = Array.from({ length: VALUES_PER_POLL }, (_, address) => ({
    name: `r${address}`,
    table: 'holding',
    address,
    type: 'u16',
  }));
  return { buses, devices: devices.map((device) => ({ ...device, profile: undefined, points })) };
}

export async function otherSites(scope: Scope, { seconds }: Settings): Promise<Figure[]> {
  const cloud = await startCloud(scope);
  const meters = await startMeters(scope, 10 * DEVICES);
  const tlsCloud = await startTlsCloud(scope);
  const sites: Record<string, object> = {
    'The workload over TLS': pollingOf(meters),
    '4 meters on RS-485, over TLS': await serialSite(scope, '1s'),
    'One meter a minute': pollingOf(meters, 1, '1m'),
    '200 meters a second': pollingOf(meters, 10 * DEVICES),
    '20 meters with scaled integers': pollingOf(await startMeters(scope, DEVICES, 'gavazzi-em340')),
    '20 units, mostly constant': await mostlyConstant(scope),
    '100 rules': { ...pollingOf(meters), rules: rulesFor(100) },
    '1,000 rules': { ...pollingOf(meters), rules: rulesFor(1000) },
  };
  const measured = Object.entries(sites).map(async ([name, config]): Promise<Figure[]> => {
    const subject = await holdfastSubject(scope, name.endsWith('TLS') ? tlsCloud : cloud, config);
    await sleep(WARM_UP_SECONDS * 1000);
    const costs = await costsOf(subject, seconds);
    return [
      { what: `${name}: wire, bytes a value`, holdfast: costs.wireBytesAValue },
      { what: `${name}: written, MB an hour`, holdfast: costs.megabytesAnHour },
      { what: `${name}: CPU, % of a core`, holdfast: costs.cpuPercent },
      { what: `${name}: peak resident memory, MiB`, holdfast: costs.peakMiB },
    ];
  });
  return (await Promise.all(measured)).flat();
}

/** Each command with the daemon running, on a backlog of a tenth of `hours` and on the whole. */
export async function gatewayCommands(scope: Scope, { hours }: Settings): Promise<Figure[]> {
  const config = { ...pollingOf(await startMeters(scope)), rules: rulesFor(1000) };
  const commands = [
    '--version',
    'check',
    'status',
    'alarms',
    'read m1',
    'doctor',
    'outbox verify',
    'outbox export --device m1',
    'outbox export',
  ];
  const figures: Figure[] = [];
  for (const size of [hours / 10, hours]) {
    const gateway = new GatewayRig(scope, { config });
    fillOutbox(gateway, size * 3600);
    await gateway.start();
    for (const command of commands) {
      const line = `"$0" "$1" ${command} --config "$2" > /dev/null`;
      const holdfast = await millisecondsOf(() => mustRun('sh', ['-c', line, process.execPath, HOLDFAST, gateway.configPath]));
      figures.push({ what: `\`holdfast ${command}\` with 1,000 rules and ${size} h queued, ms`, holdfast });
    }
    await gateway.process.stop();
  }
  return figures.toSorted((a, b) => a.what.localeCompare(b.what, 'en', { numeric: true }));
}

export async function longOutage(): Promise<Figure[]> {
  const seconds = LONG_OUTAGE_DAYS * 86_400;
  const values = seconds * VALUES_PER_SECOND;
  const drain = await Scope.within((scope) => drainHoldfast(scope, seconds, false));
  return [
    { what: `Queue of ${LONG_OUTAGE_DAYS} days on disk, bytes a value`, holdfast: drain.queuedBytes / values, atMost: 4.2 },
    { what: 'Drained, million values a second', holdfast: values / drain.drainMs / 1000, atLeast: 2 },
    ...drain.cpuShares,
    { what: 'Peak resident memory, MiB', holdfast: drain.peakMiB, atMost: 64 },
    { what: 'Start to first poll, ms', holdfast: drain.startMs, atMost: 2000 },
    { what: '`holdfast status`, ms', holdfast: drain.statusMs, atMost: 300 },
  ];
}

/** How the data directory grows in an outage, without its fixed part. */
export async function sizing(scope: Scope): Promise<Figure[]> {
  const meters = await startMeters(scope);
  return [1, 4, DEVICES].map((count) => {
    const polls = SIZING_POLLS / count;
    const [once = 0, twice = 0] = [polls, 2 * polls].map((seconds) => {
      const gateway = new GatewayRig(scope, { config: pollingOf(meters, count) });
      fillOutbox(gateway, seconds);
      return folderBytes(gateway.dataDir);
    });
    return { what: `Queue of ${count} meters, bytes a value`, holdfast: (twice - once) / SIZING_POLLS / VALUES_PER_POLL };
  });
}
