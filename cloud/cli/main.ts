import { setDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';
import { Command } from 'commander';
import { VERSION } from '../../shared/package.ts';
import { examples, runProgram } from '../../shared/process/command-line.ts';
import { addDataCommands } from './data-commands.ts';
import { addRegistryCommands } from './registry-commands.ts';
import { addRuleCommands } from './rule-commands.ts';

// Node gives each address of a name 250 ms, so a distant database, broker or mail server would never connect. This allows for a lost SYN.
setDefaultAutoSelectFamilyAttemptTimeout(2500);

const program = new Command('holdfast-cloud')
  .description('Stores what Holdfast gateways measure in PostgreSQL, exactly once.')
  .version(VERSION)
  .addHelpText(
    'after',
    examples(
      'export DATABASE_URL=postgres://holdfast@localhost/holdfast',
      'holdfast-cloud serve',
      'holdfast-cloud gateway add pump-07',
    ),
  );

addRegistryCommands(program);
addDataCommands(program);
addRuleCommands(program);

await runProgram(program);
