import { fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { codeOf, UsageError } from '../../shared/errors.ts';
import { packagePath } from '../../shared/package.ts';
import { option } from '../../shared/process/checked-option.ts';
import { examples } from '../../shared/process/command-line.ts';
import { durationBetween } from '../../shared/text/units.ts';

const PROGRAM = packagePath('dist/demo.js');
const SHORTEST_MS = 1000;
const LONGEST_MS = 86_400_000;

async function demo({ for: forMs }: { for?: number }): Promise<void> {
  if (!existsSync(PROGRAM)) {
    throw new UsageError(
      'The demo needs the cloud, and this installation has only the gateway. ' +
        'Run it from the npm package or the source, or try `holdfast simulate` here.',
    );
  }
  // In a process group of its own: Ctrl-C must not stop the demo's gateway before its queue has drained.
  const child = fork(PROGRAM, forMs ? [String(forMs)] : [], { detached: true, stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.connected && child.disconnect());
  const [status] = await once(child, 'exit');
  process.exitCode = status ?? 1;
  try {
    // A demo that was killed has left its gateway behind.
    process.kill(-(child.pid as number), 'SIGKILL');
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
}

export function addCommand(program: Command): void {
  program
    .command('demo')
    .description('run simulated meters, a gateway and a cloud on throw-away data')
    .addOption(
      option('--for <duration>', 'stop after this long (default: run until Ctrl-C)', durationBetween(SHORTEST_MS, LONGEST_MS)),
    )
    .addHelpText('after', examples('holdfast demo', 'holdfast demo --for 30s'))
    .action(demo);
}
