// A device's quirks, from its own keys or its profile, become its bus's: whoever asks that unit then does so in the right way.
import type { YamlFile, YamlPath } from '../config/yaml-file.ts';
import { type AddressRange, isWithin, replyUnitOf, wideRangesOf } from '../modbus/quirks.ts';
import { REGISTERS_OF } from '../modbus/registers.ts';
import { holdsBits } from '../modbus/request.ts';
import type { Transport } from '../modbus/transport.ts';
import { hasTransactionIds } from '../modbus/transport.ts';
import type { Point } from '../profiles/points.ts';
import type { Device } from './site.ts';

function misfitOf({ name, table, address, addresses, scaleFactor, registers }: Point, wide: AddressRange[]): string | null {
  const isWide = (at: number): boolean => isWithin(wide, at);
  if (holdsBits(table)) return null;
  if ((addresses || scaleFactor !== null) && [address, scaleFactor ?? address, ...(addresses ?? [])].some(isWide))
    return `${name} is within wide_registers, where a point cannot have addresses or a scale_factor`;
  if (isWide(address) && registers % 2 === 1) return `${name} is at an address of four bytes, and needs a 32-bit or 64-bit type`;
  const last = address + (isWide(address) ? registers / 2 : registers) - 1;
  return !addresses && isWide(last) !== isWide(address) ? `${name} lies partly within wide_registers` : null;
}

/** `replying` maps each bus's reply ids to the devices seen so far. */
export function checkQuirks(
  file: YamlFile,
  path: YamlPath,
  device: Device,
  transport: Transport,
  replying: Map<string, Device>,
): void {
  const { unit, bus, points, commands } = device;
  const replyUnit = replyUnitOf(transport, unit);
  const other = replying.get(`${bus} ${replyUnit}`) ?? device;
  replying.set(`${bus} ${replyUnit}`, other);
  if (other.unit !== unit && !hasTransactionIds(transport))
    file.report(
      path,
      `replies as unit ${replyUnit}, and so does ${other.name}; on this bus their replies could not be told apart`,
    );
  const wide = wideRangesOf(transport, unit);
  if (wide.length === 0) return;
  for (const misfit of points.flatMap((point) => misfitOf(point, wide) ?? [])) file.report([...path, 'points'], misfit);
  for (const [name, { table, address, type }] of commands) {
    if (table === 'holding' && isWithin(wide, address) && REGISTERS_OF[type] % 2 === 1)
      file.report([...path, 'commands', name], 'is at an address of four bytes, and needs a 32-bit or 64-bit type');
  }
}
