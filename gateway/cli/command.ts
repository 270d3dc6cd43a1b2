import type { Command } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import type { CommandBody } from '../../shared/rules/events.ts';
import { type Config, loadConfig } from '../config/load.ts';
import { askDaemon, DaemonNotRunning } from '../platform/control-socket.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

async function runCommand(config: Config, params: { device: string; name: string }): Promise<CommandBody> {
  try {
    return await askDaemon<CommandBody>(config.dataDir, 'command', params);
  } catch (error) {
    if (!(error instanceof DaemonNotRunning)) throw error;
    return (await import('../daemon.ts')).Daemon.runOneCommand(config, params);
  }
}

function forPeople({ name, device, outcome, verified, detail }: CommandBody): string {
  const verdict = {
    done: verified ? 'done, and confirmed by reading it back' : 'done, but not confirmed by reading it back',
    unknown: 'outcome unknown, so check the device before you try again',
    failed: 'failed',
    refused: 'refused',
    expired: 'expired',
  }[outcome];
  return `${name} on ${device}: ${verdict}${detail && !verified ? ` (${detail})` : ''}`;
}

export function addCommand(program: Command): void {
  gatewayCommand(program, 'command <device> <name>', "run one of a device's declared writes, and record the result")
    .addHelpText('after', examples('holdfast command pump stop-pump', 'holdfast command pump stop-pump --json'))
    .action(async (device: string, name: string, options: CommonOptions) => {
      const result = await runCommand(loadConfig(options.config), { device, name });
      printResult(options, result, forPeople);
      if (result.outcome !== 'done') process.exitCode = 1;
    });
}
