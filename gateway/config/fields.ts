import * as z from 'zod';
import type { YamlFile, YamlPath } from '../../shared/text/yaml-file.ts';

/** Reads a mapping key by key, so that one faulty value does not hide the others. Faulty and absent keys are left out. */
export function readFields<Shape extends Record<string, z.ZodType>>(
  file: YamlFile,
  path: YamlPath,
  shape: Shape,
): Partial<z.infer<z.ZodObject<Shape>>> | undefined {
  const known = Object.fromEntries(Object.keys(shape).map((key) => [key, z.unknown().optional()]));
  file.parse(path, z.strictObject(known, `must be a mapping with keys such as ${Object.keys(shape).slice(0, 3).join(', ')}`));
  const given = file.valueAt(path);
  if (typeof given !== 'object' || given === null || Array.isArray(given)) return undefined;
  const fields = Object.entries(shape).map(([key, schema]) => [key, file.parse([...path, key], schema)]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}
