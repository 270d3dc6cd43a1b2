import { type Command, Option } from 'commander';
import { UsageError } from '../../shared/errors.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { type Cell, formatTable } from '../../shared/text/table.ts';
import type { BusOptions } from '../commission/choose-bus.ts';
import type { Decoding, ProbeResult } from '../commission/probe.ts';
import { ORDERS } from '../modbus/registers.ts';
import { printFrame, withBusOptions } from './bus-options.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

interface ProbeOptions extends CommonOptions, BusOptions {
  unit: string;
  table: string;
  address: string;
  count: string;
  expect?: string;
  timeout?: string;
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

function forPeople(result: ProbeResult, expected: string | undefined): string {
  const { table, decodings } = result;
  if (decodings.length === 0) return registerTable(result);
  if (expected === undefined) {
    return `${registerTable(result)}\n\n${decodingTable(decodings)}\n\n* is plausible. To find a value from the meter's display, add --expect.`;
  }
  const matches = decodings
    .filter(({ plausible }) => plausible)
    .map(
      ({ address, type, order, scale, value }) =>
        `  - { name: NAME, table: ${table}, address: ${address}, type: ${type}, order: ${order}, scale: ${scale} } # ${value}`,
    );
  const verdict = matches.length > 0 ? `These points give about ${expected}:` : `Nothing here gives about ${expected}.`;
  const caution =
    "Only the address in the meter's manual is certain: one off, in the other word order, also gives nearly the right value.";
  return [registerTable(result), '', verdict, ...matches, ...(matches.length > 1 ? [caution] : [])].join('\n');
}

async function probe(options: ProbeOptions): Promise<void> {
  const { askSite } = await import('../commission/ask-site.ts');
  const { chooseBus } = await import('../commission/choose-bus.ts');
  const { bus, site, sweep } = chooseBus(options);
  if (sweep && sweep.length > 1) throw new UsageError('probe takes one baud rate and parity. `holdfast scan` tries several.');
  const { table, timeout, trace } = options;
  const [unit, address, count, expect] = [options.unit, options.address, options.count, options.expect].map(
    (text) => text && Number(text),
  );
  const params = { bus: bus.name, unit, table, address, count, expect, settings: sweep?.[0], timeout, trace };
  printResult(options, await askSite<ProbeResult>(site, 'probe', params, printFrame), (result) =>
    forPeople(result, options.expect),
  );
}

export function addProbeCommand(program: Command): void {
  withBusOptions(gatewayCommand(program, 'probe', 'read raw registers and decode them in every type and order'))
    .option('--unit <id>', 'the unit to ask', '1')
    .addOption(
      new Option('--table <table>', 'the table to read').choices(['holding', 'input', 'coil', 'discrete']).default('holding'),
    )
    .option('--address <address>', 'the first address, zero-based; decimal or 0x hexadecimal', '0')
    .option('--count <count>', 'how many registers or bits', '4')
    .option('--expect <value>', "a value from the meter's display: list the points that would give it")
    .option('--timeout <duration>', "how long to wait (default: the bus's)")
    .addHelpText(
      'after',
      examples(
        'holdfast probe --unit 1 --table input --address 0',
        'holdfast probe --rtu /dev/ttyUSB0 --unit 3 --address 0x2000 --count 40 --expect 230',
      ),
    )
    .action(probe);
}
