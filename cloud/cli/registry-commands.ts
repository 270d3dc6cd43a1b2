import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { messageOf, UsageError } from '../../shared/errors.ts';
import { addDeviceCommand } from './device.ts';
import { addGatewayCommand } from './gateway.ts';
import { addParkedCommand } from './parked.ts';
import { addServeCommand } from './serve.ts';

const SECRET_FILE_VARIABLE = /^(DATABASE_URL|PGPASSWORD|REDIS_URL|SMTP_URL|HOLDFAST_\w+_URL)_FILE$/;

function readContainerEnvironment(): void {
  for (const variable of Object.keys(process.env)) {
    const value = process.env[variable];
    // Compose passes a variable that is not set as empty text.
    if (value === '' && variable.startsWith('HOLDFAST_')) delete process.env[variable];
    // Docker and Kubernetes hand secrets over as files. A variable that is set itself wins.
    const name = SECRET_FILE_VARIABLE.exec(variable)?.[1];
    try {
      if (name && value) process.env[name] ||= readFileSync(value, 'utf8').trim();
    } catch (error) {
      throw new UsageError(`Cannot read ${variable}: ${messageOf(error)}`);
    }
  }
}

export function addRegistryCommands(program: Command): void {
  program.hook('preSubcommand', readContainerEnvironment);
  addServeCommand(program);
  addGatewayCommand(program);
  addDeviceCommand(program);
  addParkedCommand(program);
}
