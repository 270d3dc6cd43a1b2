import { type Command, Option } from 'commander';

export interface CommonOptions {
  config: string;
  json?: boolean;
}

/** Adds a subcommand that takes `--config` and `--json`. */
export function gatewayCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .addOption(
      new Option('-c, --config <file>', 'configuration file').env('HOLDFAST_CONFIG').default('/etc/holdfast/gateway.yaml'),
    )
    .option('--json', 'print JSON');
}
