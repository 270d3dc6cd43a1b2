import { type Command, Option } from 'commander';
import * as z from 'zod';
import { DIRECTIONS, type LineSettings, PARITIES } from '../modbus/transport.ts';
import { listOf, numeric, option } from '../process/checked-option.ts';
import { baudSchema, dataBitsSchema, endpointSchema, stopBitsSchema } from '../site/buses.ts';
import { withQuirkOptions } from './quirk-options.ts';

export interface BusOptions {
  bus?: string;
  rtu?: string;
  tcp?: { host: string; port: number };
  rtuOverTcp?: { host: string; port: number };
  ascii?: string;
  asciiOverTcp?: { host: string; port: number };
  dataBits?: LineSettings['dataBits'];
  direction?: LineSettings['direction'];
  baud?: number[];
  parity?: LineSettings['parity'][];
  stopBits?: LineSettings['stopBits'][];
}

export const COMMON_BAUD_RATES = [9600, 19_200, 2400, 38_400, 4800, 115_200, 57_600, 1200];
export const TRACE_HELP = 'print every frame to standard error';

const BAUD_RATES = listOf(numeric(baudSchema), COMMON_BAUD_RATES);
const PARITY_LIST = listOf(z.enum(PARITIES, 'must be none, even or odd'), PARITIES);
const STOP_BITS = listOf(numeric(stopBitsSchema), [1, 2]);

/** Whether a port or an address is named, and not a bus of the configuration. */
export function namesAddress({ rtu, tcp, rtuOverTcp, ascii, asciiOverTcp }: BusOptions): boolean {
  return (rtu ?? tcp ?? rtuOverTcp ?? ascii ?? asciiOverTcp) !== undefined;
}

/** The ways to name a bus: from the configuration, or directly, before there is one. */
export function withBusOptions(command: Command, serialHelp = ''): Command {
  const ways = [
    new Option('--bus <name>', 'a bus of the configuration (default: its only one)'),
    new Option('--rtu <path>', 'a serial port'),
    option('--tcp <host:port>', 'a Modbus TCP device or gateway', endpointSchema),
    option('--rtu-over-tcp <host:port>', 'a converter that passes RTU frames', endpointSchema),
    new Option('--ascii <path>', 'a serial port with Modbus ASCII'),
    option('--ascii-over-tcp <host:port>', 'a converter that passes ASCII frames', endpointSchema),
  ];
  for (const [index, way] of ways.entries())
    command.addOption(way.conflicts(ways.slice(index + 1).map((later) => later.attributeName())));
  command
    .addOption(option('--baud <rate>', `baud rate${serialHelp} (default: the bus's, or 9600)`, BAUD_RATES))
    .addOption(
      option('--parity <parity>', `none, even or odd${serialHelp} (default: the bus's, or none; even for ASCII)`, PARITY_LIST),
    )
    .addOption(option('--stop-bits <bits>', `1 or 2${serialHelp} (default: the bus's, or 1)`, STOP_BITS))
    .addOption(option('--data-bits <bits>', "7 or 8, for ASCII (default: the bus's, or 7)", numeric(dataBitsSchema)))
    .addOption(option('--direction <signal>', "have the kernel switch a board's RS-485 port", z.enum(DIRECTIONS)));
  return withQuirkOptions(command).option('--trace', TRACE_HELP);
}
