import type { Command } from 'commander';
import { type ScanOptions, withScanOptions } from '../../shared/diagnosis/options.ts';
import { quirksOf } from '../../shared/diagnosis/quirk-options.ts';
import { thisTerminal } from '../../shared/diagnosis/terminal.ts';
import { examples } from '../../shared/process/command-line.ts';
import { stopRequested } from '../../shared/process/signals.ts';
import type { SiteToAsk } from '../commission/ask-site.ts';
import { type ChosenBus, chooseBus } from '../commission/choose-bus.ts';
import { runScan } from '../commission/scan-command.ts';
import { concludeScan } from '../commission/scan-outcome.ts';
import { localSession } from '../commission/session.ts';
import { askDaemon, whenStopped } from '../platform/control-socket.ts';
import type { Status } from '../status/status.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

/** A daemon that has not been reloaded since an earlier scan added this bus does not own it yet. */
async function siteFor({ bus, site }: ChosenBus): Promise<SiteToAsk> {
  const status = site.dataDir === null ? null : await askDaemon<Status>(site.dataDir, 'status').catch(whenStopped(() => null));
  return status && !status.buses.some(({ name }) => name === bus.name) ? { ...site, dataDir: null } : site;
}

async function scan(options: CommonOptions & ScanOptions): Promise<void> {
  const chosen = chooseBus(options);
  const stop = new AbortController();
  void stopRequested().then(() => stop.abort());
  const session = localSession(thisTerminal(process.stderr.isTTY === true && !options.trace), stop.signal);
  process.exitCode = await runScan(session, { ...chosen, site: await siteFor(chosen) }, options, {
    stopsWith: 'Ctrl-C',
    conclude: (result) => concludeScan(result, options, quirksOf(options)),
  });
}

export function addCommand(program: Command): void {
  const description = 'find and identify devices, and add them to the configuration; on the bus it only reads';
  withScanOptions(gatewayCommand(program, 'scan', description))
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
