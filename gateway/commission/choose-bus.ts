// Turns the command line's way of naming a bus into one of the configuration's, or into one made up for the occasion.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type BusOptions, namesAddress } from '../../shared/diagnosis/bus-options.ts';
import { UsageError } from '../../shared/errors.ts';
import {
  DEFAULT_ASCII_SETTINGS,
  DEFAULT_LINE_SETTINGS,
  isSerial,
  type LineSettings,
  type Transport,
} from '../../shared/modbus/transport.ts';
import { DEFAULT_TIMEOUT_MS, wireOf } from '../../shared/site/buses.ts';
import type { Bus } from '../../shared/site/site.ts';
import { type Config, loadConfig } from '../config/load.ts';
import type { SiteToAsk } from './ask-site.ts';
import { busNamed } from './bus-access.ts';

export interface ChosenBus {
  bus: Bus;
  site: SiteToAsk;
  configured: Config | null;
  /** Every combination of the serial settings that were given; undefined when none were. */
  sweep: LineSettings[] | undefined;
}

function transportOf({ rtu, tcp, rtuOverTcp, ascii, asciiOverTcp, dataBits, direction }: BusOptions): Transport | null {
  const given = { ...(dataBits && { dataBits }), ...(direction && { direction }) };
  if (rtu !== undefined) return { kind: 'rtu', path: resolve(rtu), settings: { ...DEFAULT_LINE_SETTINGS, ...given } };
  if (ascii !== undefined) return { kind: 'ascii', path: resolve(ascii), settings: { ...DEFAULT_ASCII_SETTINGS, ...given } };
  if (asciiOverTcp) return { kind: 'ascii_over_tcp', ...asciiOverTcp, settings: null };
  if (tcp) return { kind: 'tcp', ...tcp, settings: null };
  return rtuOverTcp ? { kind: 'rtu_over_tcp', ...rtuOverTcp, settings: null } : null;
}

function sweepOf({ baud, parity, stopBits, dataBits, direction }: BusOptions, transport: Transport): LineSettings[] | undefined {
  if ((baud ?? parity ?? stopBits ?? dataBits ?? direction) === undefined) return undefined;
  if (!isSerial(transport))
    throw new UsageError(
      '--baud, --parity, --stop-bits, --data-bits and --direction are for a serial port. A converter has its own settings.',
    );
  if (dataBits === 7 && transport.kind === 'rtu')
    throw new UsageError('RTU needs 8 data bits. For Modbus ASCII, name the port with --ascii.');
  const settings = { ...transport.settings, ...(dataBits && { dataBits }), ...(direction && { direction }) };
  const [bauds, parities, stops] = [baud ?? [settings.baud], parity ?? [settings.parity], stopBits ?? [settings.stopBits]];
  return bauds.flatMap((baud) =>
    parities.flatMap((parity) => stops.map((stopBits) => ({ ...settings, baud, parity, stopBits }))),
  );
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

export function chooseBus(options: BusOptions & { config: string }): ChosenBus {
  if (namesAddress(options)) return chooseBusIn(configIfValid(options.config), options);
  if (!existsSync(options.config))
    throw new UsageError(`There is no ${options.config}. Name a bus with --rtu PATH or --tcp HOST:PORT.`);
  return chooseBusIn(loadConfig(options.config), options);
}

/** `configured` may be null only where the options name a port or an address. */
export function chooseBusIn(configured: Config | null, options: BusOptions): ChosenBus {
  const transport = transportOf(options);
  if (!transport) {
    const bus = configuredBus(configured as Config, options.bus);
    return { bus, site: configured as Config, configured, sweep: sweepOf(options, bus.transport) };
  }
  const known = configured?.buses.find(
    (bus) => bus.transport.kind === transport.kind && wireOf(bus.transport) === wireOf(transport),
  );
  if (configured && known) return { bus: known, site: configured, configured, sweep: sweepOf(options, known.transport) };
  const stem = { rtu: 'rs485', tcp: 'lan', rtu_over_tcp: 'converter', ascii: 'rs485', ascii_over_tcp: 'converter' }[
    transport.kind
  ];
  let name = stem;
  for (let number = 2; configured?.buses.some((bus) => bus.name === name); number++) name = `${stem}-${number}`;
  const bus = { name, transport, timeoutMs: DEFAULT_TIMEOUT_MS, pauseMs: 0 };
  return { bus, site: { buses: [bus], devices: [], dataDir: null }, configured, sweep: sweepOf(options, transport) };
}
