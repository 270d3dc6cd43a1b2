import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { codeOf, UsageError } from '../../shared/errors.ts';
import { packagePath } from '../../shared/package.ts';
import { examples } from '../../shared/process/command-line.ts';

const PROGRAM = packagePath('dist/demo.js');
const SHORTEST_MS = 1000;
const LONGEST_MS = 86_400_000;

async function demo(options: { for?: string }): Promise<void> {
  const [{ fork }, { durationBetween }, { parseOption }] = await Promise.all([
    import('node:child_process'),
    import('../../shared/text/units.ts'),
    import('../commission/option-values.ts'),
  ]);
  const forMs = parseOption('--for', durationBetween(SHORTEST_MS, LONGEST_MS).optional(), options.for);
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

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('run simulated meters, a gateway and a cloud on throw-away data')
    .option('--for <duration>', 'stop after this long (default: run until Ctrl-C)')
    .addHelpText('after', examples('holdfast demo', 'holdfast demo --for 30s'))
    .action(demo);
}
