import type { Command } from 'commander';
import { DESCRIPTIONS, type ProbeOptions, withProbeOptions } from '../../shared/diagnosis/options.ts';
import { thisTerminal } from '../../shared/diagnosis/terminal.ts';
import { examples } from '../../shared/process/command-line.ts';
import { chooseBus } from '../commission/choose-bus.ts';
import { runProbe } from '../commission/probe-command.ts';
import { localSession } from '../commission/session.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

export function addCommand(program: Command): void {
  withProbeOptions(gatewayCommand(program, 'probe', DESCRIPTIONS.probe))
    .addHelpText(
      'after',
      examples(
        'holdfast probe --unit 1 --table input --address 0',
        'holdfast probe --rtu /dev/ttyUSB0 --unit 3 --address 0x2000 --count 40 --expect 230',
      ),
    )
    .action((options: CommonOptions & ProbeOptions) => runProbe(localSession(thisTerminal()), chooseBus(options), options));
}
