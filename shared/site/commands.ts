import * as z from 'zod';
import type { YamlFile, YamlPath } from '../config/yaml-file.ts';
import { deviceIdSchema } from '../ids.ts';
import { integerRange, ORDERS, type Order, type RegisterType } from '../modbus/registers.ts';
import { rangeSchema } from '../profiles/point.ts';
import { POINT_TYPES, type PointType, wireFormatOf } from '../profiles/point-types.ts';
import { addressSchema } from '../profiles/points.ts';
import { rawNumber, transformOf } from '../profiles/transform.ts';
import { plainText, scaleSchema } from '../records/layout.ts';
import { nearestRaw, type Setpoint } from './setpoint.ts';

export interface Write {
  table: 'holding' | 'coil';
  address: number;
  /** The type in the registers. For BCD and the like, that of the bit pattern. */
  type: RegisterType;
  /** As the registers hold it. */
  value: number | boolean;
  /** True when it sets a state, so writing it twice does no harm. False for a pulse. */
  idempotent: boolean;
  order: Order;
  functionCode: number;
  /** Whether the register keeps the value, so that reading it back tells if the write happened. */
  verify: boolean;
}

/** A write as the file declares it: with its value, or with the bounds of the one that the caller gives. */
export type WriteCommand = Omit<Write, 'value'> & ({ value: Write['value']; setpoint?: undefined } | { setpoint: Setpoint });

const SETPOINT_KEYS = ['min', 'max', 'scale', 'offset', 'range', 'unit'] as const;

const commandSchema = z.strictObject({
  table: z.enum(['holding', 'coil'], 'must be holding or coil: the other tables cannot be written'),
  address: addressSchema,
  // Writing 8 bits would clear the other half of the register.
  type: z.enum(POINT_TYPES).exclude(['u8', 'i8', 'pf4q', 'string']).optional(),
  order: z.enum(ORDERS).default('ABCD'),
  value: z.union([z.number(), z.boolean()], 'must be a number, true or false').optional(),
  min: z.number().optional(),
  max: z.number().optional(),
  scale: scaleSchema.optional(),
  offset: z.number().optional(),
  range: rangeSchema.optional(),
  unit: plainText(32).optional(),
  function: z.literal([5, 6, 15, 16], 'must be 5, 6, 15 or 16').optional(),
  idempotent: z.boolean().default(true),
  verify: z.boolean().optional(),
  description: z.string().optional(),
});

const commandMapSchema = z.record(z.string(), z.unknown(), 'must map names to writes').nullable().default({});

/** Returns it as the registers hold it. */
function readFixedValue(file: YamlFile, path: YamlPath, type: PointType, value: Write['value']): Write['value'] {
  const format = wireFormatOf(type);
  const range = format.encoding ? null : integerRange(format.wireType);
  const held = nearestRaw(Number(value), format);
  if (type === 'bool') {
    if (typeof value !== 'boolean' && value !== 0 && value !== 1) file.report(path, 'must be true or false');
  } else if (typeof value === 'boolean') file.report(path, `must be a number for a ${type}`);
  else if (type.startsWith('f') ? held : held?.raw === value) return held?.written as number;
  else if (range) {
    const [least, most] = range.map((bound) =>
      Math.max(Number.MIN_SAFE_INTEGER, Math.min(Number(bound), Number.MAX_SAFE_INTEGER)),
    );
    file.report(path, `must be a whole number from ${least} to ${most} for a ${type}`);
  } else
    file.report(path, type.startsWith('f') ? `is too large for an ${type}` : `must be a whole number that a ${type} can hold`);
  return value;
}

function readSetpoint(
  file: YamlFile,
  path: YamlPath,
  type: PointType,
  given: z.infer<typeof commandSchema>,
): Setpoint | undefined {
  const { min, max, scale = 1, offset = 0, range, unit = '' } = given;
  if (type === 'bool')
    file.report([...path, 'value'], 'is required for a coil or a bool: declare one command for true and one for false');
  else if (SETPOINT_KEYS.every((key) => given[key] === undefined))
    file.report([...path, 'value'], 'is required, or min and max if the caller gives the value');
  else if (min === undefined || max === undefined)
    file.report([...path, min === undefined ? 'min' : 'max'], 'is required, since the caller gives the value');
  else {
    const scaling = range || offset !== 0 ? transformOf({ scale, offset, range }, null) : { scale, transform: null };
    const setpoint = { min, max, unit, ...scaling, ...wireFormatOf(type) };
    if (range && (given.scale ?? given.offset) !== undefined)
      file.report([...path, 'range'], 'cannot be combined with scale or offset');
    if (min > max) file.report([...path, 'max'], 'must not be below min');
    const [least, most] = range ? [Math.min(...range.value), Math.max(...range.value)] : [];
    for (const bound of ['min', 'max'] as const)
      if (least !== undefined && most !== undefined && (setpoint[bound] < least || setpoint[bound] > most))
        file.report([...path, bound], `must be within its range, ${least} to ${most}`);
      else if (!nearestRaw(rawNumber(setpoint, setpoint[bound]), setpoint))
        file.report([...path, bound], `is beyond what a ${type} can hold with this scaling`);
    return setpoint;
  }
  return undefined;
}

function readCommand(file: YamlFile, path: YamlPath): WriteCommand | undefined {
  const given = file.parse(path, commandSchema);
  if (!given) return undefined;
  const { table, address, value, idempotent, order } = given;
  const type = given.type ?? (table === 'coil' || typeof value === 'boolean' ? 'bool' : 'u16');
  const { wireType, registers } = wireFormatOf(type);
  const functions = table === 'coil' ? [5, 15] : registers === 1 ? [6, 16] : [16];
  const functionCode = given.function ?? (functions[0] as number);
  const command = { table, address, type: wireType, idempotent, order, functionCode, verify: given.verify ?? idempotent };
  if (!functions.includes(functionCode))
    file.report([...path, 'function'], `must be ${functions.join(' or ')} for this table and type`);
  if (address + registers > 0x10000) file.report([...path, 'address'], `a ${type} here would end beyond address 65535`);
  if (table === 'coil' && type !== 'bool') {
    file.report([...path, 'type'], 'must be bool for a coil');
    return undefined;
  }
  if (value === undefined) {
    const setpoint = readSetpoint(file, path, type, given);
    return setpoint && { ...command, setpoint };
  }
  for (const key of SETPOINT_KEYS.filter((key) => given[key] !== undefined))
    file.report([...path, key], 'is for a value that the caller gives. A fixed `value` is written as it stands');
  return { ...command, value: readFixedValue(file, [...path, 'value'], type, value) };
}

/** A device's commands, or undefined when one of them is unusable. Problems are noted in `file`. */
export function readCommands(file: YamlFile, path: YamlPath): Map<string, WriteCommand> | undefined {
  const declared = file.parse(path, commandMapSchema);
  const commands = new Map<string, WriteCommand>();
  let usable = declared !== undefined;
  for (const name of Object.keys(declared ?? {})) {
    // A dot separates device from command where a rule names another device's.
    if (!deviceIdSchema.safeParse(name).success || name.includes('.')) {
      file.report([...path, name], 'the name must be 1 to 64 letters, digits, "_" or "-"');
    }
    const command = readCommand(file, [...path, name]);
    if (command) commands.set(name, command);
    else usable = false;
  }
  return usable ? commands : undefined;
}
