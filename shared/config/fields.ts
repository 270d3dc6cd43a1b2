import type * as z from 'zod';
import type { YamlFile, YamlPath } from './yaml-file.ts';

/** Reads a mapping key by key, so that one faulty value does not hide the others. Faulty and absent keys are left out. */
export function readFields<Shape extends Record<string, z.ZodType>>(
  file: YamlFile,
  path: YamlPath,
  shape: Shape,
): Partial<z.infer<z.ZodObject<Shape>>> | undefined {
  const given = file.valueAt(path);
  if (typeof given !== 'object' || given === null || Array.isArray(given)) {
    file.report(path, `must be a mapping with keys such as ${Object.keys(shape).slice(0, 3).join(', ')}`);
    return undefined;
  }
  for (const key of Object.keys(given)) if (!Object.hasOwn(shape, key)) file.report([...path, key], 'unknown key');
  const fields = Object.entries(shape).map(([key, schema]) => [key, file.parse([...path, key], schema)]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}
