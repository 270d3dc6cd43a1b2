// Devices and their declared writes, by the names that people and rules give them.
import { UsageError } from '../../shared/errors.ts';
import type { Device, WriteCommand } from './site.ts';

/** Its message lists what there is instead. */
export class NotDeclared extends UsageError {}

/** A declared command of a device. */
export interface Target {
  device: Device;
  name: string;
  write: WriteCommand;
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

export function commandOf(device: Device, name: string): Target {
  const write = device.commands.get(name);
  if (write) return { device, name, write };
  throw new NotDeclared(
    `${device.name} has no command "${name}". Its commands are: ${[...device.commands.keys()].join(', ') || 'none'}`,
  );
}

/** An action's command: one of the group's own device, or DEVICE.COMMAND. */
export function actionTarget(reference: string, own: Device, devices: Device[]): Target {
  const dot = reference.lastIndexOf('.');
  return commandOf(dot < 0 ? own : deviceNamed(reference.slice(0, dot), devices), reference.slice(dot + 1));
}
