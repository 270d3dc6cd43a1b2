import type { Command } from 'commander';
import { DESCRIPTIONS, type TraceOptions, withTraceOptions } from '../../shared/diagnosis/options.ts';
import { thisTerminal } from '../../shared/diagnosis/terminal.ts';
import { examples } from '../../shared/process/command-line.ts';
import { configuredBus } from '../commission/choose-bus.ts';
import { printFrames } from '../commission/session.ts';
import { loadConfig } from '../config/load.ts';
import { askDaemon, DaemonNotRunning } from '../platform/control-socket.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

export function addCommand(program: Command): void {
  withTraceOptions(gatewayCommand(program, 'trace [bus]', DESCRIPTIONS.trace), 1000)
    .addHelpText('after', examples('holdfast trace rs485', 'holdfast trace --frames 20 --json'))
    .action(async (name: string | undefined, options: CommonOptions & TraceOptions) => {
      const config = loadConfig(options.config);
      const params = { bus: configuredBus(config, name).name, frames: options.frames };
      await askDaemon(config.dataDir, 'trace', params, printFrames(thisTerminal(), options.json)).catch((error) => {
        throw error instanceof DaemonNotRunning
          ? new Error(`${error.message} Use \`holdfast read DEVICE --trace\` instead.`)
          : error;
      });
    });
}
