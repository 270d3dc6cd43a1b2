// Apart from command-line.ts, so that `holdfast run` can set V8's flags before any schema is loaded.
import { Option } from 'commander';
import * as z from 'zod';
import { parsedBy } from './command-line.ts';

export function option(flags: string, help: string, schema: z.ZodType, byDefault?: string): Option {
  const option = new Option(flags, help);
  const choices = schema instanceof z.ZodEnum && schema.options.map(String);
  // Only for the help, which lists them.
  if (choices) option.choices(choices);
  option.argParser(parsedBy(choices ? z.enum(choices, `must be one of ${choices.join(', ')}`) : schema));
  return byDefault === undefined ? option : option.default(schema.parse(byDefault), byDefault);
}

/** Decimal or `0x` text as a number. */
export function numeric<T>(schema: z.ZodType<T>): z.ZodType<T> {
  return z.preprocess((text) => (String(text).trim() === '' ? Number.NaN : Number(text)), schema);
}

/** `a,b`, or `all`. */
export function listOf<T>(schema: z.ZodType<T>, all: readonly T[]): z.ZodType<T[]> {
  return z.preprocess(
    (text) =>
      text === 'all'
        ? all
        : String(text)
            .split(',')
            .map((item) => item.trim()),
    z.array(schema),
  );
}
