import { setTimeout as sleep } from 'node:timers/promises';
import { loadConfig } from '../../../gateway/config/load.ts';
import { Planner } from '../../../gateway/poll/planner.ts';
import { Simulator } from '../../../gateway/simulate/simulator.ts';
import { wireTimeMs } from '../../../shared/modbus/transport.ts';
import { insertCard } from '../../rigs/card.ts';
import { isRoot, type Scope, until } from '../../rigs/processes.ts';
import { startSerialLine } from '../../rigs/serial.ts';
import { GatewayRig } from '../../rigs/site.ts';
import { spreadOf } from '../../rigs/statistics.ts';
import type { Figure } from '../figure.ts';

const BAUD = 9600;
const METER_DELAY_MS = 20;
const SERIAL_SECONDS = 30;
const TRIGGERS = 100;

/** Four SDM630s on a 9600 baud line. The simulator models the time on the wire. The profile's pause is off, since it is no cost of ours. */
export async function serialSite(scope: Scope, every: string): Promise<object> {
  const line = await startSerialLine(scope);
  const simulator = new Simulator();
  const units = [1, 2, 3, 4];
  for (const unit of units) simulator.addMeter(unit, 'eastron-sdm630').delayMs = METER_DELAY_MS;
  await simulator.openSerial(line.slave, { baud: BAUD });
  scope.defer(() => simulator.close());
  const devices = units.map((unit) => ({ name: `m${unit}`, bus: 'rs485', unit, every, profile: 'eastron-sdm630', pause: '0ms' }));
  return { buses: { rs485: { rtu: line.master, baud: BAUD } }, devices };
}

async function serialShare(scope: Scope): Promise<Figure> {
  const gateway = await new GatewayRig(scope, { config: await serialSite(scope, '10ms') }).start();
  const goodPolls = async (): Promise<number> =>
    (await gateway.status()).devices.reduce((sum, one) => sum + one.polls - one.failed_polls, 0);
  await gateway.accepts(8);
  const before = await goodPolls();
  await sleep(SERIAL_SECONDS * 1000);
  const polls = (await goodPolls()) - before;
  await gateway.process.stop();
  const {
    buses: [bus],
    devices: [device],
  } = loadConfig(gateway.configPath);
  const plan = bus && device ? new Planner(device, bus.transport).plan() : [];
  const pollMs = plan.reduce(
    (sum, { request }) => sum + wireTimeMs(request, bus?.transport.settings ?? null) + METER_DELAY_MS,
    0,
  );
  return {
    what: 'RS-485 at 9600 baud, % of the polls the line allows',
    holdfast: (polls * pollMs) / SERIAL_SECONDS / 10,
    atLeast: 90,
  };
}

/** From a meter's answer with an overvoltage to the write of the stop coil, as the devices see it. */
async function alarmDelays(scope: Scope): Promise<Figure[]> {
  const simulator = new Simulator();
  const [meter, pump] = [simulator.addUnit(1), simulator.addUnit(2)];
  const buses = { lan: { tcp: `127.0.0.1:${await simulator.listen()}` } };
  scope.defer(() => simulator.close());
  let readAtMs = 0;
  let delays: number[] = [];
  meter.beforeRead = (): undefined => {
    const isHigh = meter.requests % 3 === 0;
    meter.set('input', 0, isHigh ? 400 : 230, 'f32');
    if (isHigh) readAtMs = performance.now();
  };
  pump.onWrite = (): void => void delays.push(performance.now() - readAtMs);
  const stop = { table: 'coil', address: 0, value: false };
  const devices = [
    { name: 'main', bus: 'lan', unit: 1, every: '50ms', points: [{ name: 'V', table: 'input', address: 0, type: 'f32' }] },
    {
      name: 'pump',
      bus: 'lan',
      unit: 2,
      every: '1h',
      points: [{ name: 'on', table: 'coil', address: 0, type: 'bool' }],
      commands: { stop },
    },
  ];
  const when = [{ type: 'threshold', variable: 'V', operator: '>', value: 300 }];
  const config = { buses, devices, rules: [{ name: 'Overvoltage', device: 'main', when, on_trigger: { command: 'pump.stop' } }] };
  async function worstDelay(what: string): Promise<Figure> {
    delays = [];
    await until('enough alarms have fired', () => delays.length >= TRIGGERS);
    return { what: `Overvoltage to stop coil${what}, worst of ${TRIGGERS}, ms`, holdfast: spreadOf(delays).max, atMost: 100 };
  }
  const healthy = await new GatewayRig(scope, { config }).start();
  const figures = [await worstDelay('')];
  await healthy.process.stop();
  if (!isRoot()) return figures;
  const card = await insertCard(scope, 32);
  const gateway = await new GatewayRig(scope, { config, dataDir: `${card.path}/data` }).start();
  // A new store builds its reserve with its first records.
  await gateway.until('it has accepted some', ({ outbox }) => outbox.accepted_seq > 10);
  await card.fill();
  await gateway.until('the outbox is full', ({ outbox }) => outbox.full, 600_000);
  return [...figures, await worstDelay(' with the disk full')];
}

export async function bus(scope: Scope): Promise<Figure[]> {
  return [await serialShare(scope), ...(await alarmDelays(scope))];
}
