// The `from`, `to` and `variable` of the routes that read history.
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { variableSchema } from '../../shared/ids.ts';
import { parseTime } from '../../shared/text/time.ts';
import { whenClocksReach, type Zone } from '../../shared/text/zones.ts';
import { MAX_VARIABLES } from './queries/series.ts';

const LATEST_TIME_MS = Date.UTC(3000, 0);

export const rangeParameters = {
  from: z.string().optional().describe('ISO 8601, or Unix seconds or milliseconds'),
  to: z.string().optional().describe('Not included'),
  variable: z
    .union([z.string(), z.array(z.string())])
    .transform((given) => [given].flat().flatMap((names) => names.split(',')))
    .pipe(z.array(variableSchema).max(MAX_VARIABLES))
    .optional()
    .describe('Names, separated by commas. By default, all'),
};

interface RangeTexts {
  from?: string;
  to?: string;
}

/** A time without an offset is read in `zone`, or else as UTC. */
export function openRange({ from, to }: RangeTexts, zone?: Zone): { fromMs?: number; toMs?: number } {
  const [fromMs, toMs] = [from, to].map((text) => {
    if (text === undefined) return undefined;
    const ms = parseTime(text, { zone: 'utc' });
    if (ms < 0 || ms > LATEST_TIME_MS) throw new UsageError(`"${text}" is not within the years 1970 to 2999.`);
    return zone ? parseTime(text, { zone: (localMs) => whenClocksReach(zone, localMs) }) : ms;
  });
  if (fromMs !== undefined && toMs !== undefined && fromMs >= toMs) throw new UsageError('"from" must be before "to".');
  return { fromMs, toMs };
}

/** By default it ends now, and is `usualMs` long. */
export function closedRange(texts: RangeTexts, usualMs: number, nowMs: number, zone?: Zone): { fromMs: number; toMs: number } {
  const { fromMs, toMs = nowMs } = openRange(texts, zone);
  if (fromMs !== undefined && fromMs >= toMs) throw new UsageError('"from" is in the future. Give "to" as well.');
  return { fromMs: fromMs ?? Math.max(0, toMs - usualMs), toMs };
}
