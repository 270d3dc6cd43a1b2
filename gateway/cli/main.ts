import { Command } from 'commander';
import { VERSION } from '../../shared/package.ts';
import { examples, runProgram } from '../../shared/process/command-line.ts';

/** Only the command that is run is loaded, so each may import what it needs and the daemon carries none of it. */
const COMMANDS: Record<string, () => Promise<{ addCommand(program: Command): void }>> = {
  demo: () => import('./demo.ts'),
  enroll: () => import('./enroll.ts'),
  run: () => import('./run.ts'),
  status: () => import('./status.ts'),
  doctor: () => import('./doctor.ts'),
  init: () => import('./init.ts'),
  check: () => import('./check.ts'),
  config: () => import('./config.ts'),
  scan: () => import('./scan.ts'),
  read: () => import('./read.ts'),
  probe: () => import('./probe.ts'),
  trace: () => import('./trace.ts'),
  profiles: () => import('./profiles.ts'),
  simulate: () => import('./simulate.ts'),
  alarms: () => import('./alarms.ts'),
  command: () => import('./command.ts'),
  rules: () => import('./rules.ts'),
  outbox: () => import('./outbox.ts'),
  update: () => import('./update.ts'),
};

const program = new Command('holdfast')
  .description('Reads meters over Modbus, and delivers every accepted reading exactly once.')
  .version(VERSION)
  .addHelpText('after', examples('holdfast demo', 'holdfast scan --help', 'holdfast status --watch'));

const named = Object.entries(COMMANDS).find(([name]) => name === process.argv[2]);
for (const [, load] of named ? [named] : Object.entries(COMMANDS)) (await load()).addCommand(program);

await runProgram(program);
