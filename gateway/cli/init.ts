import type { Command } from 'commander';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { option } from '../../shared/process/checked-option.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { type StarterOptions, writeStarterFile } from '../commission/starter-file.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

export function addCommand(program: Command): void {
  gatewayCommand(program, 'init', 'write a starter configuration; an existing file is never replaced')
    .addOption(option('--id <id>', "the gateway's id (default: the host name)", gatewayIdSchema))
    .option(
      '--data-dir <folder>',
      'where readings are queued (default: /var/lib/holdfast for a file in /etc, else "data" beside it)',
    )
    .addHelpText('after', examples('sudo holdfast init --id pump-07', 'holdfast init --config gateway.yaml'))
    .action((options: CommonOptions & StarterOptions) => {
      printResult(
        options,
        writeStarterFile(options),
        ({ file, id }) => `Wrote ${file} for gateway ${id}. Next, find the devices with \`holdfast scan\`.`,
      );
    });
}
