import type { YamlFile } from '../config/yaml-file.ts';
import { ruleHash } from '../rules/defaults.ts';
import type { Group } from '../rules/definition.ts';
import { readGroups } from '../rules/file.ts';
import { findDevice, noSuchDevice } from './lookup.ts';
import { mismatches } from './rule-checks.ts';
import type { Device, SiteConfig } from './site.ts';

export interface LocalGroup {
  deviceId: string;
  hash: string;
  group: Group;
}

/** One entry for each group and device, in the order of the file. */
export type LocalRules = LocalGroup[];

export interface RuledSite extends SiteConfig {
  rules: LocalRules;
}

/** A device that is in the file but has problems of its own is not in `devices`. Calling it unknown would mislead. */
function isDeclared(file: YamlFile, name: string): boolean {
  const declared = file.valueAt(['devices']);
  return Array.isArray(declared) && declared.some((device) => device?.name === name || device?.id === name);
}

/** Problems are noted in `file`. */
export function readRules(file: YamlFile, devices: Device[]): LocalRules {
  const local: LocalRules = [];
  const taken = new Set<string>();
  for (const { path, devices: named, group, rules } of readGroups(file)) {
    const devicePath = [...path, 'device'];
    if (named.length === 0 && file.valueAt(devicePath) === undefined) file.report(devicePath, 'is required');
    const actions = { on_trigger: file.valueAt([...path, 'on_trigger']), on_reset: file.valueAt([...path, 'on_reset']) };
    for (const { name, path: namePath } of named) {
      const device = findDevice(name, devices);
      if (!device) {
        if (!isDeclared(file, name)) file.report(namePath, noSuchDevice(name, devices).message);
        continue;
      }
      // A SunSpec device's variables are not known yet. gateway/sunspec holds its rules against the models.
      for (const mismatch of mismatches(
        { rules: device.isSunSpec ? [] : rules, actions },
        device,
        devices,
        device.layout.ctRatio !== null,
      )) {
        file.report([...path, ...mismatch.path], mismatch.message);
      }
      if (!group) continue;
      const key = `${device.id}/${group.name}`;
      if (taken.has(key)) file.report([...path, 'name'], `${device.name} already has a group named "${group.name}"`);
      taken.add(key);
      local.push({ deviceId: device.id, hash: ruleHash(group), group });
    }
  }
  return local;
}
