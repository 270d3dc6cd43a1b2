import type { Command } from 'commander';
import { addGatewayCommand } from './gateway.ts';
import { addServeCommand } from './serve.ts';

export function addRegistryCommands(program: Command): void {
  addServeCommand(program);
  addGatewayCommand(program);
}
