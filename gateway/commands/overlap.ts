import type { Target } from '../config/lookup.ts';
import type { WriteCommand } from '../config/site.ts';
import { REGISTERS_OF } from '../modbus/registers.ts';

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
