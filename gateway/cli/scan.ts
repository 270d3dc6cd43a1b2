import { type Command, Option } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import type { SiteUpdate } from '../commission/ask-site.ts';
import type { BusOptions } from '../commission/choose-bus.ts';
import type { ScanResult } from '../commission/scan.ts';
import { printFrame, withBusOptions } from './bus-options.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

interface ScanOptions extends CommonOptions, BusOptions {
  units: string;
  table: string;
  address: string;
  timeout: string;
  trace?: boolean;
}

const BAR_WIDTH = 24;
const CLEAR_LINE = '\r\x1b[K';

/** Finds are announced as they come, so that a scan can be interrupted once it has shown enough. */
function progressPrinter(withBar: boolean): (update: SiteUpdate) => void {
  const startMs = performance.now();
  let announced = 0;
  return (update) => {
    printFrame(update);
    if (!update.scan) return;
    const { done, total, found } = update.scan;
    if (withBar) process.stderr.write(CLEAR_LINE);
    for (const unit of found.slice(announced)) console.error(`Unit ${unit} answers.`);
    announced = found.length;
    if (!withBar || done === total) return;
    const bar = '#'.repeat(Math.round((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, '.');
    const leftSeconds = Math.ceil(((performance.now() - startMs) * (total - done)) / done / 1000);
    process.stderr.write(`[${bar}] ${done}/${total}, ${found.length} found, about ${leftSeconds}s left`);
  };
}

async function scan(options: ScanOptions): Promise<void> {
  const { askSite } = await import('../commission/ask-site.ts');
  const { chooseBus } = await import('../commission/choose-bus.ts');
  const { numberOption, parseOption, unitListSchema } = await import('../commission/option-values.ts');
  const { scanReport } = await import('../commission/scan-report.ts');
  const { addressSchema } = await import('../profiles/points.ts');
  const { bus, site, configured, sweep } = chooseBus(options);
  const { table, timeout, trace } = options;
  const units = parseOption('--units', unitListSchema, options.units);
  const address = parseOption('--address', numberOption(addressSchema), options.address);
  const params = { bus: bus.name, units, sweep, table, address, timeout, trace };
  const result = await askSite<ScanResult>(site, 'scan', params, progressPrinter(process.stderr.isTTY && !trace));
  const configuration = scanReport(result, bus, configured);
  printResult(options, { ...result, configuration }, () => configuration);
  if (result.found.length === 0) process.exitCode = 1;
}

export function addScanCommand(program: Command): void {
  withBusOptions(
    gatewayCommand(program, 'scan', 'find and identify meters, and print configuration for them; it only reads'),
    ', a list, or all',
  )
    .option('--units <list>', 'unit ids to try', '1-247')
    .option('--timeout <duration>', 'how long to wait for each', '300ms')
    .addOption(
      new Option('--table <table>', 'the table to read').choices(['holding', 'input', 'coil', 'discrete']).default('holding'),
    )
    .option('--address <address>', 'the address to read, for devices that ignore reads of others', '0')
    .addHelpText(
      'after',
      examples(
        'holdfast scan --rtu /dev/ttyUSB0 --units 1-20',
        'holdfast scan --rtu /dev/ttyUSB0 --baud all --parity all --units 1-3',
        'holdfast scan --tcp 192.0.2.10:502 --units 1,255 >> gateway.yaml',
      ),
    )
    .action(scan);
}
