// What a point's `type` may be, and how each is read from registers.

import type { Encoding } from '../modbus/encodings.ts';
import { REGISTERS_OF, type RegisterType } from '../modbus/registers.ts';
import { VALUE_TYPES } from '../records/layout.ts';

const ENCODED = {
  f16: ['half_float', 'u16'],
  sm16: ['sign_magnitude', 'u16'],
  sm32: ['sign_magnitude', 'u32'],
  bcd16: ['bcd', 'u16'],
  bcd32: ['bcd', 'u32'],
} as const;
const MOD10K_PATTERNS: Record<number, RegisterType> = { 3: 'u48', 4: 'u64' };

export const POINT_TYPES = [
  ...VALUE_TYPES,
  ...(['u8', 'i8', 'u48', 'i48', 'f16', 'sm16', 'sm32', 'bcd16', 'bcd32', 'mod10k', 'pf4q', 'string'] as const),
];
export type PointType = (typeof POINT_TYPES)[number];

export interface WireFormat {
  /** The type in the registers. With an `encoding`, that of the bit pattern. */
  wireType: RegisterType;
  encoding: Encoding | null;
  registers: number;
}

export function wireFormatOf(type: PointType, registers?: number): WireFormat {
  const format = (wireType: RegisterType, encoding: Encoding | null = null): WireFormat => ({
    ...{ wireType, encoding },
    registers: REGISTERS_OF[wireType],
  });
  if (type === 'string') return { ...format('u16'), registers: registers ?? 1 };
  if (type === 'mod10k') return format(MOD10K_PATTERNS[registers ?? 2] ?? 'u32', 'mod10k');
  if (!(type in ENCODED)) return format(type === 'pf4q' ? 'f32' : (type as RegisterType));
  const [encoding, pattern] = ENCODED[type as keyof typeof ENCODED];
  return format(pattern, encoding);
}
