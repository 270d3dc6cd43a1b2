import { type Command, Option } from 'commander';
import * as z from 'zod';
import { DIRECTIONS, PARITIES } from '../../shared/modbus/transport.ts';
import { baudSchema, dataBitsSchema, endpointSchema, stopBitsSchema } from '../../shared/site/buses.ts';
import type { TracedFrame } from '../commission/bus-access.ts';
import { COMMON_BAUD_RATES } from '../commission/scan-plan.ts';
import { listOf, numeric, option } from './checked-option.ts';
import { withQuirkOptions } from './quirk-options.ts';

export const TRACE_HELP = 'print every frame to standard error';

const BAUD_RATES = listOf(numeric(baudSchema), COMMON_BAUD_RATES);
const PARITY_LIST = listOf(z.enum(PARITIES, 'must be none, even or odd'), PARITIES);
const STOP_BITS = listOf(numeric(stopBitsSchema), [1, 2]);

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

export function formatFrame({ at_ms, direction, hex }: TracedFrame): string {
  return `${at_ms.toFixed(1).padStart(9)} ms ${direction === 'sent' ? '>' : '<'} ${hex}`;
}

export function printFrame({ frame }: { frame?: TracedFrame }): void {
  if (frame) console.error(formatFrame(frame));
}
