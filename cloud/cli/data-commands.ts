import type { Command } from 'commander';
import { addAuditCommand } from './audit.ts';
import { addClockCommand } from './clock.ts';
import { addExportCommand } from './export.ts';
import { addRetentionCommand } from './retention.ts';
import { addTokenCommand } from './token.ts';

export function addDataCommands(program: Command): void {
  addTokenCommand(program);
  addAuditCommand(program);
  addExportCommand(program);
  addRetentionCommand(program);
  addClockCommand(program);
}
