// The key `resolution`: its syntax, and which points it applies to.
import * as z from 'zod';
import type { YamlFile, YamlPath } from '../config/yaml-file.ts';
import type { Point } from './point.ts';

/** Steps by a variable's name, a pattern of names or a unit. */
export type ResolutionKeys = Record<string, number>;

const ALL = '*';
const OFF = 0;
/** More would let a pattern take exponential time. */
const MAX_STARS = 3;
const MAX_KEYS = 2000;
const STEP_ADVICE = 'must be a step from 0.000000001 to 1,000,000,000 with no unit, such as 0.1, or off';

const isStep = (step: unknown): step is number => typeof step === 'number' && step >= 1e-9 && step <= 1e9;

export const stepSchema = z
  .unknown()
  .refine((step) => isStep(step) || step === 'off' || step === false, STEP_ADVICE)
  .transform((step) => (isStep(step) ? Number(step.toPrecision(6)) : OFF));

const keysSchema = z
  .record(z.string(), stepSchema)
  .refine((keys) => Object.keys(keys).length <= MAX_KEYS, `must have at most ${MAX_KEYS} keys`)
  .superRefine((keys, context) => {
    for (const key of Object.keys(keys).filter((key) => key.split('*').length > MAX_STARS + 1))
      context.addIssue({ code: 'custom', path: [key], message: `has more than ${MAX_STARS} stars` });
  });

/** One step for all the points of a meter, or steps by key. */
export const resolutionSchema = z.unknown().transform((given, context): ResolutionKeys => {
  const isMapping = typeof given === 'object' && given !== null && !Array.isArray(given);
  const { data, error } = (isMapping ? keysSchema : stepSchema).safeParse(given);
  for (const { path, message } of error?.issues ?? []) context.addIssue({ code: 'custom', path, message });
  return typeof data === 'number' ? { [ALL]: data } : (data ?? z.NEVER);
});

/** What a point is, if it is not a quantity: rounding would make it another one. */
export function codeKindOf({ isText, stateNames, bits, type }: Point): string | null {
  if (isText) return 'text';
  if (stateNames) return 'a state';
  return type === 'bool' ? 'a bit' : bits ? 'a field of bits' : null;
}

/** A status word is often declared with no more than its type. */
function mayBeCode({ type, unit, scale, transform, ct, vt }: Point): boolean {
  return !type.startsWith('f') && unit === '' && scale === 1 && !transform && !ct && !vt;
}

function matcherOf(key: string): (point: Point) => boolean {
  if (!key.includes('*')) return ({ name, unit }) => key === name || key === unit;
  const pattern = new RegExp(`^${key.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*')}$`);
  return ({ name }) => pattern.test(name);
}

/** A point's own key wins, then its name, the first pattern that fits it, its unit, and last the step for all. */
function stepFinder(keys: ResolutionKeys = {}): (point: Point, own?: number) => number | undefined {
  const steps = new Map(Object.entries(keys));
  const patterns = [...steps].flatMap(([key, step]) => (key !== ALL && key.includes('*') ? { fits: matcherOf(key), step } : []));
  return (point, own) => {
    const named = own ?? steps.get(point.name);
    const general = patterns.find(({ fits }) => fits(point))?.step ?? steps.get(point.unit) ?? steps.get(ALL);
    return named ?? (general !== undefined && mayBeCode(point) ? OFF : general);
  };
}

export interface ResolutionSources {
  device?: ResolutionKeys;
  profile?: ResolutionKeys;
  /** The points whose own key is the profile's, and so yields to the device's keys. */
  profilePoints: Set<string>;
}

/** The step asked for each point that is to be rounded. A counter never is: each reset would lose what was rounded away. */
export function resolutionsOf(points: Point[], { device, profile, profilePoints }: ResolutionSources): Map<string, number> {
  const [byDevice, byProfile] = [stepFinder(device), stepFinder(profile)];
  const steps = new Map<string, number>();
  for (const point of points) {
    const { name, givenResolution } = point;
    const step = byDevice(point, profilePoints.has(name) ? undefined : givenResolution) ?? byProfile(point, givenResolution);
    if (step && !point.counter && !codeKindOf(point)) steps.set(name, step);
  }
  return steps;
}

export function unmatchedKeys(keys: ResolutionKeys = {}, points: Point[]): string[] {
  return Object.keys(keys).filter((key) => key !== ALL && !points.some(matcherOf(key)));
}

/** `path` is that of the device or profile. With `mayGrow`, more points may be found on the device. */
export function checkResolution(
  file: YamlFile,
  path: YamlPath,
  keys: ResolutionKeys = {},
  points: Point[],
  mayGrow = false,
): void {
  const names = [...new Set(points.flatMap(({ unit }) => unit || []))].join(', ');
  for (const key of mayGrow ? [] : unmatchedKeys(keys, points)) {
    const alike = points.flatMap(({ name, unit }) => [name, unit]).find((word) => word.toLowerCase() === key.toLowerCase());
    const advice = alike ? `. Did you mean ${alike}?` : names && `. The units are ${names}`;
    file.report([...path, 'resolution', key], `fits no variable or unit${advice}`);
  }
  for (const point of points) {
    const kind = codeKindOf(point);
    if (kind && Object.hasOwn(keys, point.name) && keys[point.name] !== OFF)
      file.report([...path, 'resolution', point.name], `has no meaning for ${kind}`);
  }
}
