import { type Command, Option } from 'commander';
import type { TracedFrame } from '../commission/bus-access.ts';

export const TRACE_HELP = 'print every frame to standard error';

/** The ways to name a bus: from the configuration, or directly, before there is one. */
export function withBusOptions(command: Command, serialHelp = ''): Command {
  return command
    .addOption(
      new Option('--bus <name>', 'a bus of the configuration (default: its only one)').conflicts(['rtu', 'tcp', 'rtuOverTcp']),
    )
    .addOption(new Option('--rtu <path>', 'a serial port').conflicts(['tcp', 'rtuOverTcp']))
    .addOption(new Option('--tcp <host:port>', 'a Modbus TCP device or gateway').conflicts('rtuOverTcp'))
    .option('--rtu-over-tcp <host:port>', 'a converter that passes RTU frames')
    .option('--baud <rate>', `baud rate${serialHelp} (default: the bus's, or 9600)`)
    .option('--parity <parity>', `none, even or odd${serialHelp} (default: the bus's, or none)`)
    .option('--stop-bits <bits>', `1 or 2${serialHelp} (default: the bus's, or 1)`)
    .option('--trace', TRACE_HELP);
}

export function formatFrame({ at_ms, direction, hex }: TracedFrame): string {
  return `${at_ms.toFixed(1).padStart(9)} ms ${direction === 'sent' ? '>' : '<'} ${hex}`;
}

export function printFrame({ frame }: { frame?: TracedFrame }): void {
  if (frame) console.error(formatFrame(frame));
}
