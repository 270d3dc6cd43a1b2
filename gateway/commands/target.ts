import type { Device, WriteCommand } from '../config/site.ts';
import { REGISTERS_OF } from '../modbus/registers.ts';

/** A declared command of a device. The functions that look for one return what is wrong, as text, when there is none. */
export interface Target {
  device: Device;
  name: string;
  write: WriteCommand;
}

export function findDevice(nameOrId: string, devices: Device[]): Device | string {
  return (
    devices.find(({ name }) => name === nameOrId) ??
    devices.find(({ id }) => id === nameOrId) ??
    `there is no device "${nameOrId}". The devices are: ${devices.map(({ name }) => name).join(', ') || 'none'}`
  );
}

export function commandOf(device: Device, name: string): Target | string {
  const write = device.commands.get(name);
  if (write) return { device, name, write };
  return `${device.name} has no command "${name}". Its commands are: ${[...device.commands.keys()].join(', ') || 'none'}`;
}

/** An action's command: one of the group's own device, or DEVICE.COMMAND. */
export function findCommand(reference: string, own: Device, devices: Device[]): Target | string {
  const dot = reference.lastIndexOf('.');
  if (dot < 0) return commandOf(own, reference);
  const device = findDevice(reference.slice(0, dot), devices);
  return typeof device === 'string' ? device : commandOf(device, reference.slice(dot + 1));
}

function endOf({ address, type }: WriteCommand): number {
  return address + REGISTERS_OF[type];
}

/** Two devices in the file can be one unit on the wire, and a 32-bit write covers two registers. */
export function shareRegister(a: Target, b: Target): boolean {
  const sameTable = a.device.bus === b.device.bus && a.device.unit === b.device.unit && a.write.table === b.write.table;
  return sameTable && a.write.address < endOf(b.write) && b.write.address < endOf(a.write);
}

/** Whether two writes that share a register leave it the same. */
export function sameWrite({ write: a }: Target, { write: b }: Target): boolean {
  return a.address === b.address && a.type === b.type && a.order === b.order && Number(a.value) === Number(b.value);
}
