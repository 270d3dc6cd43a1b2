import type { Command } from 'commander';
import { addAlarmsCommand } from './alarms.ts';
import { addCommandCommand } from './command.ts';
import { addRulesCommand } from './rules.ts';

export function addRuleCommands(program: Command): void {
  addAlarmsCommand(program);
  addCommandCommand(program);
  addRulesCommand(program);
}
