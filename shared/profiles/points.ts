// The syntax of a list of points and of a meter's limits, which a device in the configuration shares with a profile file.
import * as z from 'zod';
import type { YamlFile, YamlPath } from '../config/yaml-file.ts';
import { quirkKeys } from '../modbus/quirks.ts';
import { holdsBits, MAX_READ_REGISTERS } from '../modbus/request.ts';
import { MAX_POINTS } from '../records/layout.ts';
import { durationBetween } from '../text/units.ts';
import { type Point, readPoint, type Sentinel, sentinelsSchema, spanOf, wholeNumber } from './point.ts';
import { resolutionSchema } from './resolution.ts';

export { addressSchema, type Point, type Sentinel, spanOf, wholeNumber } from './point.ts';

export interface ReadLimits {
  maxRegisters: number;
  /** The most unlisted addresses that a request may span between two points. */
  maxGap: number;
  /** Start address and count must both be even. */
  evenOnly: boolean;
}

export const unitSchema = wholeNumber(0, 255);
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
export const timeoutSchema = durationBetween(10, 60_000);
export const pauseSchema = durationBetween(0, 10_000);

/** What is true of a whole meter. A device's own keys win over its profile's. */
export const meterKeys = {
  max_registers: wholeNumber(1, MAX_READ_REGISTERS).optional(),
  max_gap: wholeNumber(0, 2000).optional(),
  even_only: z.boolean().optional(),
  not_available: sentinelsSchema.optional(),
  timeout: timeoutSchema.optional(),
  pause: pauseSchema.optional(),
  resolution: resolutionSchema.optional(),
  ...quirkKeys,
};
export type MeterKeys = z.infer<z.ZodObject<typeof meterKeys>>;

export function readLimitsOf(keys: MeterKeys): ReadLimits {
  return {
    maxRegisters: keys.max_registers ?? MAX_READ_REGISTERS,
    maxGap: keys.max_gap ?? Number.MAX_SAFE_INTEGER,
    evenOnly: keys.even_only ?? false,
  };
}

const pointListSchema = z.array(z.unknown(), 'must be a list of points').max(MAX_POINTS).nullable().default([]);

/** Gives a meter's markers for "no value" to the points that name none. A status word's all-ones is a value, so bits get none. */
export function withSentinels(points: Point[], sentinels: Sentinel[] | undefined): Point[] {
  if (!sentinels) return points;
  return points.map((point) =>
    point.notAvailable.length > 0 || point.bits || point.isText ? point : { ...point, notAvailable: sentinels },
  );
}

/** The points of a list, or undefined when one of them is unusable. Problems are noted in `file`. */
export function readPoints(file: YamlFile, path: YamlPath): Point[] | undefined {
  const list = file.parse(path, pointListSchema);
  if (list === undefined) return undefined;
  const names = new Set<string>();
  const points = (list ?? []).map((_, index) => {
    const point = readPoint(file, [...path, index]);
    if (point && names.has(point.name)) file.report([...path, index, 'name'], `another point is already named "${point.name}"`);
    if (point) names.add(point.name);
    return point;
  });
  return points.every((point) => point !== undefined) ? points : undefined;
}

/** Reports the first point that no single request can carry. */
export function checkPointSizes(file: YamlFile, path: YamlPath, points: Point[], { maxRegisters, evenOnly }: ReadLimits): void {
  const needed = (point: Point): number => {
    // Words that lie apart can be asked for one at a time.
    const { start, end } = point.addresses ? { start: 0, end: 1 } : spanOf(point);
    return end - start + (evenOnly ? (start % 2) + (end % 2) : 0);
  };
  const point = points.find((point) => needed(point) > maxRegisters && !holdsBits(point.table));
  if (point) file.report(path, `${point.name} needs ${needed(point)} registers in one request, and the limit is ${maxRegisters}`);
}
