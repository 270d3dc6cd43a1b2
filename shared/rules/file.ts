// The `rules:` list of a YAML file: groups, each with the devices it is for.
import * as z from 'zod';
import type { YamlFile, YamlPath } from '../config/yaml-file.ts';
import { deviceIdSchema } from '../ids.ts';
import { type Group, groupSchema, type Rule, ruleSchema } from './definition.ts';

export const MAX_GROUPS = 5000;

export interface ListedGroup {
  path: YamlPath;
  /** As written under `device` or `devices`. Empty when there is neither. */
  devices: { name: string; path: YamlPath }[];
  /** Undefined when the group has a problem, which has been reported. */
  group: Group | undefined;
  /** The rules that are well formed, by position, so that their names can be checked even when the group is not. */
  rules: (Rule | undefined)[];
}

const listSchema = z.array(z.unknown(), 'must be a list of rule groups').max(MAX_GROUPS).nullish();
const entrySchema = z.looseObject({}, 'must be a rule group, with a name, a device and `when`');
const devicesSchema = z.array(z.unknown(), 'must be a list of devices').optional();
// YAML has already turned an unquoted 0123 into 123.
const listedDeviceSchema = z.string('must be text: put it in quotes').pipe(deviceIdSchema);

/** Problems are noted in `file`. The caller reads an entry's `ownKeys` itself. */
export function readGroups(file: YamlFile, listPath: YamlPath = ['rules'], ownKeys: string[] = []): ListedGroup[] {
  const leftOut = ['device', 'devices', ...ownKeys];
  const withoutDevicesSchema = z.preprocess(
    (entry) => Object.fromEntries(Object.entries(entry as object).filter(([key]) => !leftOut.includes(key))),
    groupSchema,
  );
  return (file.parse(listPath, listSchema) ?? []).flatMap((_, index) => {
    const path = [...listPath, index];
    const entry = file.parse(path, entrySchema);
    if (!entry) return [];
    const devicePaths = (file.parse([...path, 'devices'], devicesSchema) ?? []).map((_, at) => [...path, 'devices', at]);
    if (entry.device !== undefined) devicePaths.unshift([...path, 'device']);
    const devices = devicePaths.flatMap((at) => {
      const name = file.parse(at, listedDeviceSchema);
      return name === undefined ? [] : [{ name, path: at }];
    });
    const group = file.parse(path, withoutDevicesSchema);
    const rules = group?.when ?? (Array.isArray(entry.when) ? entry.when.map((rule) => ruleSchema.safeParse(rule).data) : []);
    return [{ path, devices, group, rules }];
  });
}
