import type { Command } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { upgradeDatabase } from './database.ts';
import { cloudCommand, type DatabaseOptions } from './options.ts';

export function addMigrateCommand(program: Command): void {
  cloudCommand(program, 'migrate', 'upgrade the database, as `serve` does; older versions then refuse to start on it')
    .addHelpText('after', examples('pg_dump --format=custom --file=holdfast.dump "$DATABASE_URL" && holdfast-cloud migrate'))
    .action(async (options: DatabaseOptions) => {
      printResult(options, { applied: await upgradeDatabase(options) }, ({ applied }) =>
        [...applied.map((name) => `Applied ${name}`), 'The database is up to date.'].join('\n'),
      );
    });
}
