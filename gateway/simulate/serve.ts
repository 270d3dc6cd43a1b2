// `holdfast simulate`, from its options to open ports.
import * as z from 'zod';
import { messageOf, UsageError } from '../../shared/errors.ts';
import { durationBetween } from '../../shared/text/units.ts';
import { numberOption, parseOption, unitListSchema } from '../commission/option-values.ts';
import { baudSchema, stopBitsSchema } from '../config/buses.ts';
import { PARITIES } from '../modbus/transport.ts';
import { readUserFile } from '../platform/user-file.ts';
import { unitSchema, wholeNumber } from '../profiles/points.ts';
import { SimulatedMeter } from './meter.ts';
import { loadScenario } from './scenario.ts';
import { Simulator, type WireOptions } from './simulator.ts';
import type { Write } from './unit.ts';

export interface SimulateOptions {
  tcp?: string;
  rtuOverTcp?: string;
  rtu?: string;
  host: string;
  baud?: string;
  parity: string;
  stopBits: string;
  delay?: string;
  echo?: boolean;
  seed: string;
  scenario?: string;
}

export interface Serving {
  /** As a bus of the configuration names them. */
  listening: { tcp?: string; rtu_over_tcp?: string; rtu?: string };
  units: { unit: number; profile: string | null }[];
}

export interface SimulationEvents {
  onWrite(unit: number, write: Write): void;
  onPortLost(reason: string): void;
}

const DEFAULT_METER = 'eastron-sdm630';
const DEFAULT_PORT = '5020';

function addMeters(simulator: Simulator, meters: string[]): void {
  for (const meter of meters) {
    const [, units, profile = meter] = /^([\d,-]+)=(.+)$/.exec(meter) ?? [];
    const next = Math.max(0, ...simulator.units.keys()) + 1;
    for (const unit of units ? parseOption('units', unitListSchema, units) : [parseOption('unit', unitSchema, next)]) {
      if (simulator.units.has(unit)) throw new UsageError(`Unit ${unit} is given twice.`);
      simulator.addMeter(unit, profile);
    }
  }
}

function wireOf({ baud, parity, stopBits, echo }: SimulateOptions): WireOptions {
  return {
    baud: baud === undefined ? undefined : parseOption('--baud', numberOption(baudSchema), baud),
    parity: parseOption('--parity', z.enum(PARITIES), parity),
    stopBits: parseOption('--stop-bits', numberOption(stopBitsSchema), stopBits),
    echo,
  };
}

async function openPorts(
  simulator: Simulator,
  options: SimulateOptions,
  events: SimulationEvents,
): Promise<Serving['listening']> {
  const { host, rtu, rtuOverTcp, tcp = (rtu ?? rtuOverTcp) ? undefined : DEFAULT_PORT } = options;
  const wire = wireOf(options);
  const listen = async (flag: string, text: string | undefined, framing: 'tcp' | 'rtu'): Promise<string | undefined> => {
    if (text === undefined) return undefined;
    const port = parseOption(flag, numberOption(wholeNumber(0, 0xffff)), text);
    return `${host}:${await simulator.listen({ ...wire, host, port, framing })}`;
  };
  const listening = {
    tcp: await listen('--tcp', tcp, 'tcp'),
    rtu_over_tcp: await listen('--rtu-over-tcp', rtuOverTcp, 'rtu'),
    rtu,
  };
  if (rtu !== undefined) {
    await simulator.openSerial(rtu, wire, events.onPortLost).catch((error) => {
      throw new Error(`Cannot open ${rtu}: ${messageOf(error)}`);
    });
  }
  return listening;
}

export async function serveSimulation(meters: string[], options: SimulateOptions, events: SimulationEvents): Promise<Serving> {
  const simulator = new Simulator({ seed: parseOption('--seed', numberOption(wholeNumber(0, 2 ** 22)), options.seed) });
  const delayMs = options.delay === undefined ? 0 : parseOption('--delay', durationBetween(0, 60_000), options.delay);
  const { scenario } = options;
  addMeters(simulator, meters.length > 0 || scenario ? meters : [DEFAULT_METER]);
  const startScript = scenario ? loadScenario(simulator, scenario, readUserFile(scenario)) : undefined;
  if (simulator.units.size === 0)
    throw new UsageError(`${scenario} has no units. Add some, or name a profile on the command line.`);
  for (const unit of simulator.units.values()) {
    unit.delayMs ||= delayMs;
    unit.onWrite = (write) => events.onWrite(unit.id, write);
  }
  const listening = await openPorts(simulator, options, events).catch(async (error) => {
    await simulator.close();
    throw error;
  });
  startScript?.();
  const units = [...simulator.units.values()].map((unit) => ({
    unit: unit.id,
    profile: unit instanceof SimulatedMeter ? unit.profile.name : null,
  }));
  return { listening, units };
}
