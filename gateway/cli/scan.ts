import type { Command } from 'commander';
import * as z from 'zod';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { askSite, type SiteUpdate } from '../commission/ask-site.ts';
import { type BusOptions, chooseBus } from '../commission/choose-bus.ts';
import type { ScanResult } from '../commission/scan.ts';
import { scanReport } from '../commission/scan-report.ts';
import { TABLES } from '../modbus/request.ts';
import { addressSchema, timeoutSchema, unitListSchema } from '../profiles/points.ts';
import { printFrame, withBusOptions } from './bus-options.ts';
import { numeric, option } from './checked-option.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

interface ScanOptions extends CommonOptions, BusOptions {
  units: number[];
  table: string;
  address: number;
  timeout: number;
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
  const { bus, site, configured, sweep } = chooseBus(options);
  const { units, table, address, timeout, trace } = options;
  const params = { bus: bus.name, units, sweep, table, address, timeout: `${timeout}ms`, trace };
  const result = await askSite<ScanResult>(site, 'scan', params, progressPrinter(process.stderr.isTTY && !trace));
  const configuration = scanReport(result, bus, configured);
  printResult(options, { ...result, configuration }, () => configuration);
  if (result.found.length === 0) process.exitCode = 1;
}

export function addCommand(program: Command): void {
  withBusOptions(
    gatewayCommand(program, 'scan', 'find and identify meters, and print configuration for them; it only reads'),
    ', a list, or all',
  )
    .addOption(option('--units <list>', 'unit ids to try', unitListSchema, '1-247'))
    .addOption(option('--timeout <duration>', 'how long to wait for each', timeoutSchema, '300ms'))
    .addOption(option('--table <table>', 'the table to read', z.enum(TABLES), 'holding'))
    .addOption(
      option('--address <address>', 'the address to read, for devices that ignore reads of others', numeric(addressSchema), '0'),
    )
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
