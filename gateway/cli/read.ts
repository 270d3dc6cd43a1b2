import type { Command } from 'commander';
import { DESCRIPTIONS, type ReadOptions, withReadOptions } from '../../shared/diagnosis/options.ts';
import { thisTerminal } from '../../shared/diagnosis/terminal.ts';
import { examples } from '../../shared/process/command-line.ts';
import { runRead } from '../commission/read-command.ts';
import { localSession } from '../commission/session.ts';
import { loadConfig } from '../config/load.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

export function addCommand(program: Command): void {
  withReadOptions(gatewayCommand(program, 'read <device>', DESCRIPTIONS.read))
    .addHelpText('after', examples('holdfast read main', 'holdfast read main --json', 'holdfast read main --trace'))
    .action(async (device: string, options: CommonOptions & ReadOptions) => {
      process.exitCode = await runRead(localSession(thisTerminal()), loadConfig(options.config), device, options);
    });
}
