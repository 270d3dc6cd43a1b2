import type { Command } from 'commander';
import { addAlarmsCommand } from './alarms.ts';
import { addDeviceCommandCommand } from './command.ts';
import { addContactCommand } from './contact.ts';
import { addDeliveryCommand } from './delivery.ts';
import { addRulesCommand } from './rules.ts';
import { addTemplateCommand } from './template.ts';

export function addRuleCommands(program: Command): void {
  addRulesCommand(program);
  addAlarmsCommand(program);
  addContactCommand(program);
  addTemplateCommand(program);
  addDeliveryCommand(program);
  addDeviceCommandCommand(program);
}
