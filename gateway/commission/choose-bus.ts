// Turns the command line's way of naming a bus into one of the configuration's, or into one made up for the occasion.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { baudSchema, DEFAULT_TIMEOUT_MS, endpointSchema, stopBitsSchema, wireOf } from '../config/buses.ts';
import { type Config, loadConfig } from '../config/load.ts';
import type { Bus } from '../config/site.ts';
import { DEFAULT_LINE_SETTINGS, type LineSettings, PARITIES, type Transport } from '../modbus/transport.ts';
import type { SiteToAsk } from './ask-site.ts';
import { busNamed } from './bus-access.ts';
import { listOption, numberOption, parseOption } from './option-values.ts';

export interface BusOptions {
  config: string;
  bus?: string;
  rtu?: string;
  tcp?: string;
  rtuOverTcp?: string;
  baud?: string;
  parity?: string;
  stopBits?: string;
}

export interface ChosenBus {
  bus: Bus;
  site: SiteToAsk;
  configured: Config | null;
  /** Every combination of the serial settings that were given; undefined when none were. */
  sweep: LineSettings[] | undefined;
}

/** The likeliest first. */
const COMMON_BAUD_RATES = [9600, 19_200, 2400, 38_400, 4800, 115_200, 57_600, 1200];

function transportOf({ rtu, tcp, rtuOverTcp }: BusOptions): Transport | null {
  if (rtu !== undefined) return { kind: 'rtu', path: resolve(rtu), settings: DEFAULT_LINE_SETTINGS };
  if (tcp !== undefined) return { kind: 'tcp', ...parseOption('--tcp', endpointSchema, tcp), settings: null };
  if (rtuOverTcp === undefined) return null;
  return { kind: 'rtu_over_tcp', ...parseOption('--rtu-over-tcp', endpointSchema, rtuOverTcp), settings: null };
}

function sweepOf({ baud, parity, stopBits }: BusOptions, { kind, settings }: Transport): LineSettings[] | undefined {
  if ((baud ?? parity ?? stopBits) === undefined) return undefined;
  if (kind !== 'rtu')
    throw new UsageError('--baud, --parity and --stop-bits are for a serial port. A converter has its own settings.');
  const bauds = baud === undefined ? [settings.baud] : listOption('--baud', numberOption(baudSchema), baud, COMMON_BAUD_RATES);
  const parities = parity === undefined ? [settings.parity] : listOption('--parity', z.enum(PARITIES), parity, PARITIES);
  const stops =
    stopBits === undefined
      ? [settings.stopBits]
      : listOption('--stop-bits', numberOption(stopBitsSchema), stopBits, [1, 2] as const);
  return bauds.flatMap((baud) => parities.flatMap((parity) => stops.map((stopBits) => ({ baud, parity, stopBits }))));
}

export function configuredBus(config: Config, name: string | undefined): Bus {
  const [only, ...others] = config.buses;
  if (name !== undefined) return busNamed(config, name);
  if (only && others.length === 0) return only;
  const advice = only
    ? `--bus ${config.buses.map((bus) => bus.name).join(' or ')}`
    : '--rtu PATH, --tcp HOST:PORT or --rtu-over-tcp HOST:PORT';
  throw new UsageError(`Say which bus, with ${advice}.`);
}

/** A port named on the command line must be usable before there is a valid file. */
function configIfValid(path: string): Config | null {
  try {
    return loadConfig(path);
  } catch (error) {
    if (error instanceof UsageError) return null;
    throw error;
  }
}

export function chooseBus(options: BusOptions): ChosenBus {
  const transport = transportOf(options);
  if (!transport) {
    if (!existsSync(options.config))
      throw new UsageError(`There is no ${options.config}. Name a bus with --rtu PATH or --tcp HOST:PORT.`);
    const configured = loadConfig(options.config);
    const bus = configuredBus(configured, options.bus);
    return { bus, site: configured, configured, sweep: sweepOf(options, bus.transport) };
  }
  const configured = configIfValid(options.config);
  const known = configured?.buses.find(
    (bus) => bus.transport.kind === transport.kind && wireOf(bus.transport) === wireOf(transport),
  );
  if (configured && known) return { bus: known, site: configured, configured, sweep: sweepOf(options, known.transport) };
  const stem = { rtu: 'rs485', tcp: 'lan', rtu_over_tcp: 'converter' }[transport.kind];
  let name = stem;
  for (let number = 2; configured?.buses.some((bus) => bus.name === name); number++) name = `${stem}-${number}`;
  const bus = { name, transport, timeoutMs: DEFAULT_TIMEOUT_MS, pauseMs: 0 };
  return { bus, site: { buses: [bus], devices: [], dataDir: null }, configured, sweep: sweepOf(options, transport) };
}
