import { text } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { type Permission, permissionsSchema } from '../../shared/site/permissions.ts';
import { enroll } from '../config/enroll.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

function describeRemote(remote: string[]): string {
  if (remote.length === 0)
    return 'The cloud may not manage this gateway. To let it, add "remote: { diagnose: true, configure: true }".';
  const restores = remote.includes('configure') ? ' A gateway without devices gets the configuration that its id last ran.' : '';
  return `Remote management is on for: ${remote.join(', ')}. To turn it off, edit "remote" in the file.${restores}`;
}

export function addCommand(program: Command): void {
  gatewayCommand(program, 'enroll', 'join a cloud: set the id, URL, token and trusted certificate')
    .argument('<string>', 'what `holdfast-cloud gateway add` printed, or - to read it from standard input')
    .option('--force', 'enroll a gateway that is already enrolled under another id')
    .addOption(
      new Option('--allow <what...>', 'let the cloud do these too; a first enrolment allows diagnose and configure').choices(
        Object.keys(permissionsSchema.shape),
      ),
    )
    .addHelpText('after', examples('sudo holdfast enroll hf1_…', 'sudo holdfast enroll - < pump-07.txt'))
    .action(async (given: string, options: CommonOptions & { force?: boolean; allow?: Permission[] }) => {
      const result = enroll(
        options.config,
        given === '-' ? await text(process.stdin) : given,
        options.force ?? false,
        options.allow,
      );
      printResult(options, result, ({ id, url, config, former_device_ids, configured_as, remote }) =>
        [
          `Enrolled as ${id} with ${url}, in ${config}.`,
          describeRemote(remote),
          ...(configured_as
            ? [
                `What the cloud set for ${configured_as} no longer counts, and the file is in force. To carry it over: ` +
                  `\`holdfast-cloud config show ${configured_as} | holdfast-cloud config set ${id} - --force\`.`,
              ]
            : []),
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
