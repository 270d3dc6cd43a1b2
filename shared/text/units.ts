import * as z from 'zod';

const MS_PER: Record<string, number> = { ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: 86_400_000 };
const BYTES_PER: Record<string, number> = { b: 1, kb: 1e3, mb: 1e6, gb: 1e9, kib: 2 ** 10, mib: 2 ** 20, gib: 2 ** 30 };

function quantity(factors: Record<string, number>, advice: string): z.ZodType<number, string> {
  return z.string(advice).transform((text, context) => {
    const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(text.trim().toLowerCase()) ?? [];
    const result = Math.round(Number(amount) * Number(factors[unit]));
    if (Number.isSafeInteger(result)) return result;
    context.addIssue({ code: 'custom', message: advice });
    return z.NEVER;
  });
}

/** `500ms`, `1.5s`, `10m`, `24h` or `30d`, as milliseconds. A bare number is refused: its unit would be a guess. */
export const durationSchema = quantity(MS_PER, 'must be a duration with its unit, such as 500ms, 10s, 5m, 24h or 30d');
/** `64kB`, `512MiB` or `2GiB`, as bytes. */
export const sizeSchema = quantity(BYTES_PER, 'must be a size with its unit, such as 64kB, 512MiB or 2GiB');

export function durationBetween(leastMs: number, mostMs: number): z.ZodType<number, string> {
  return durationSchema.refine((ms) => ms >= leastMs && ms <= mostMs, {
    message: `must be between ${formatDuration(leastMs)} and ${formatDuration(mostMs)}`,
  });
}

/** `names` go from the largest unit to the smallest. */
function inLargestUnit(amount: number, factors: Record<string, number>, names: string[]): string {
  const sizeOf = (name: string): number => factors[name.toLowerCase()] as number;
  const name = names.find((name) => Math.abs(amount) >= sizeOf(name)) ?? (names.at(-1) as string);
  return `${Number((amount / sizeOf(name)).toFixed(1))}${name}`;
}

export function formatDuration(ms: number): string {
  return inLargestUnit(Math.round(ms), MS_PER, ['d', 'h', 'm', 's', 'ms']);
}

export function formatSize(bytes: number): string {
  return inLargestUnit(bytes, BYTES_PER, ['GiB', 'MiB', 'KiB', 'B']);
}

/** 268.33074 as 268.33. It keeps more digits rather than end in 0, so that 250.001 does not look equal to a limit of 250. */
export function briefNumber(value: number): number {
  if (Number.isInteger(value)) return value;
  for (let digits = Math.max(5, Math.ceil(Math.log10(Math.abs(value)))); digits < 15; digits++) {
    const text = value.toExponential(digits - 1);
    if (!text.includes('0e')) return Number(text);
  }
  return Number(value.toPrecision(15));
}

/** In powers of ten, as carriers count. */
export function formatDataSize(bytes: number): string {
  return inLargestUnit(Math.round(bytes), BYTES_PER, ['GB', 'MB', 'kB', 'B']);
}
