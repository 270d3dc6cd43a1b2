// The settings for devices that bend the protocol in a way that cannot be accepted unasked.
import * as z from 'zod';
import { durationBetween } from '../text/units.ts';
import type { Request } from './request.ts';

/** The first and the last address. */
export type AddressRange = [number, number];

export const MAX_PADDING = 16;

const NAMED_RANGES: Record<string, string> = { enron: '5001-5999,7001-7999', all: '0-65535' };
const RANGES_ADVICE = 'must be enron, all, or addresses such as "700-799,1000"';

const rangesSchema = z.union([z.string(), z.int()], RANGES_ADVICE).transform((given, context) => {
  const text = Object.hasOwn(NAMED_RANGES, given) ? (NAMED_RANGES[given] as string) : String(given);
  const ranges = text.split(',').map((part): AddressRange => {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(part.trim()) ?? [];
    return [Number(first), Number(last)];
  });
  if (!ranges.every(([first, last]) => first <= last && last <= 0xffff)) context.addIssue(RANGES_ADVICE);
  return ranges;
});

function upTo(most: number): z.ZodInt {
  const advice = `must be a whole number from 0 to ${most}`;
  return z.int(advice).min(0, advice).max(most, advice);
}

/** Keys of a bus, a device or a profile. */
export const quirkKeys = {
  connect_delay: durationBetween(0, 60_000).optional(),
  one_connection: z.boolean().optional(),
  transaction_id: z.enum(['check', 'ignore'], 'must be check or ignore').optional(),
  padding: upTo(MAX_PADDING).optional(),
  reply_unit: upTo(255).optional(),
  wide_registers: rangesSchema.optional(),
};
export const quirksSchema = z.object(quirkKeys);
export type Quirks = z.output<typeof quirksSchema>;
/** As a user writes them. */
export type GivenQuirks = z.input<typeof quirksSchema>;

/** What is set for a line as a whole, and for single units on it. Absent where nothing is. */
export interface LineQuirks {
  quirks?: Quirks;
  unitQuirks?: Record<number, Quirks>;
}

/** The quirks among other keys. */
export function pickQuirks(keys: Quirks): Quirks {
  return Object.fromEntries(Object.entries(keys).filter(([key, value]) => key in quirkKeys && value !== undefined));
}

/** Adds one unit's quirks to its line's. Those of the connection hold for all units, so the most careful value wins. */
export function addUnitQuirks(line: LineQuirks, unit: number, given: Quirks): void {
  const { reply_unit, wide_registers } = given;
  addConnectionQuirks(line, given);
  if (reply_unit === undefined && !wide_registers) return;
  const before = line.unitQuirks?.[unit];
  const ranges = wide_registers && [...(before?.wide_registers ?? []), ...wide_registers];
  line.unitQuirks = { ...line.unitQuirks, [unit]: { ...before, ...pickQuirks({ reply_unit, wide_registers: ranges }) } };
}

export function addConnectionQuirks(line: LineQuirks, { connect_delay, padding, one_connection, transaction_id }: Quirks): void {
  const own = line.quirks ?? {};
  const added = pickQuirks({
    connect_delay: (connect_delay && Math.max(connect_delay, own.connect_delay ?? 0)) || undefined,
    padding: (padding && Math.max(padding, own.padding ?? 0)) || undefined,
    one_connection: one_connection || undefined,
    transaction_id: transaction_id === 'ignore' ? transaction_id : undefined,
  });
  if (Object.keys(added).length > 0) line.quirks = { ...own, ...added };
}

/** With `quirks` in place of whatever the line or its units have for the same keys. */
export function overridden<T extends LineQuirks>(line: T, quirks: Quirks): T {
  const units = Object.entries(line.unitQuirks ?? {}).map(([unit, own]) => [
    unit,
    Object.fromEntries(Object.entries(own).map(([key, value]) => [key, quirks[key as keyof Quirks] ?? value])),
  ]);
  return { ...line, quirks: { ...line.quirks, ...quirks }, ...(line.unitQuirks && { unitQuirks: Object.fromEntries(units) }) };
}

export function replyUnitOf({ quirks, unitQuirks }: LineQuirks, unit: number): number {
  return unitQuirks?.[unit]?.reply_unit ?? quirks?.reply_unit ?? unit;
}

/** The addresses of a unit that hold four bytes each. */
export function wideRangesOf({ quirks, unitQuirks }: LineQuirks, unit: number): AddressRange[] {
  return unitQuirks?.[unit]?.wide_registers ?? quirks?.wide_registers ?? [];
}

export function isWithin(ranges: AddressRange[], address: number): boolean {
  return ranges.some(([first, last]) => address >= first && address <= last);
}

/** Returns a function that marks each request with what its unit does differently, or null if no unit does anything. */
export function requestAdapter(line: LineQuirks): ((request: Request) => Request) | null {
  if (!line.unitQuirks && line.quirks?.reply_unit === undefined && !line.quirks?.wide_registers) return null;
  const adapted = new WeakMap<Request, Request>();
  return (request) => {
    let result = adapted.get(request);
    if (result) return result;
    const { unit, functionCode, address, count } = request;
    result = { ...request, unit: replyUnitOf(line, unit), sendTo: unit };
    if ([3, 4, 6, 16].includes(functionCode) && isWithin(wideRangesOf(line, unit), address))
      result = { ...result, wide: true, count: request.payload ? count : count + (count % 2) };
    adapted.set(request, result);
    return result;
  };
}
