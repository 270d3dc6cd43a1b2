// Devices and their declared writes, by the names that people and rules give them.
import { UsageError } from '../errors.ts';
import { REGISTERS_OF } from '../modbus/registers.ts';
import { valueProblem } from '../rules/command-value.ts';
import { type Output, splitCommand } from '../rules/outputs.ts';
import type { Write, WriteCommand } from './commands.ts';
import { encode } from './setpoint.ts';
import type { Device } from './site.ts';

/** Its message lists what there is instead. */
export class NotDeclared extends UsageError {}

/** The command is declared, but not with this value, or not without one. */
export class ValueRefused extends NotDeclared {}

/** A declared command of a device, ready to be written. */
export interface Target {
  device: Device;
  name: string;
  write: Write;
  /** The caller's value as the register will hold it, in the command's unit. */
  given?: { value: number; unit: string };
}

export function findDevice(nameOrId: string, devices: Device[]): Device | undefined {
  return devices.find(({ name }) => name === nameOrId) ?? devices.find(({ id }) => id === nameOrId);
}

export function noSuchDevice(nameOrId: string, devices: Device[]): NotDeclared {
  return new NotDeclared(
    `there is no device "${nameOrId}". The devices are: ${devices.map(({ name }) => name).join(', ') || 'none'}`,
  );
}

export function deviceNamed(nameOrId: string, devices: Device[]): Device {
  const device = findDevice(nameOrId, devices);
  if (!device) throw noSuchDevice(nameOrId, devices);
  return device;
}

/** Every write passes through here, so this is where a value out of bounds is refused. */
export function commandOf(device: Device, name: string, value?: number): Target {
  const declared = device.commands.get(name);
  if (!declared) {
    throw new NotDeclared(
      `${device.name} has no command "${name}". Its commands are: ${[...device.commands.keys()].join(', ') || 'none'}`,
    );
  }
  const { setpoint } = declared;
  const problem = valueProblem(name, setpoint ?? null, value);
  if (problem) throw new ValueRefused(problem);
  if (!setpoint) return { device, name, write: declared };
  const encoded = encode(value as number, setpoint);
  if (typeof encoded === 'string') throw new ValueRefused(`${name}: ${encoded}`);
  return { device, name, write: { ...declared, value: encoded.written }, given: { value: encoded.value, unit: setpoint.unit } };
}

/** An action's command: one of the group's own device, or DEVICE.COMMAND. */
export function actionTarget(reference: string, value: number | undefined, own: Device, devices: Device[]): Target {
  const { device, name } = splitCommand(reference);
  return commandOf(device === null ? own : deviceNamed(device, devices), name, value);
}

export function outputOf({ bus, unit }: Device, { table, address, type }: Write | WriteCommand): Output {
  return [`${bus}/${unit}/${table}`, address, REGISTERS_OF[type]];
}
