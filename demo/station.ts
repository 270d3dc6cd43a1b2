// The pumping station that the demo's real gateway measures: its configuration, and the simulated devices behind it.
import { Simulator } from '../gateway/simulate/simulator.ts';
import { electricalLoad, type Load, pumpLoad } from './loads.ts';
import type { Resources } from './resources.ts';

export const STATION_ID = 'pump-07';
export const OVERVOLTAGE = { type: 'threshold', variable: 'VRMS_R', operator: '>', value: 253, deadband: 3 };

const REFRESH_MS = 250;
const METERS = [
  { name: 'main', unit: 1, profile: 'chint-dtsu666-101e', ct_ratio: 40, phases: 3, amperes: 5 },
  { name: 'workshop', unit: 2, profile: 'eastron-sdm630', phases: 3, amperes: 32 },
  { name: 'office', unit: 3, profile: 'eastron-sdm120', phases: 1, amperes: 16 },
];
/** On the meters' bus and in no configuration, for a remote scan to find. */
const NEW_METER = { name: 'new', unit: 5, profile: 'eastron-sdm630', phases: 3, amperes: 20 };
const PUMP = {
  name: 'pump',
  bus: 'plc',
  unit: 4,
  points: [
    { name: 'pressure', table: 'holding', address: 100, type: 'f32', unit: 'bar' },
    { name: 'flow', table: 'holding', address: 102, type: 'f32', unit: 'm³/h' },
    { name: 'running', table: 'coil', address: 0 },
  ],
  commands: {
    'stop-pump': { table: 'coil', address: 0, value: false },
    'start-pump': { table: 'coil', address: 0, value: true },
  },
};
const RULES = [
  {
    name: 'Overvoltage',
    description: 'Stops the pump until the supply is back within 10% of 230 V',
    device: 'main',
    when: [OVERVOLTAGE],
    on_trigger: { inbox: true, command: 'pump.stop-pump' },
    on_reset: { inbox: true, command: 'pump.start-pump' },
  },
  {
    name: 'Main meter silent',
    device: 'main',
    when: [{ type: 'stream_gap', duration: '20s' }],
    on_trigger: { inbox: true },
  },
];

export interface Station {
  /** The buses, devices and rules of the gateway's file. */
  config: object;
  /** By device name. */
  loads: Record<string, Load>;
  main: { meter: { silent: boolean }; conditions: Load['conditions'] };
  /** From now on the devices show their loads. Until then, the loads are free to be run through the past. */
  goLive(): void;
}

export async function startStation(resources: Resources): Promise<Station> {
  const simulator = new Simulator();
  resources.defer(() => simulator.close());
  const meters = [...METERS, NEW_METER].map(({ name, unit, profile, phases, amperes }) => ({
    name,
    meter: simulator.addMeter(unit, profile),
    load: electricalLoad(unit, phases, amperes),
  }));
  const main = meters[0] as (typeof meters)[number];
  const pump = { unit: simulator.addUnit(PUMP.unit), load: pumpLoad(PUMP.unit) };
  pump.unit.set('coil', 0, true);

  function refresh(): void {
    for (const { meter, load } of meters) {
      const values = load.at(Date.now());
      for (const { name } of meter.profile.points) meter.override(name, values[name] ?? null);
    }
    pump.load.conditions.running = pump.unit.get('coil', 0) === 1;
    const values = pump.load.at(Date.now());
    for (const { name, table, address } of PUMP.points) {
      if (table === 'holding') pump.unit.set(table, address, values[name] as number, 'f32');
    }
  }

  return {
    config: {
      buses: {
        meters: { tcp: `127.0.0.1:${await simulator.listen()}`, timeout: '400ms' },
        plc: { tcp: `127.0.0.1:${await simulator.listen()}` },
      },
      devices: [...METERS.map(({ phases: _, amperes: __, ...device }) => ({ ...device, bus: 'meters' })), PUMP],
      rules: RULES,
      remote: { diagnose: true, configure: true },
      outbox: { commit_every: '250ms' },
    },
    loads: { ...Object.fromEntries(meters.map(({ name, load }) => [name, load])), [PUMP.name]: pump.load },
    main: { meter: main.meter, conditions: main.load.conditions },
    goLive() {
      refresh();
      const timer = setInterval(refresh, REFRESH_MS);
      resources.defer(() => clearInterval(timer));
    },
  };
}
