import { Command } from 'commander';
import { VERSION } from '../../shared/package.ts';
import { examples, runProgram } from '../../shared/process/command-line.ts';
import { addDemoCommand } from './demo.ts';
import { addDoctorCommand } from './doctor.ts';
import { addEnrollCommand } from './enroll.ts';
import { addOutboxCommands } from './outbox.ts';
import { addRuleCommands } from './rule-commands.ts';
import { addRunCommand } from './run.ts';
import { addSiteCommands } from './site-commands.ts';
import { addStatusCommand } from './status.ts';

const program = new Command('holdfast')
  .description('Reads meters over Modbus, and delivers every accepted reading exactly once.')
  .version(VERSION)
  .addHelpText('after', examples('holdfast demo', 'holdfast scan --help', 'holdfast status --watch'));

addDemoCommand(program);
addEnrollCommand(program);
addRunCommand(program);
addStatusCommand(program);
addDoctorCommand(program);
addSiteCommands(program);
addRuleCommands(program);
addOutboxCommands(program);

await runProgram(program);
