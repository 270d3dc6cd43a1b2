import type { Command } from 'commander';
import * as z from 'zod';
import { messageOf } from '../../shared/errors.ts';
import { TABLES } from '../../shared/modbus/request.ts';
import { isSerial } from '../../shared/modbus/transport.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { stopRequested } from '../../shared/process/signals.ts';
import { addressSchema, timeoutSchema, unitListSchema } from '../../shared/profiles/points.ts';
import { formatDuration } from '../../shared/text/units.ts';
import { askSite, type SiteToAsk, type SiteUpdate } from '../commission/ask-site.ts';
import { type BusOptions, type ChosenBus, chooseBus } from '../commission/choose-bus.ts';
import { concludeScan } from '../commission/scan-outcome.ts';
import { COMMON_ASCII_SETTINGS, COMMON_SETTINGS, FACTORY_IDS } from '../commission/scan-plan.ts';
import { describeUnit } from '../commission/scan-report.ts';
import { emptyResult, type ScanProgress, type ScanResult } from '../commission/scan-result.ts';
import { askDaemon, whenStopped } from '../platform/control-socket.ts';
import type { Status } from '../status/status.ts';
import { printFrame, withBusOptions } from './bus-options.ts';
import { numeric, option } from './checked-option.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';
import { type QuirkOptions, quirksOf } from './quirk-options.ts';

interface ScanOptions extends CommonOptions, BusOptions, QuirkOptions {
  units?: number[];
  table: string;
  address: number;
  timeout: number;
  thorough?: boolean;
  dryRun?: boolean;
  trace?: boolean;
}

const BAR_WIDTH = 24;
const CLEAR_LINE = '\r\x1b[K';
const SERIAL_UNITS = '1-247';
/** A TCP device may answer only as 255 or 0. */
const TCP_UNITS = '1-247,255,0';

/** Shows findings as they come, and keeps them for a scan that is cut short. */
class Progress {
  result = emptyResult();
  #hasBegun = false;

  constructor(private readonly withBar: boolean) {}

  readonly onUpdate = (update: SiteUpdate): void => {
    printFrame(update);
    if (!update.scan) return;
    this.clearBar();
    this.#announce(update.scan);
    const { done, total, found } = update.scan;
    if (!this.withBar || done === total) return;
    const bar = '#'.repeat(Math.round((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, '.');
    process.stderr.write(`[${bar}] ${done}/${total}, ${found.length} found, about ${timeLeft(update.scan)} left`);
  };

  clearBar(): void {
    if (this.withBar) process.stderr.write(CLEAR_LINE);
  }

  #announce(progress: ScanProgress): void {
    const { result = this.result } = progress;
    if (!this.#hasBegun)
      console.error(
        `Scanning, the likeliest first: about ${timeLeft(progress)} if nothing answers. Ctrl-C keeps what was found.`,
      );
    this.#hasBegun = true;
    for (const unit of result.unidentified) if (!this.result.unidentified.includes(unit)) console.error(`Unit ${unit} answers.`);
    for (const found of result.found.slice(this.result.found.length))
      console.error(describeUnit(found) + (progress.left_ms > 0 ? ` About ${timeLeft(progress)} left.` : ''));
    this.result = result;
  }
}

function timeLeft({ left_ms }: ScanProgress): string {
  return formatDuration(1000 * Math.ceil(left_ms / 1000));
}

function paramsOf(options: ScanOptions, { bus, site, sweep }: ChosenBus): object {
  const { table, address, timeout, trace, thorough } = options;
  const { kind } = bus.transport;
  const units = options.units ?? unitListSchema.parse(kind === 'tcp' ? TCP_UNITS : SERIAL_UNITS);
  const isUnknownLine = isSerial(bus.transport) && site.dataDir === null;
  const common = kind === 'ascii' ? COMMON_ASCII_SETTINGS : COMMON_SETTINGS;
  const others = thorough ? units.length : sweep ? FACTORY_IDS.length : 0;
  return {
    bus: bus.name,
    units,
    sweep: sweep ?? (isUnknownLine ? common : undefined),
    others,
    table,
    address,
    timeout: `${timeout}ms`,
    trace,
    quirks: quirksOf(options),
  };
}

/** A daemon that has not been reloaded since an earlier scan added this bus does not own it yet. */
async function siteFor({ bus, site }: ChosenBus): Promise<SiteToAsk> {
  const status = site.dataDir === null ? null : await askDaemon<Status>(site.dataDir, 'status').catch(whenStopped(() => null));
  return status && !status.buses.some(({ name }) => name === bus.name) ? { ...site, dataDir: null } : site;
}

async function scan(options: ScanOptions): Promise<void> {
  const chosen = chooseBus(options);
  const progress = new Progress(process.stderr.isTTY && !options.trace);
  const stop = new AbortController();
  void stopRequested().then(() => stop.abort());
  let complete = true;
  try {
    const result = await askSite<ScanResult>(
      await siteFor(chosen),
      'scan',
      paramsOf(options, chosen),
      progress.onUpdate,
      stop.signal,
    );
    if (!('unidentified' in result)) throw new Error('The running daemon is older than this command. Restart it.');
    progress.result = result;
  } catch (error) {
    if (!stop.signal.aborted && progress.result.found.length === 0) throw error;
    complete = false;
    progress.clearBar();
    console.error(`The scan is incomplete: ${stop.signal.aborted ? 'it was interrupted' : messageOf(error)}.`);
  }
  const { result } = progress;
  const outcome = concludeScan(result, options, quirksOf(options));
  printResult(options, { ...result, complete, ...outcome }, () => outcome.configuration);
  if (result.found.length === 0 || (!complete && !stop.signal.aborted)) process.exitCode = 1;
}

export function addCommand(program: Command): void {
  withBusOptions(
    gatewayCommand(program, 'scan', 'find and identify devices, and add them to the configuration; on the bus it only reads'),
    ', a list, or all',
  )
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
    )
    .addHelpText(
      'after',
      examples(
        'holdfast scan --rtu /dev/ttyUSB0',
        'holdfast scan --bus rs485 --baud all --parity all --units 1-20',
        'holdfast scan --tcp 192.0.2.10:502 --units 1,255 --dry-run',
      ),
    )
    .action(scan);
}
