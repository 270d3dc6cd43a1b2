import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { enroll } from '../config/enroll.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

export function addCommand(program: Command): void {
  gatewayCommand(program, 'enroll', 'join a cloud: set the id, URL, token and trusted certificate')
    .argument('<string>', 'what `holdfast-cloud gateway add` printed, or - to read it from standard input')
    .option('--force', 'enroll a gateway that is already enrolled under another id')
    .addHelpText('after', examples('sudo holdfast enroll hf1_…', 'sudo holdfast enroll - < pump-07.txt'))
    .action(async (given: string, options: CommonOptions & { force?: boolean }) => {
      const result = enroll(options.config, given === '-' ? await text(process.stdin) : given, options.force ?? false);
      printResult(options, result, ({ id, url, config, former_device_ids }) =>
        [
          `Enrolled as ${id} with ${url}, in ${config}.`,
          ...former_device_ids.map(
            (former) =>
              `${former} will start afresh as a device of ${id}, without its history, ratios and fleet rules. To keep those, ` +
              `write "id: ${former}" for it in the file, and run \`holdfast-cloud device move ${former} ${id}\`.`,
          ),
          'Next: `holdfast check`, then start or restart the gateway: `sudo systemctl restart holdfast`.',
        ].join('\n'),
      );
    });
}
