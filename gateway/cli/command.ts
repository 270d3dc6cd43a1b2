import type { Command } from 'commander';
import { option } from '../../shared/process/checked-option.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { valueOptionSchema } from '../../shared/rules/command-schemas.ts';
import { commandText } from '../../shared/rules/command-value.ts';
import { type CommandBody, outcomeOf } from '../../shared/rules/events.ts';
import { loadConfig } from '../config/load.ts';
import { askDaemon, whenStopped } from '../platform/control-socket.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

function forPeople(result: CommandBody): string {
  const { device, verified, detail } = result;
  const verdict = {
    done: verified ? 'done, and confirmed by reading it back' : 'done, but not confirmed by reading it back',
    accepted: 'accepted, so check the device and do not send it again',
    unknown: 'outcome unknown, so check the device before you try again',
    failed: 'failed',
    already_written: 'not needed',
    refused: 'refused',
    expired: 'expired',
  }[outcomeOf(result)];
  return `${commandText(result)} on ${device}: ${verdict}${detail && !verified ? ` (${detail})` : ''}`;
}

export function addCommand(program: Command): void {
  gatewayCommand(program, 'command <device> <name>', "run one of a device's declared writes, and record the result")
    .addOption(option('--value <number>', 'for a command that takes one, in its unit', valueOptionSchema))
    .addHelpText('after', examples('holdfast command pump stop-pump', 'holdfast command vsd speed --value 42.5'))
    .action(async (device: string, name: string, options: CommonOptions & { value?: number }) => {
      const [config, params] = [loadConfig(options.config), { device, name, value: options.value }];
      const byItself = async (): Promise<CommandBody> => (await import('../daemon.ts')).Daemon.runOneCommand(config, params);
      const result = await askDaemon<CommandBody>(config.dataDir, 'command', params).catch(whenStopped(byItself));
      printResult(options, result, forPeople);
      if (result.outcome !== 'done') process.exitCode = 1;
    });
}
