import * as z from 'zod';
import { deviceIdSchema, variableSchema } from '../ids.ts';

export const MAX_POINTS = 2000;
export const VALUE_TYPES = ['u16', 'i16', 'u32', 'i32', 'u64', 'i64', 'f32', 'f64', 'bool'] as const;
export type ValueType = (typeof VALUE_TYPES)[number];

/** Text that PostgreSQL can store and a terminal can show. */
export function plainText(maxLength: number): z.ZodString {
  return z
    .string()
    .max(maxLength)
    .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'must not contain control characters');
}

export const scaleSchema = z.number().refine((scale) => Math.abs(scale) >= 1e-15 && Math.abs(scale) <= 1e15, {
  message: 'must be between 1e-15 and 1e15 in size',
});
const RATIO_ADVICE = 'must be from 0.000001 to 1,000,000,000: 200 for a 1000/5 A transformer, or 1 for none';
export const ratioSchema = z.number().min(1e-6, RATIO_ADVICE).max(1e9, RATIO_ADVICE);

const periodSchema = z
  .int()
  .positive()
  .max(2 ** 31 - 1);

const layoutPointSchema = z.object({
  name: variableSchema,
  /** The type of the recorded number. `f32` means that it is exactly a float32, to be shown as its shortest decimal. */
  type: z.enum(VALUE_TYPES),
  unit: plainText(32),
  scale: scaleSchema,
  ct: z.boolean(),
  vt: z.boolean(),
  /** Only ever counts up, so that its differences are consumption. */
  counter: z.boolean(),
  /** The hash of the table that names its codes. */
  states: plainText(64).optional(),
  /** The step to which the gateway rounded it, after the scale and before any ratio. */
  resolution: z.number().min(1e-15).max(1e15).optional(),
});

/** What a reading's numbers mean. It travels with them, so they keep that meaning whatever is configured later. */
export const layoutSchema = z.object({
  device: deviceIdSchema,
  name: plainText(64),
  profile: plainText(128).nullable(),
  /** How often the device is recorded. */
  everyMs: periodSchema,
  /** With `record_every`: how often it is polled. */
  pollEveryMs: periodSchema.optional(),
  /** Of the polls that are kept between the regular ones, such as those around an alarm. */
  extra: z.literal(true).optional(),
  /** The ratios in the gateway's file. One set in the cloud wins over them. */
  ctRatio: ratioSchema.nullable(),
  vtRatio: ratioSchema,
  points: z.array(layoutPointSchema).min(1).max(MAX_POINTS),
  /** In the layout of points that are read less often than their device: their period. */
  slowEveryMs: periodSchema.optional(),
  /** In the device's own layout: the periods of its slow layouts. */
  slowPeriodsMs: z.array(periodSchema).max(MAX_POINTS).optional(),
});

export type LayoutPoint = z.infer<typeof layoutPointSchema>;
export type Layout = z.infer<typeof layoutSchema>;

/** With fewer, the poll nearest to a boundary could be so far from it that the record would seem to have a gap. */
export const LEAST_POLLS_PER_RECORD = 2;

/** How often a layout's points are recorded, and how often they are read if that is more often. */
export function periodsOf({ everyMs, pollEveryMs, slowEveryMs }: Layout): { everyMs: number; pollEveryMs?: number } {
  if (slowEveryMs === undefined) return { everyMs, pollEveryMs };
  const isThinned = pollEveryMs !== undefined && everyMs >= LEAST_POLLS_PER_RECORD * slowEveryMs;
  return isThinned ? { everyMs, pollEveryMs: slowEveryMs } : { everyMs: slowEveryMs };
}
