// The options of the commands that run at a gateway and from the cloud alike.
import type { Command } from 'commander';
import * as z from 'zod';
import { MAX_READ_REGISTERS, TABLES } from '../modbus/request.ts';
import { numeric, option } from '../process/checked-option.ts';
import { addressSchema, timeoutSchema, unitListSchema, unitSchema, wholeNumber } from '../profiles/points.ts';
import { type BusOptions, TRACE_HELP, withBusOptions } from './bus-options.ts';
import { type QuirkOptions, withQuirkOptions } from './quirk-options.ts';

export interface ReadOptions extends QuirkOptions {
  json?: boolean;
  trace?: boolean;
}

export interface ScanOptions extends ReadOptions, BusOptions {
  units?: number[];
  table: string;
  address: number;
  timeout: number;
  thorough?: boolean;
  dryRun?: boolean;
}

export interface ProbeOptions extends ReadOptions, BusOptions {
  unit: number;
  table: string;
  address: number;
  count: number;
  expect?: number;
  timeout?: number;
}

export interface TraceOptions {
  json?: boolean;
  frames: number;
}

export const DESCRIPTIONS = {
  status: 'show the state of the link, the outbox, the clock and the devices',
  doctor: 'check ports, meters, disk, clock and the way to the cloud, and say what to do',
  read: 'read a device now, without recording anything',
  probe: 'read raw registers and decode them in the usual types and every order',
  trace: "show the running daemon's frames on a bus: its polls, and its commands",
};

export const SERIAL_UNITS = '1-247';
/** The daemon does not wait for a slow reader, so this bounds what it may have to hold for one. */
export const MAX_TRACED_FRAMES = 20_000;

export function withReadOptions(command: Command): Command {
  return withQuirkOptions(command).option('--trace', TRACE_HELP);
}

export function withScanOptions(command: Command): Command {
  return withBusOptions(command, ', a list, or all')
    .addOption(option('--units <list>', `unit ids to try (default: ${SERIAL_UNITS}, and on TCP also 255 and 0)`, unitListSchema))
    .addOption(option('--timeout <duration>', 'how long to wait for each', timeoutSchema, '300ms'))
    .addOption(option('--table <table>', 'the table to read', z.enum(TABLES), 'holding'))
    .addOption(
      option('--address <address>', 'the address to read, for devices that ignore reads of others', numeric(addressSchema), '0'),
    )
    .option('--thorough', 'try every unit id at every line setting, even after one setting has worked')
    .option('--dry-run', 'leave the configuration as it is')
    .addHelpText(
      'after',
      '\nA serial port that is not in the configuration is tried at all common settings, unless one is given.',
    );
}

export function withProbeOptions(command: Command): Command {
  return withBusOptions(command)
    .addOption(option('--unit <id>', 'the unit to ask', numeric(unitSchema), '1'))
    .addOption(option('--table <table>', 'the table to read', z.enum(TABLES), 'holding'))
    .addOption(
      option('--address <address>', 'the first address, zero-based; decimal or 0x hexadecimal', numeric(addressSchema), '0'),
    )
    .addOption(option('--count <count>', 'how many registers or bits', numeric(wholeNumber(1, MAX_READ_REGISTERS)), '4'))
    .addOption(
      option(
        '--expect <value>',
        "a value from the meter's display: list the points that would give it",
        numeric(z.number('must be a number such as 230.1')),
      ),
    )
    .addOption(option('--timeout <duration>', "how long to wait (default: the bus's)", timeoutSchema));
}

export function withTraceOptions(command: Command, usualFrames: number): Command {
  const frames = numeric(wholeNumber(1, MAX_TRACED_FRAMES));
  return command.addOption(option('--frames <count>', 'stop after this many', frames, String(usualFrames)));
}
