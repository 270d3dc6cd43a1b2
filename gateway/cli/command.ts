import type { Command } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import type { CommandBody } from '../../shared/rules/events.ts';
import { loadConfig } from '../config/load.ts';
import { askDaemon, whenStopped } from '../platform/control-socket.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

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
      const [config, params] = [loadConfig(options.config), { device, name }];
      const byItself = async (): Promise<CommandBody> => (await import('../daemon.ts')).Daemon.runOneCommand(config, params);
      const result = await askDaemon<CommandBody>(config.dataDir, 'command', params).catch(whenStopped(byItself));
      printResult(options, result, forPeople);
      if (result.outcome !== 'done') process.exitCode = 1;
    });
}
