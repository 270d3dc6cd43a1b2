import type { Command } from 'commander';
import { addCheckCommand } from './check.ts';
import { addInitCommand } from './init.ts';
import { addProbeCommand } from './probe.ts';
import { addProfilesCommand } from './profiles.ts';
import { addReadCommand } from './read.ts';
import { addScanCommand } from './scan.ts';
import { addSimulateCommand } from './simulate.ts';
import { addTraceCommand } from './trace.ts';

/** The commands for commissioning a site. */
export function addSiteCommands(program: Command): void {
  addInitCommand(program);
  addCheckCommand(program);
  addScanCommand(program);
  addReadCommand(program);
  addProbeCommand(program);
  addTraceCommand(program);
  addProfilesCommand(program);
  addSimulateCommand(program);
}
