import type { Command } from 'commander';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { parsedBy, printResult } from '../../shared/text/command-line.ts';
import { addGateway } from '../registry/gateways.ts';
import { cloudCommand, type DatabaseOptions, withDatabase } from './options.ts';

export function addGatewayCommand(program: Command): void {
  const gateway = program.command('gateway').description('add gateways and manage their tokens');
  cloudCommand(gateway, 'add', 'register a gateway and print its token')
    .argument('<id>', 'its id', parsedBy(gatewayIdSchema))
    .action(async (id: string, options: DatabaseOptions) => {
      const token = await withDatabase(options, (db) => addGateway(db, id));
      printResult(options, { id, token }, () => token);
    });
}
