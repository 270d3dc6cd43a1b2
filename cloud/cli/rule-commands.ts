import type { Command } from 'commander';

export function addRuleCommands(_program: Command): void {}
