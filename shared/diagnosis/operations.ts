// What the cloud may ask a gateway for. Both ends parse a request's arguments with these definitions.
import { Command, CommanderError } from 'commander';
import { UsageError } from '../errors.ts';
import { numeric, option } from '../process/checked-option.ts';
import { wholeNumber } from '../profiles/points.ts';
import type { BusOptions } from './bus-options.ts';
import { DESCRIPTIONS, withProbeOptions, withReadOptions, withScanOptions, withTraceOptions } from './options.ts';

export const OPERATIONS = ['status', 'doctor', 'read', 'scan', 'probe', 'trace', 'logs', 'bundle', 'restart'] as const;
export type Operation = (typeof OPERATIONS)[number];

/** Fewer than at the gateway, since each one crosses the uplink. */
const USUAL_FRAMES = 100;

const DEFINITIONS: Record<Operation, (command: Command) => Command> = {
  status: (command) => command.description(DESCRIPTIONS.status),
  doctor: (command) => command.description(DESCRIPTIONS.doctor),
  read: (command) => withReadOptions(command.description(DESCRIPTIONS.read).argument('<device>')),
  scan: (command) => withScanOptions(command.description('find and identify devices; on the bus it only reads')),
  probe: (command) => withProbeOptions(command.description(DESCRIPTIONS.probe)),
  trace: (command) => withTraceOptions(command.description(DESCRIPTIONS.trace).argument('[bus]'), USUAL_FRAMES),
  logs: (command) =>
    command
      .description("show the daemon's recent log")
      .addOption(option('-n, --lines <count>', 'how many of the newest', numeric(wholeNumber(1, 1000)), '100')),
  bundle: (command) => command.description('run doctor, and fetch a support archive with no secrets in it'),
  restart: (command) => command.description('commit, restart the daemon, and wait until it is back'),
};

export function operationCommand(operation: Operation): Command {
  return DEFINITIONS[operation](new Command(operation).helpOption(false)).option('--json', 'print JSON');
}

export interface Parsed<Options = BusOptions & { json?: boolean }> {
  operation: Operation;
  operands: string[];
  options: Options;
}

/** Throws UsageError. */
export function parseRequest(name: string, args: string[]): Parsed {
  const operation = OPERATIONS.find((known) => known === name);
  if (!operation) throw new UsageError(`There is no operation "${name}". There is: ${OPERATIONS.join(', ')}.`);
  const command = operationCommand(operation)
    .exitOverride()
    .configureOutput({ writeErr() {} });
  try {
    command.parse(args, { from: 'user' });
  } catch (error) {
    throw error instanceof CommanderError ? new UsageError(error.message) : error;
  }
  return { operation, operands: command.args, options: command.opts() };
}
