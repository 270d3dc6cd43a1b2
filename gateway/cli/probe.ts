import type { Command } from 'commander';
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { ORDERS } from '../../shared/modbus/registers.ts';
import { MAX_READ_REGISTERS, TABLES } from '../../shared/modbus/request.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { addressSchema, timeoutSchema, unitSchema, wholeNumber } from '../../shared/profiles/points.ts';
import { type Cell, formatTable } from '../../shared/text/table.ts';
import { askSite } from '../commission/ask-site.ts';
import { type BusOptions, chooseBus } from '../commission/choose-bus.ts';
import type { Decoding, ProbeResult } from '../commission/probe.ts';
import { printFrame, withBusOptions } from './bus-options.ts';
import { numeric, option } from './checked-option.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';
import { type QuirkOptions, quirksOf } from './quirk-options.ts';

interface ProbeOptions extends CommonOptions, BusOptions, QuirkOptions {
  unit: number;
  table: string;
  address: number;
  count: number;
  expect?: number;
  timeout?: number;
  trace?: boolean;
}

function cellOf(decoding: Decoding | undefined): string {
  if (!decoding) return '';
  const { value, plausible, type } = decoding;
  if (plausible) return `${value} *`;
  return type.startsWith('f') && typeof value === 'number' && value !== 0 ? value.toPrecision(4) : String(value);
}

function registerTable({ registers, decodings }: ProbeResult): string {
  if (decodings.length === 0)
    return formatTable([['ADDRESS', 'VALUE'], ...registers.map(({ address, value }) => [address, value])]);
  const rows = registers.map(({ address, value }) => {
    const text = String.fromCharCode(value >> 8, value & 0xff).replace(/[^ -~]/g, '.');
    return [address, value.toString(16).toUpperCase().padStart(4, '0'), value.toString(2).padStart(16, '0'), text];
  });
  return formatTable([['ADDRESS', 'HEX', 'BITS', 'TEXT'], ...rows]);
}

function decodingTable(decodings: Decoding[]): string {
  const rows: Cell[][] = decodings
    .filter(({ order }) => order === 'ABCD')
    .map(({ address, type }) => {
      const own = decodings.filter((decoding) => decoding.address === address && decoding.type === type);
      return [address, type, ...ORDERS.map((order) => cellOf(own.find((decoding) => decoding.order === order)))];
    });
  return formatTable([['ADDRESS', 'TYPE', ...ORDERS], ...rows]);
}

function forPeople(result: ProbeResult, expected: number | undefined): string {
  const { table, decodings } = result;
  if (decodings.length === 0) return registerTable(result);
  if (expected === undefined) {
    return `${registerTable(result)}\n\n${decodingTable(decodings)}\n\n* is plausible. To find a value from the meter's display, add --expect.`;
  }
  const matches = decodings
    .filter(({ plausible }) => plausible)
    .map(
      ({ address, type, order, byte, scale, value }) =>
        `  - { name: NAME, table: ${table}, address: ${address}, type: ${type}, ${byte ? `byte: ${byte}` : `order: ${order}`}, scale: ${scale} } # ${value}`,
    );
  const verdict = matches.length > 0 ? `These points give about ${expected}:` : `Nothing here gives about ${expected}.`;
  const caution =
    "Only the address in the meter's manual is certain: one off, in the other word order, also gives nearly the right value.";
  return [registerTable(result), '', verdict, ...matches, ...(matches.length > 1 ? [caution] : [])].join('\n');
}

async function probe(options: ProbeOptions): Promise<void> {
  const { bus, site, sweep } = chooseBus(options);
  if (sweep && sweep.length > 1) throw new UsageError('probe takes one baud rate and parity. `holdfast scan` tries several.');
  const { unit, table, address, count, expect, trace } = options;
  const timeout = options.timeout && `${options.timeout}ms`;
  const params = {
    bus: bus.name,
    unit,
    table,
    address,
    count,
    expect,
    settings: sweep?.[0],
    timeout,
    trace,
    quirks: quirksOf(options),
  };
  printResult(options, await askSite<ProbeResult>(site, 'probe', params, printFrame), (result) => forPeople(result, expect));
}

export function addCommand(program: Command): void {
  withBusOptions(gatewayCommand(program, 'probe', 'read raw registers and decode them in the usual types and every order'))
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
    .addOption(option('--timeout <duration>', "how long to wait (default: the bus's)", timeoutSchema))
    .addHelpText(
      'after',
      examples(
        'holdfast probe --unit 1 --table input --address 0',
        'holdfast probe --rtu /dev/ttyUSB0 --unit 3 --address 0x2000 --count 40 --expect 230',
      ),
    )
    .action(probe);
}
