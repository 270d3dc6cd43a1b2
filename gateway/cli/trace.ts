import type { Command } from 'commander';
import { examples } from '../../shared/process/command-line.ts';
import { wholeNumber } from '../../shared/profiles/points.ts';
import { MAX_TRACED_FRAMES, type TracedFrame } from '../commission/bus-access.ts';
import { configuredBus } from '../commission/choose-bus.ts';
import { loadConfig } from '../config/load.ts';
import { askDaemon, DaemonNotRunning } from '../platform/control-socket.ts';
import { formatFrame } from './bus-options.ts';
import { numeric, option } from './checked-option.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

export function addCommand(program: Command): void {
  gatewayCommand(program, 'trace [bus]', "show the running daemon's frames on a bus: its polls, and its commands")
    .addOption(option('--frames <count>', 'stop after this many', numeric(wholeNumber(1, MAX_TRACED_FRAMES)), '1000'))
    .addHelpText('after', examples('holdfast trace rs485', 'holdfast trace --frames 20 --json'))
    .action(async (name: string | undefined, options: CommonOptions & { frames: number }) => {
      const config = loadConfig(options.config);
      const params = { bus: configuredBus(config, name).name, frames: options.frames };
      const print = ({ frame }: { frame: TracedFrame }): void =>
        console.log(options.json ? JSON.stringify(frame) : formatFrame(frame));
      await askDaemon(config.dataDir, 'trace', params, print).catch((error) => {
        throw error instanceof DaemonNotRunning
          ? new Error(`${error.message} Use \`holdfast read DEVICE --trace\` instead.`)
          : error;
      });
    });
}
