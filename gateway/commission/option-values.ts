// Options are checked inside their command's action, so that starting the CLI does not load the schemas.
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { unitSchema } from '../profiles/points.ts';

export function parseOption<T>(flag: string, schema: z.ZodType<T>, text: unknown): T {
  const result = schema.safeParse(text);
  if (result.success) return result.data;
  throw new UsageError(`${flag} ${text}: ${result.error.issues[0]?.message}`);
}

/** Decimal or `0x` text as a number. */
export function numberOption<T>(schema: z.ZodType<T>): z.ZodType<T> {
  return z.preprocess((text) => (String(text).trim() === '' ? Number.NaN : Number(text)), schema);
}

/** `a,b`, or `all`. */
export function listOption<T>(flag: string, schema: z.ZodType<T>, text: string, all: readonly T[]): readonly T[] {
  return text === 'all' ? all : text.split(',').map((item) => parseOption(flag, schema, item.trim()));
}

/** Unit ids such as `1-10,17`. */
export const unitListSchema = z.coerce.string().transform((text, context) => {
  const units = new Set<number>();
  for (const part of text.split(',')) {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(part.trim()) ?? [];
    if (!unitSchema.safeParse(Number(last)).success || Number(first) > Number(last)) {
      context.addIssue('must be unit ids up to 255, such as 1-10,17');
      return z.NEVER;
    }
    for (let unit = Number(first); unit <= Number(last); unit++) units.add(unit);
  }
  return [...units];
});
