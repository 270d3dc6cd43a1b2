import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { messageOf, UsageError } from '../../shared/errors.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { fetchStatus } from '../status/fetch.ts';
import { formatStatus } from '../status/format.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

const WATCH_EVERY_MS = 1000;
const CLEAR_SCREEN = '\x1b[H\x1b[J';

async function status(options: CommonOptions & { watch?: boolean }): Promise<void> {
  if (!options.watch) return printResult(options, await fetchStatus(options.config), formatStatus);
  for (; ; await sleep(WATCH_EVERY_MS)) {
    try {
      const current = await fetchStatus(options.config);
      console.log(
        options.json ? JSON.stringify(current) : `${process.stdout.isTTY ? CLEAR_SCREEN : ''}${formatStatus(current)}\n`,
      );
    } catch (error) {
      // A restart of the daemon is just the kind of thing one watches.
      if (error instanceof UsageError) throw error;
      console.error(messageOf(error));
    }
  }
}

export function addCommand(program: Command): void {
  gatewayCommand(program, 'status', 'show the state of the link, the outbox, the clock and the devices')
    .option('-w, --watch', 'refresh every second; with --json, one line each time')
    .addHelpText('after', examples('holdfast status --watch', 'holdfast status --json'))
    .action(status);
}
