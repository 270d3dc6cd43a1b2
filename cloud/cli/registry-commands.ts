import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { messageOf, UsageError } from '../../shared/errors.ts';
import { addDeviceCommand } from './device.ts';
import { addGatewayCommand } from './gateway.ts';
import { addParkedCommand } from './parked.ts';
import { addServeCommand } from './serve.ts';

const SECRET_FILE_VARIABLE = /^(DATABASE_URL|PGPASSWORD|REDIS_URL|HOLDFAST_\w+_URL)_FILE$/;

/** Docker and Kubernetes hand secrets over as files. A variable that is set itself wins. */
function readSecretFiles(): void {
  for (const [variable, path] of Object.entries(process.env)) {
    const name = SECRET_FILE_VARIABLE.exec(variable)?.[1];
    try {
      if (name && path) process.env[name] ||= readFileSync(path, 'utf8').trim();
    } catch (error) {
      throw new UsageError(`Cannot read ${variable}: ${messageOf(error)}`);
    }
  }
}

export function addRegistryCommands(program: Command): void {
  program.hook('preSubcommand', readSecretFiles);
  addServeCommand(program);
  addGatewayCommand(program);
  addDeviceCommand(program);
  addParkedCommand(program);
}
