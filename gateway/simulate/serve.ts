// `holdfast simulate`, from its options to open ports.
import { messageOf, UsageError } from '../../shared/errors.ts';
import { parsedBy } from '../../shared/process/command-line.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { unitListSchema } from '../../shared/profiles/points.ts';
import { SimulatedMeter } from './meter.ts';
import type { SimulatedQuirks } from './quirks.ts';
import { loadScenario } from './scenario.ts';
import { type ListenOptions, Simulator, type WireOptions } from './simulator.ts';
import type { Write } from './unit.ts';

export interface SimulateOptions extends Omit<WireOptions, 'ascii' | 'quirks'> {
  tcp?: number;
  rtuOverTcp?: number;
  rtu?: string;
  asciiOverTcp?: number;
  ascii?: string;
  quirk?: SimulatedQuirks;
  host: string;
  delay?: number;
  seed: number;
  scenario?: string;
}

export interface Serving {
  /** As a bus of the configuration names them. */
  listening: { tcp?: string; rtu_over_tcp?: string; rtu?: string; ascii_over_tcp?: string; ascii?: string };
  units: { unit: number; profile: string | null }[];
}

export interface SimulationEvents {
  onWrite(unit: number, write: Write): void;
  onPortLost(path: string, reason: string): void;
}

const DEFAULT_METER = 'eastron-sdm630';
const DEFAULT_PORT = 5020;

function addMeters(simulator: Simulator, meters: string[]): void {
  for (const meter of meters) {
    const [, units, profile = meter] = /^([\d,-]+)=(.+)$/.exec(meter) ?? [];
    const next = Math.max(0, ...simulator.units.keys()) + 1;
    for (const unit of parsedBy(unitListSchema, `The units of ${meter}`)(units ?? String(next))) {
      if (simulator.units.has(unit)) throw new UsageError(`Unit ${unit} is given twice.`);
      simulator.addMeter(unit, profile);
    }
  }
}

async function openPorts(
  simulator: Simulator,
  options: SimulateOptions,
  events: SimulationEvents,
): Promise<Serving['listening']> {
  const { host, rtu, rtuOverTcp, ascii, asciiOverTcp, baud, parity, stopBits, dataBits, echo } = options;
  const { tcp = (rtu ?? rtuOverTcp ?? ascii ?? asciiOverTcp) === undefined ? DEFAULT_PORT : undefined } = options;
  const wire = { baud, parity, stopBits, dataBits, echo, quirks: options.quirk ?? {} };
  const listen = async (port: number | undefined, framing: ListenOptions['framing']): Promise<string | undefined> =>
    port === undefined ? undefined : `${host}:${await simulator.listen({ ...wire, host, port, framing })}`;
  const open = async (path: string | undefined, settings: WireOptions): Promise<string | undefined> => {
    if (path === undefined) return undefined;
    await simulator
      .openSerial(path, settings, (reason) => events.onPortLost(path, reason))
      .catch((error) => {
        throw new Error(`Cannot open ${path}: ${messageOf(error)}`);
      });
    return path;
  };
  const listening = {
    tcp: await listen(tcp, 'tcp'),
    rtu_over_tcp: await listen(rtuOverTcp, 'rtu'),
    rtu: await open(rtu, wire),
    ascii_over_tcp: await listen(asciiOverTcp, 'ascii'),
    ascii: await open(ascii, { ...wire, ascii: true }),
  };
  return listening;
}

export async function serveSimulation(meters: string[], options: SimulateOptions, events: SimulationEvents): Promise<Serving> {
  const { seed, scenario, delay: delayMs = 0 } = options;
  const simulator = new Simulator({ seed });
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
