import type { Command } from 'commander';
import * as z from 'zod';
import { PARITIES } from '../../shared/modbus/transport.ts';
import { numeric, option } from '../../shared/process/checked-option.ts';
import { examples, parsedBy } from '../../shared/process/command-line.ts';
import { wholeNumber } from '../../shared/profiles/points.ts';
import { baudSchema, dataBitsSchema, stopBitsSchema } from '../../shared/site/buses.ts';
import { formatTable } from '../../shared/text/table.ts';
import { durationBetween } from '../../shared/text/units.ts';
import { QUIRK_NAMES, type SimulatedQuirks, simulatedQuirkSchema } from '../simulate/quirks.ts';
import { type Serving, type SimulateOptions, serveSimulation } from '../simulate/serve.ts';

const portSchema = numeric(wholeNumber(0, 0xffff));

function forPeople({ listening, units }: Serving): string {
  const ports = Object.entries(listening).flatMap(([kind, where]) => (where ? `Serving ${kind} on ${where}` : []));
  return [formatTable([['UNIT', 'PROFILE'], ...units.map(({ unit, profile }) => [unit, profile])]), ...ports].join('\n');
}

async function simulate(meters: string[], options: SimulateOptions & { json?: boolean }): Promise<void> {
  const print = (event: object, text: string): void => console.log(options.json ? JSON.stringify(event) : text);
  const serving = await serveSimulation(meters, options, {
    onWrite: (unit, { table, address, values }) =>
      print({ write: { unit, table, address, values } }, `Unit ${unit}: ${table} ${address} = ${values.join(' ')}`),
    onPortLost(path, reason): void {
      console.error(`${path}: ${reason}`);
      process.exit(1);
    },
  });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(0));
  print(serving, forPeople(serving));
}

export function addCommand(program: Command): void {
  program
    .command('simulate')
    .description('serve simulated meters over TCP or a serial port')
    .argument('[meters...]', 'profiles, as PROFILE or UNITS=PROFILE (default: one eastron-sdm630)')
    .addOption(
      option('--tcp <port>', 'serve Modbus TCP; 0 picks a free port (default: 5020, if nothing else is served)', portSchema),
    )
    .addOption(option('--rtu-over-tcp <port>', 'serve RTU frames over TCP, like a converter', portSchema))
    .option('--rtu <path>', 'serve RTU on a serial port or pty')
    .addOption(option('--ascii-over-tcp <port>', 'serve ASCII frames over TCP', portSchema))
    .option('--ascii <path>', 'serve Modbus ASCII on a serial port or pty')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .addOption(option('--baud <rate>', 'frames take as long as they would at this rate', numeric(baudSchema)))
    .addOption(option('--parity <parity>', 'of the serial line (default: none; even for ASCII)', z.enum(PARITIES)))
    .addOption(option('--data-bits <bits>', '7 or 8 (default: 8; 7 for ASCII)', numeric(dataBitsSchema)))
    .addOption(option('--stop-bits <bits>', '1 or 2', numeric(stopBitsSchema), '1'))
    .addOption(option('--delay <duration>', 'how long a meter takes to answer', durationBetween(0, 60_000)))
    .option('--echo', 'repeat each RTU request, as some adapters do')
    .option(
      '--quirk <name>',
      `bend the protocol; may be repeated: ${QUIRK_NAMES.join(', ')}`,
      (text, earlier: SimulatedQuirks = {}) => ({ ...earlier, ...parsedBy(simulatedQuirkSchema)(text) }),
    )
    .addOption(option('--seed <number>', 'for noise and faults', numeric(wholeNumber(0, 2 ** 22)), '1'))
    .option('--scenario <file>', 'units and timed faults, in YAML')
    .option('--json', 'print JSON, one line for the start and one for each write')
    .addHelpText(
      'after',
      examples(
        'holdfast simulate',
        'holdfast simulate 1-20=eastron-sdm630 chint-dtsu666-101e --tcp 5020',
        'holdfast simulate sunspec',
        'holdfast simulate --quirk deaf=5s --quirk one-connection',
        'holdfast simulate --rtu /tmp/meters --baud 9600 --scenario faults.yaml',
      ),
    )
    .action(simulate);
}
