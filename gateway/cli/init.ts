import { mkdirSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { codeOf, messageOf, UsageError } from '../../shared/errors.ts';
import { examples, printResult } from '../../shared/text/command-line.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

function starterFile(id: string, dataDir: string): string {
  return `# Holdfast gateway. After an edit, run \`holdfast check\`; a running daemon reloads on SIGHUP.
id: ${id}
data_dir: ${dataDir} # relative paths are relative to this file

# Without a cloud, the gateway measures and queues. \`holdfast enroll\` joins one.

# \`holdfast scan\` finds meters and prints these two sections, ready to append.
# buses:
#   rs485: { rtu: /dev/serial/by-id/usb-adapter, baud: 9600, parity: none, stop_bits: 1 }
#   lan: { tcp: "192.0.2.10:502" }
# devices:
#   - name: main
#     bus: rs485
#     unit: 1
#     every: 1s
#     profile: eastron-sdm630

`;
}

export function addInitCommand(program: Command): void {
  gatewayCommand(program, 'init', 'write a starter configuration; an existing file is never replaced')
    .option('--id <id>', "the gateway's id (default: the host name)")
    .option(
      '--data-dir <folder>',
      'where readings are queued (default: /var/lib/holdfast for a file in /etc, else "data" beside it)',
    )
    .addHelpText('after', examples('sudo holdfast init --id pump-07', 'holdfast init --config gateway.yaml'))
    .action(async (options: CommonOptions & { id?: string; dataDir?: string }) => {
      const { gatewayIdSchema } = await import('../../shared/ids.ts');
      const { parseOption } = await import('../commission/option-values.ts');
      const { stringify } = await import('yaml');
      const scalar = (text: string): string => stringify(text, { lineWidth: 0, blockQuote: false }).trim();
      const file = resolve(options.config);
      const id = parseOption('--id', gatewayIdSchema, options.id ?? hostname().replace(/[^\w-].*/, ''));
      const dataDir = options.dataDir ? resolve(options.dataDir) : file.startsWith('/etc/') ? '/var/lib/holdfast' : 'data';
      try {
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, starterFile(scalar(id), scalar(dataDir)), { flag: 'wx' });
      } catch (error) {
        if (codeOf(error) === 'EEXIST')
          throw new UsageError(`${file} already exists. Edit it, or name another file with --config.`);
        throw new Error(`Cannot write the file: ${messageOf(error)}\nUse sudo, or name another file with --config.`);
      }
      printResult(options, { file, id }, () => `Wrote ${file} for gateway ${id}. Next, find the meters with \`holdfast scan\`.`);
    });
}
